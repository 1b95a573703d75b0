package carrier

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	security "k8s.io/pod-security-admission/api"
	"k8s.io/pod-security-admission/policy"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// ownAccount is what pods run as unless the attachment allows the account that they name. Any other, "default" too, may
	// have been given rights in the cluster.
	ownAccount        = "decklog-pods"
	withoutHostAccess = "the project's attachment does not allow hostAccess, which this takes: "
)

var podSecurity = sync.OnceValue(func() policy.Evaluator {
	evaluator, err := policy.NewEvaluator(policy.DefaultChecks(), nil)
	if err != nil {
		panic(err) // they are the library's own checks
	}

	return evaluator
})

func (c *cargo) account() *item {
	return newItem(nil, objectOf("v1", accountKind, &corev1.ServiceAccount{
		ObjectMeta:                   metav1.ObjectMeta{Namespace: c.to.Spec.Namespace, Name: ownAccount},
		AutomountServiceAccountToken: new(false),
	}))
}

func (c *cargo) controller(record *kinds.Record) *item {
	controller := typed.Read[corev1.ReplicationController](record)
	chores, template := c.choresOf(controller), controller.Spec.Template
	objection, grants := c.vetPod(&template.ObjectMeta, &template.Spec), c.grantsUsedBy(template)
	needs := append(c.seat(&template.Spec), c.needsOf(&template.Spec)...)

	c.relocate(&controller.ObjectMeta)
	template.ObjectMeta = metav1.ObjectMeta{Labels: template.Labels, Annotations: template.Annotations}

	made := newItem(record, objectOf("v1", controllerKind, controller))
	made.needs, made.chores = needs, chores
	made.spares = func(live *manifest.Object) bool {
		return ptr.Deref(controller.Spec.Replicas, 1) > 0 && !c.isRevoked(live)
	}
	addGrants(made.object, grants)

	return made.refuse(attachment.Refused, objection)
}

func accountOf(spec *corev1.PodSpec) string {
	return cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
}

func (c *cargo) allowsAccount(spec *corev1.PodSpec) bool {
	return slices.Contains(c.to.Spec.Allow.ServiceAccounts, accountOf(spec))
}

// vetPod says why the attachment does not allow a pod, if it does not.
func (c *cargo) vetPod(meta *metav1.ObjectMeta, spec *corev1.PodSpec) string {
	if !c.allowsAccount(spec) && slices.ContainsFunc(spec.Volumes, projectsIdentity) {
		return fmt.Sprintf("a volume holds a credential of the service account %s, which the project's attachment does not allow",
			accountOf(spec))
	}

	if use := hostAccessOf(meta, spec); use != "" && !c.to.Spec.Allow.HostAccess {
		return withoutHostAccess + use
	}

	return ""
}

// hostAccessOf says what a pod needs host access for, if it does.
func hostAccessOf(meta *metav1.ObjectMeta, spec *corev1.PodSpec) string {
	baseline := security.LevelVersion{Level: security.LevelBaseline, Version: security.LatestVersion()}
	if verdict := policy.AggregateCheckResults(podSecurity().EvaluatePod(baseline, meta, spec)); !verdict.Allowed {
		return verdict.ForbiddenDetail()
	}

	switch i := slices.IndexFunc(spec.Volumes, reachesOut); {
	case i >= 0:
		return fmt.Sprintf("volume %q names its storage itself, rather than by a claim", spec.Volumes[i].Name)
	case spec.NodeName != "":
		return "nodeName"
	case strings.HasPrefix(spec.PriorityClassName, "system-"):
		return "the priority class " + spec.PriorityClassName
	default:
		return ""
	}
}

func projectsIdentity(volume corev1.Volume) bool {
	return volume.Projected != nil && slices.ContainsFunc(volume.Projected.Sources, func(source corev1.VolumeProjection) bool {
		return source.ServiceAccountToken != nil || source.PodCertificate != nil
	})
}

// reachesOut is true of the volumes that a node mounts from an address of the pod's choosing, which the baseline lets pass.
func reachesOut(volume corev1.Volume) bool {
	rest := volume.VolumeSource
	rest.ConfigMap, rest.Secret, rest.Projected, rest.DownwardAPI = nil, nil, nil, nil
	rest.EmptyDir, rest.PersistentVolumeClaim, rest.Image = nil, nil, nil

	made := rest.Ephemeral
	if made != nil && (made.VolumeClaimTemplate == nil || !picksVolume(&made.VolumeClaimTemplate.Spec)) {
		rest.Ephemeral = nil
	}

	return rest != corev1.VolumeSource{}
}

// seat gives a pod the account that it runs as, and the pull secrets of the one that it names in the project.
func (c *cargo) seat(spec *corev1.PodSpec) []need {
	name := accountOf(spec)

	if record := c.get(attachment.Accounts, name); record != nil {
		for _, secret := range kinds.Parsed[corev1.ServiceAccount](record).ImagePullSecrets {
			if !slices.Contains(spec.ImagePullSecrets, secret) {
				spec.ImagePullSecrets = append(spec.ImagePullSecrets, secret)
			}
		}
	}

	if !c.allowsAccount(spec) {
		name, spec.AutomountServiceAccountToken = ownAccount, new(false)
	}

	spec.ServiceAccountName, spec.DeprecatedServiceAccount = name, name

	return []need{{key: c.key(accountKind, name), isPrivate: name == ownAccount}}
}

// needsOf lists the Secrets, ConfigMaps and claims that a pod refers to.
func (c *cargo) needsOf(spec *corev1.PodSpec) (needs []need) {
	add := func(kind, name string, optional *bool) {
		isPrivate := kind == secretKind && !slices.Contains(c.to.Spec.Allow.Secrets, name)
		needs = append(needs, need{c.key(kind, name), ptr.Deref(optional, false), isPrivate})
	}

	for _, volume := range spec.Volumes {
		volumeNeeds(&volume, add)
	}

	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		environmentNeeds(&container, add)
	}

	for _, secret := range spec.ImagePullSecrets {
		needs = append(needs, need{key: c.key(secretKind, secret.Name)})
	}

	return slices.DeleteFunc(needs, func(n need) bool { return n.key.Name == "" })
}

func volumeNeeds(volume *corev1.Volume, add func(kind, name string, optional *bool)) {
	switch {
	case volume.Secret != nil:
		add(secretKind, volume.Secret.SecretName, volume.Secret.Optional)
	case volume.ConfigMap != nil:
		add(configMapKind, volume.ConfigMap.Name, volume.ConfigMap.Optional)
	case volume.PersistentVolumeClaim != nil:
		add(claimKind, volume.PersistentVolumeClaim.ClaimName, nil)
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				add(secretKind, source.Secret.Name, source.Secret.Optional)
			}

			if source.ConfigMap != nil {
				add(configMapKind, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	}
}

func environmentNeeds(container *corev1.Container, add func(kind, name string, optional *bool)) {
	for _, source := range container.EnvFrom {
		if source.SecretRef != nil {
			add(secretKind, source.SecretRef.Name, source.SecretRef.Optional)
		}

		if source.ConfigMapRef != nil {
			add(configMapKind, source.ConfigMapRef.Name, source.ConfigMapRef.Optional)
		}
	}

	for _, variable := range container.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})

		if source.SecretKeyRef != nil {
			add(secretKind, source.SecretKeyRef.Name, source.SecretKeyRef.Optional)
		}

		if source.ConfigMapKeyRef != nil {
			add(configMapKind, source.ConfigMapKeyRef.Name, source.ConfigMapKeyRef.Optional)
		}
	}
}
