package route

import (
	"maps"
	"slices"
	"strings"

	routev1 "github.com/openshift/api/route/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
)

// maxNamed bounds a status.
const maxNamed = 10

// addressFilters keep most clients from a route. Without them its Ingress would be open to all.
var addressFilters = []string{"haproxy.router.openshift.io/ip_allowlist", "haproxy.router.openshift.io/ip_whitelist"}

// droppedOrders returns the annotations by which a route instructs OpenShift's router, and which its Ingress will lack.
func droppedOrders(route *routev1.Route, to *attachment.Attachment) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(route.Annotations)), func(name string) bool {
		return !strings.HasPrefix(strings.TrimPrefix(name, "haproxy."), "router.openshift.io/") ||
			to.Spec.Allow.HasAnnotation(name)
	})
}

func losesFilter(route *routev1.Route, to *attachment.Attachment) bool {
	return slices.ContainsFunc(addressFilters, func(name string) bool {
		return route.Annotations[name] != "" && !to.Spec.Allow.HasAnnotation(name)
	})
}

// ignored says what a route asks for that has no effect on its Ingress, if anything.
func ignored(route *routev1.Route, to *attachment.Attachment) string {
	var remarks []string

	// No policy means None, which an Ingress cannot say either.
	if route.Spec.TLS != nil {
		remarks = append(remarks, "an Ingress has no insecureEdgeTerminationPolicy, so the cluster's ingress controller "+
			"decides whether plain HTTP is served, redirected or refused")
	}

	if names := droppedOrders(route, to); len(names) > 0 {
		remarks = append(remarks, "these annotations have no effect: "+strings.Join(names[:min(len(names), maxNamed)], ", "))
	}

	return strings.Join(remarks, "; ")
}

// advise tells whoever writes a route of an attached project what its status is about to say.
func advise(ctx kinds.Context, route *routev1.Route) {
	to, attached := attachment.Of(ctx, route.Namespace)
	if !attached || ctx.Command().Subresource != "" {
		return
	}

	if _, why := objection(route, to); why != "" {
		ctx.Warn("the route will not be admitted: " + why)
	} else if remark := ignored(route, to); remark != "" {
		ctx.Warn(remark)
	}
}
