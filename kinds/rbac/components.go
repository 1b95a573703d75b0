package rbac

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/decklog/decklog/kinds"
)

// componentRoles are for programs that decklog does not bring, under the names that their installers bind.
func componentRoles() []*kinds.Object {
	const networkGroup, networks = "network.openshift.io", "clusternetworks hostsubnets netnamespaces"

	return []*kinds.Object{
		clusterRole("cluster-status", discoveryRules),
		clusterRole("system:router", []rbacv1.PolicyRule{
			rule(read, routeGroup, "routes"),
			rule("update patch", routeGroup, "routes/status"),
			rule(read, "", "endpoints services"),
			rule(read, "discovery.k8s.io", "endpointslices"),
		}),
		clusterRole("system:registry", []rbacv1.PolicyRule{
			rule("get", imageGroup, "images imagestreamimages imagestreams imagestreamtags"),
			rule("create", imageGroup, "imagestreammappings"),
		}),
		clusterRole("system:image-pruner", []rbacv1.PolicyRule{
			rule(read+" delete", imageGroup, "images"),
			rule(read, imageGroup, "imagestreams"),
			rule("update", imageGroup, "imagestreams/status"),
			rule(read, appsGroup, "deploymentconfigs"),
			rule(read, buildGroup, "buildconfigs builds"),
			rule(read, "apps", "deployments replicasets"),
			rule(read, "", "pods replicationcontrollers"),
		}),
		clusterRole("system:sdn-reader", []rbacv1.PolicyRule{rule(read, networkGroup, networks), rule(read, "", "namespaces")}),
		clusterRole("system:sdn-manager", []rbacv1.PolicyRule{rule(read+" "+write, networkGroup, networks)}),
	}
}
