// Package workload holds what the kinds that describe pods have in common: the defaults and checks of a pod
// template and of a volume claim, replica counts, and table columns. decklog stores workloads and runs none.
package workload

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/decklog/decklog/kinds/typed"
)

// DefaultTemplate fills in a pod template as kube-apiserver does.
func DefaultTemplate(template *corev1.PodTemplateSpec) {
	pod := &template.Spec

	typed.Fill(&pod.DNSPolicy, corev1.DNSClusterFirst)
	typed.Fill(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	typed.Fill(&pod.SchedulerName, corev1.DefaultSchedulerName)
	typed.Fill(&pod.SecurityContext, &corev1.PodSecurityContext{})
	typed.Fill(&pod.TerminationGracePeriodSeconds, new(int64(corev1.DefaultTerminationGracePeriodSeconds)))

	// The two fields are one setting, and the newer wins.
	typed.Fill(&pod.ServiceAccountName, pod.DeprecatedServiceAccount)
	pod.DeprecatedServiceAccount = pod.ServiceAccountName

	RoundQuantities(pod.Overhead)

	if pod.Resources != nil {
		RoundQuantities(pod.Resources.Limits, pod.Resources.Requests)
	}

	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			defaultContainer(&containers[i])
		}
	}

	for i := range pod.Volumes {
		defaultVolume(&pod.Volumes[i].VolumeSource)
		defaultStorageDriver(&pod.Volumes[i].VolumeSource)
	}
}

// RoundQuantities rounds up to thousandths, the finest amount of any resource.
func RoundQuantities(lists ...corev1.ResourceList) {
	for _, list := range lists {
		for name, quantity := range list {
			quantity.RoundUp(resource.Milli)
			list[name] = quantity
		}
	}
}

func defaultContainer(container *corev1.Container) {
	typed.Fill(&container.ImagePullPolicy, pullPolicyFor(container.Image))
	typed.Fill(&container.TerminationMessagePath, corev1.TerminationMessagePathDefault)
	typed.Fill(&container.TerminationMessagePolicy, corev1.TerminationMessageReadFile)
	RoundQuantities(container.Resources.Limits, container.Resources.Requests)

	for i := range container.Ports {
		typed.Fill(&container.Ports[i].Protocol, corev1.ProtocolTCP)
	}

	for _, variable := range container.Env {
		if source := variable.ValueFrom; source != nil {
			defaultFieldRef(source.FieldRef)

			if source.FileKeyRef != nil {
				typed.Fill(&source.FileKeyRef.Optional, new(false))
			}
		}
	}

	defaultProbe(container.LivenessProbe)
	defaultProbe(container.ReadinessProbe)
	defaultProbe(container.StartupProbe)

	if hooks := container.Lifecycle; hooks != nil {
		for _, hook := range []*corev1.LifecycleHandler{hooks.PostStart, hooks.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

// pullPolicyFor pulls every time an image that is tagged latest, or that names neither a tag nor a digest.
func pullPolicyFor(image string) corev1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	// A colon before the last slash belongs to the registry's port.
	repository, tag, tagged := strings.Cut(name[strings.LastIndex(name, "/")+1:], ":")
	wellFormed := repository != "" && repository == strings.ToLower(repository) && !strings.ContainsAny(name, " ${}")

	if wellFormed && (tag == "latest" || !tagged && !pinned) {
		return corev1.PullAlways
	}

	return corev1.PullIfNotPresent
}

func defaultProbe(probe *corev1.Probe) {
	if probe == nil {
		return
	}

	typed.Fill(&probe.TimeoutSeconds, 1)
	typed.Fill(&probe.PeriodSeconds, 10)
	typed.Fill(&probe.SuccessThreshold, 1)
	typed.Fill(&probe.FailureThreshold, 3)
	defaultHTTPGet(probe.HTTPGet)

	if probe.GRPC != nil {
		typed.Fill(&probe.GRPC.Service, new(""))
	}
}

func defaultHTTPGet(request *corev1.HTTPGetAction) {
	if request != nil {
		typed.Fill(&request.Path, "/")
		typed.Fill(&request.Scheme, corev1.URISchemeHTTP)
	}
}

func defaultFieldRef(selector *corev1.ObjectFieldSelector) {
	if selector != nil {
		typed.Fill(&selector.APIVersion, "v1")
	}
}

func defaultVolume(source *corev1.VolumeSource) {
	typed.Fill(source, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})

	if source.HostPath != nil {
		typed.Fill(&source.HostPath.Type, new(corev1.HostPathUnset))
	}

	if source.Secret != nil {
		typed.Fill(&source.Secret.DefaultMode, new(corev1.SecretVolumeSourceDefaultMode))
	}

	if source.ConfigMap != nil {
		typed.Fill(&source.ConfigMap.DefaultMode, new(corev1.ConfigMapVolumeSourceDefaultMode))
	}

	if source.DownwardAPI != nil {
		typed.Fill(&source.DownwardAPI.DefaultMode, new(corev1.DownwardAPIVolumeSourceDefaultMode))
		defaultDownwardFiles(source.DownwardAPI.Items)
	}

	if source.Projected != nil {
		defaultProjection(source.Projected)
	}

	if source.Ephemeral != nil && source.Ephemeral.VolumeClaimTemplate != nil {
		DefaultClaim(&source.Ephemeral.VolumeClaimTemplate.Spec)
	}

	if source.Image != nil {
		typed.Fill(&source.Image.PullPolicy, pullPolicyFor(source.Image.Reference))
	}
}

func defaultProjection(volume *corev1.ProjectedVolumeSource) {
	typed.Fill(&volume.DefaultMode, new(corev1.ProjectedVolumeSourceDefaultMode))

	for _, source := range volume.Sources {
		if source.DownwardAPI != nil {
			defaultDownwardFiles(source.DownwardAPI.Items)
		}

		if source.ServiceAccountToken != nil {
			typed.Fill(&source.ServiceAccountToken.ExpirationSeconds, new(int64(3600)))
		}
	}
}

func defaultDownwardFiles(files []corev1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

func defaultStorageDriver(source *corev1.VolumeSource) {
	if disk := source.ISCSI; disk != nil {
		typed.Fill(&disk.ISCSIInterface, "default")
	}

	if disk := source.RBD; disk != nil {
		typed.Fill(&disk.RBDPool, "rbd")
		typed.Fill(&disk.RadosUser, "admin")
		typed.Fill(&disk.Keyring, "/etc/ceph/keyring")
	}

	if disk := source.AzureDisk; disk != nil {
		typed.Fill(&disk.CachingMode, new(corev1.AzureDataDiskCachingReadWrite))
		typed.Fill(&disk.Kind, new(corev1.AzureSharedBlobDisk))
		typed.Fill(&disk.FSType, new("ext4"))
		typed.Fill(&disk.ReadOnly, new(false))
	}

	if disk := source.ScaleIO; disk != nil {
		typed.Fill(&disk.StorageMode, "ThinProvisioned")
		typed.Fill(&disk.FSType, "xfs")
	}
}
