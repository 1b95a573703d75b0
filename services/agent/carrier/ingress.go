package carrier

import (
	"fmt"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/route"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/services/agent/manifest"
)

// certificateSuffix follows a route's name in that of the Secret which holds its certificate.
const certificateSuffix = ".route-tls"

// route returns a route's Ingress, after the Secret with its certificate if it has one of its own.
func (c *cargo) route(record *kinds.Record) []*item {
	source := typed.Read[routev1.Route](record)
	verdict := route.Verdict(source, c.to)

	c.relocate(&source.ObjectMeta)
	ingress := &networkingv1.Ingress{ObjectMeta: source.ObjectMeta}
	made := newItem(record, objectOf("networking.k8s.io/v1", ingressKind, ingress))

	if verdict == nil {
		// What is there stays for the moment that the verdict takes, so that the cluster keeps its load balancer.
		stays := func(*manifest.Object) bool { return true }
		made.object, made.isUnsettled, made.spares = nil, true, stays

		return []*item{{key: c.key(secretKind, source.Name+certificateSuffix), spares: stays}, made}
	}

	if verdict.Status != corev1.ConditionTrue {
		return []*item{made.refuse(verdict.Reason, verdict.Message)}
	}

	backend, lack := c.backend(&source.Spec)
	if lack != "" {
		return []*item{made.refuse(reasonMissing, lack)}
	}

	ingress.Spec = c.ingressSpec(&source.Spec, backend)
	made.needs = []need{{key: c.key(serviceKind, backend.Name), isPrivate: true}}
	items := c.certify(source, &ingress.Spec, made)

	if made.object != nil {
		made.object = objectOf("networking.k8s.io/v1", ingressKind, ingress)
	}

	return append(items, made)
}

func (c *cargo) ingressSpec(spec *routev1.RouteSpec, backend *networkingv1.IngressServiceBackend) networkingv1.IngressSpec {
	rule := networkingv1.IngressRule{Host: spec.Host}
	if spec.WildcardPolicy == routev1.WildcardPolicySubdomain {
		rule.Host = "*." + route.Domain(spec.Host)
	}

	rule.HTTP = &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{{
		Path: "/" + strings.TrimPrefix(spec.Path, "/"), PathType: new(networkingv1.PathTypePrefix),
		Backend: networkingv1.IngressBackend{Service: backend},
	}}}

	made := networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{rule}}
	if class := c.to.Spec.IngressClass; class != "" {
		made.IngressClassName = &class
	}

	return made
}

// backend finds the Service's port for a route, which names that of the pods. Without one, it takes the first.
func (c *cargo) backend(spec *routev1.RouteSpec) (backend *networkingv1.IngressServiceBackend, lack string) {
	name := route.Backends(spec)[0]

	record := c.get(attachment.Services, name)
	if record == nil {
		return nil, "the project has no Service " + name
	}

	service := kinds.Parsed[corev1.Service](record)
	if service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil, fmt.Sprintf("the Service %s is an ExternalName, and a route leads only to the project's pods", name)
	}

	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.Protocol == corev1.ProtocolTCP && (spec.Port == nil || port.TargetPort == spec.Port.TargetPort ||
			spec.Port.TargetPort == intstr.FromString(port.Name))
	})

	switch {
	case i >= 0:
		return &networkingv1.IngressServiceBackend{
			Name: name, Port: networkingv1.ServiceBackendPort{Number: service.Spec.Ports[i].Port},
		}, ""
	case spec.Port == nil:
		return nil, fmt.Sprintf("the Service %s has no TCP port", name)
	default:
		return nil, fmt.Sprintf("the Service %s has no TCP port with the name or targetPort %s", name, &spec.Port.TargetPort)
	}
}

// certify has an Ingress end TLS if its route does. With no certificate, the ingress controller's default one is served.
func (c *cargo) certify(source *routev1.Route, spec *networkingv1.IngressSpec, made *item) (secrets []*item) {
	tls, name := source.Spec.TLS, ""

	switch {
	case tls == nil:
		return nil
	case tls.ExternalCertificate != nil && tls.ExternalCertificate.Name != "":
		name = tls.ExternalCertificate.Name
	case tls.Key != "":
		if name = source.Name + certificateSuffix; c.get(attachment.Secrets, name) != nil {
			made.refuse(attachment.Refused, "its certificate needs the name of the project's Secret "+name)

			return nil
		}

		chain := strings.TrimSpace(strings.TrimSpace(tls.Certificate)+"\n"+tls.CACertificate) + "\n"
		secrets = []*item{newItem(nil, objectOf("v1", secretKind, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: source.Namespace, Name: name}, Type: corev1.SecretTypeTLS,
			Data: map[string][]byte{corev1.TLSCertKey: []byte(chain), corev1.TLSPrivateKeyKey: []byte(tls.Key)},
		}))}
	}

	if name != "" {
		isPrivate := !slices.Contains(c.to.Spec.Allow.Secrets, name)
		made.needs = append(made.needs, need{key: c.key(secretKind, name), isPrivate: isPrivate})
	}

	spec.TLS = []networkingv1.IngressTLS{{Hosts: []string{spec.Rules[0].Host}, SecretName: name}}

	return secrets
}
