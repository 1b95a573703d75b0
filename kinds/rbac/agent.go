package rbac

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/decklog/decklog/kinds"
)

const (
	// AgentRole lets an agent serve the control namespace in which it is bound, and do nothing else.
	AgentRole = "system:agent"
	// DestinationRole is what applications may do to decklog itself, as the destination of its own agent. It has nothing
	// that makes a credential or grants a right.
	DestinationRole = "system:agent-destination"
)

func agentRoles() []*kinds.Object {
	return []*kinds.Object{
		clusterRole(AgentRole, []rbacv1.PolicyRule{rule("serve", "argoproj.io", "agents")}),
		clusterRole(DestinationRole, slices.Concat(onContents(read+" "+write), []rbacv1.PolicyRule{
			rule(read+" "+write, "", "namespaces secrets"),
			rule(read+" "+write, "argoproj.io", "appprojects"),
			rule("create", buildGroup, "builds/docker builds/source"),
			rule(read, "", "endpoints pods"),
			rule(read, "apps", "replicasets"),
			rule(read, "apiextensions.k8s.io", "customresourcedefinitions"),
		}), "agent-destination"),
	}
}
