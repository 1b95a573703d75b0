// Package route declares the Route of route.openshift.io. decklog checks routes, and decides which of an attached
// project's have their hosts. It carries no traffic: an agent makes Ingresses of those that are admitted.
package route

import (
	"fmt"
	"strings"

	routev1 "github.com/openshift/api/route/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// Routes is the resource.
const Routes = attachment.Routes

const (
	hostGenerated = "openshift.io/host.generated"
	service       = "Service"
	defaultWeight = 100
)

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: routev1.GroupVersion.WithKind("Route"),
		Plural:           "routes",
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[routev1.Route]{Default: defaultRoute, Prepare: prepare, Validate: validate}),
		Generational:     kinds.SpecChanged,
		HasStatus:        true,
		Guard:            guardCertificate,
		Fields:           kinds.OwnPaths("spec.host", "spec.path", "spec.to.name"),
		Indexed:          []string{hostPath},
		Index:            domainTerms,
		Reconciler:       admitter,
		Columns:          columns(),
		Secrets:          []string{"spec.tls.key"},
	}}
}

func defaultRoute(route *routev1.Route) {
	spec := &route.Spec
	typed.Fill(&spec.WildcardPolicy, routev1.WildcardPolicyNone)
	defaultBackend(&spec.To)

	for i := range spec.AlternateBackends {
		defaultBackend(&spec.AlternateBackends[i])
	}

	for i := range route.Status.Ingress {
		typed.Fill(&route.Status.Ingress[i].WildcardPolicy, routev1.WildcardPolicyNone)
	}

	if spec.TLS != nil {
		defaultTLS(spec.TLS)
	}
}

func defaultBackend(backend *routev1.RouteTargetReference) {
	typed.Fill(&backend.Kind, service)
	typed.Fill(&backend.Weight, new(int32(defaultWeight)))
}

func prepare(ctx kinds.Context, route, old *routev1.Route) field.ErrorList {
	if ctx.Command().Legacy {
		route.Spec.To.Kind = service
	}

	settleHost(ctx, route, old)
	dateClaim(ctx, route, old)
	advise(ctx, route)

	// Parsing a key is the dearest part of a write, and a report of status changes none.
	if route.Spec.TLS == nil || old != nil && equality.Semantic.DeepEqual(route.Spec, old.Spec) {
		return nil
	}

	return checkPEM(ctx, &route.Spec)
}

// settleHost gives a route without a host the one that it had, or else a new one, and notes whether that is made up.
func settleHost(view kinds.View, route, old *routev1.Route) {
	spec := &route.Spec

	switch {
	case old != nil && (spec.Host == old.Spec.Host || spec.Host == "" && spec.Subdomain == old.Spec.Subdomain):
		if spec.Host = old.Spec.Host; old.Annotations[hostGenerated] == "true" {
			metav1.SetMetaDataAnnotation(&route.ObjectMeta, hostGenerated, "true")
		}
	case spec.Host == "" && spec.Subdomain == "" && spec.WildcardPolicy != routev1.WildcardPolicySubdomain && route.Name != "":
		spec.Host = fmt.Sprintf("%s-%s.%s", strings.ReplaceAll(route.Name, ".", "-"), route.Namespace, config.Domain(view))
		metav1.SetMetaDataAnnotation(&route.ObjectMeta, hostGenerated, "true")
	case old != nil && old.Annotations[hostGenerated] != "":
		delete(route.Annotations, hostGenerated)
	}
}

// guardCertificate keeps a router from being made to serve a Secret that the route's author could not read.
func guardCertificate(ctx kinds.Context, _ *kinds.Kind, object, old *kinds.Object) error {
	name := externalCertificate(object)
	if name == "" || old != nil && name == externalCertificate(old) {
		return nil
	}

	return rbac.Authorize(ctx, kinds.Access{Verb: "get", Resource: "secrets", Namespace: object.Namespace, Name: name})
}

func externalCertificate(route *kinds.Object) string {
	name, _, _ := unstructured.NestedString(route.Content, "spec", "tls", "externalCertificate", "name")

	return name
}
