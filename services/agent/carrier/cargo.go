package carrier

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	accountKind    = "ServiceAccount"
	claimKind      = "PersistentVolumeClaim"
	configMapKind  = "ConfigMap"
	controllerKind = "ReplicationController"
	ingressKind    = "Ingress"
	podKind        = "Pod"
	secretKind     = "Secret"
	serviceKind    = "Service"

	// sourceAnnotation is the uid that an object has in decklog.
	sourceAnnotation = "decklog.io/source-uid"
	// recoveryAnnotation is the latest recovery from backup that a claim is known to have outlived.
	recoveryAnnotation = "decklog.io/recovered-at"
	maxMessageBytes    = 1000
)

// Why an object is not carried, if it is not [attachment.Refused].
const (
	reasonMissing   = "Missing"
	reasonByCluster = "RefusedByCluster"
)

var (
	// furniture are the ConfigMaps that a cluster puts into every namespace.
	furniture = []string{"kube-root-ca.crt", "openshift-service-ca.crt"}
	// ownAnnotations begin those that mean something to decklog or to the agent, and that no attachment lets through.
	ownAnnotations = []string{task.AnnotationPrefix, "decklog.io/", "argocd.argoproj.io/", corev1.LastAppliedConfigAnnotation}
)

// cargo works out what a project's namespace should hold. It asks no cluster.
type cargo struct {
	view kinds.View
	to   *attachment.Attachment
	// recovered is the position of the latest recovery from backup.
	recovered events.Position
}

// items returns everything, each before whatever may need it.
func (c *cargo) items() []*item {
	items := []*item{c.account()}

	for _, resource := range attachment.Resources {
		for record := range c.view.Scan(kinds.Query{Scope: events.Scope{Resource: resource, Namespace: c.to.Name}}) {
			if !record.Deleting || resource == attachment.Claims {
				items = append(items, c.itemsOf(record)...)
			}
		}
	}

	return items
}

func (c *cargo) itemsOf(record *kinds.Record) []*item {
	switch record.Key.Resource {
	case attachment.ConfigMaps:
		if slices.Contains(furniture, record.Key.Name) {
			return nil
		}

		configMap := typed.Read[corev1.ConfigMap](record)
		c.relocate(&configMap.ObjectMeta)

		return []*item{newItem(record, objectOf("v1", configMapKind, configMap))}
	case attachment.Secrets:
		secret := typed.Read[corev1.Secret](record)
		c.relocate(&secret.ObjectMeta)

		return []*item{newItem(record, objectOf("v1", secretKind, secret))}
	case attachment.Claims:
		return []*item{c.claim(record)}
	case attachment.Services:
		return []*item{c.service(record)}
	case attachment.Controllers:
		return []*item{c.controller(record)}
	case attachment.Routes:
		return c.route(record)
	default:
		return nil
	}
}

func (c *cargo) get(resource, name string) *kinds.Record {
	return c.view.Get(events.Key{Resource: resource, Namespace: c.to.Name, Name: name})
}

func (c *cargo) key(kind, name string) manifest.Key {
	return manifest.Key{GroupKind: schema.GroupKind{Kind: kind}, Namespace: c.to.Spec.Namespace, Name: name}
}

// relocate keeps an object's name and labels. Annotations are orders to a cluster's controllers, so each must be allowed.
func (c *cargo) relocate(meta *metav1.ObjectMeta) {
	annotations := map[string]string{sourceAnnotation: string(meta.UID)}

	for name, value := range meta.Annotations {
		if c.to.Spec.Allow.HasAnnotation(name) &&
			!slices.ContainsFunc(ownAnnotations, func(prefix string) bool { return strings.HasPrefix(name, prefix) }) {
			annotations[name] = value
		}
	}

	*meta = metav1.ObjectMeta{Namespace: c.to.Spec.Namespace, Name: meta.Name, Labels: meta.Labels, Annotations: annotations}
}

// service leaves addresses and their families to the cluster. Node ports stay, since decklog shows them.
func (c *cargo) service(record *kinds.Record) *item {
	service := typed.Read[corev1.Service](record)
	c.relocate(&service.ObjectMeta)

	spec := &service.Spec
	if spec.ClusterIP != corev1.ClusterIPNone {
		spec.ClusterIP = ""
	}

	spec.ClusterIPs, spec.IPFamilies, spec.IPFamilyPolicy, spec.HealthCheckNodePort = nil, nil, nil, 0

	made := newItem(record, objectOf("v1", serviceKind, service))
	made.spares = func(live *manifest.Object) bool { return c.vetService(&valueOf[corev1.Service](live).Spec) == "" }

	return made.refuse(attachment.Refused, c.vetService(spec))
}

func (c *cargo) vetService(spec *corev1.ServiceSpec) string {
	const unless = "%s would open it to the outside, and the project's attachment does not allow externalServices"

	switch {
	case c.to.Spec.Allow.ExternalServices:
		return ""
	case spec.Type == corev1.ServiceTypeNodePort, spec.Type == corev1.ServiceTypeLoadBalancer:
		return fmt.Sprintf(unless, "the type "+spec.Type)
	case len(spec.ExternalIPs) > 0:
		return fmt.Sprintf(unless, "externalIPs")
	default:
		return ""
	}
}

func (c *cargo) claim(record *kinds.Record) *item {
	claim := typed.Read[corev1.PersistentVolumeClaim](record)
	c.relocate(&claim.ObjectMeta)
	claim.Annotations[recoveryAnnotation] = c.recovered.String()

	made := newItem(record, objectOf("v1", claimKind, claim))
	made.spares = func(*manifest.Object) bool { return true } // its data goes only when it does

	if picksVolume(&claim.Spec) && !c.to.Spec.Allow.HostAccess {
		made.refuse(attachment.Refused, withoutHostAccess+"a claim that picks its volume, or a source in another namespace")
	}

	return made
}

// mayBeForgotten reports whether a cluster's object is a claim from before the latest recovery. Its absence from decklog
// then need not mean that anyone has deleted it.
func (c *cargo) mayBeForgotten(live *manifest.Object) bool {
	return live.GetKind() == claimKind && manifest.Annotation(live, recoveryAnnotation) != c.recovered.String()
}

func picksVolume(spec *corev1.PersistentVolumeClaimSpec) bool {
	return spec.VolumeName != "" || spec.Selector != nil || spec.DataSourceRef != nil && spec.DataSourceRef.Namespace != nil
}
