package rbac

import (
	"fmt"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
)

const (
	// AgentRole lets an agent serve the control namespace in which it is bound, and do nothing else.
	AgentRole = "system:agent"

	// The other roles are what applications may do to decklog itself, as the destination of its own agent. They have nothing
	// that makes a credential or grants a right.

	// FounderRole is all that is held everywhere: seeing which namespaces and kinds exist, and making a namespace.
	FounderRole = "system:agent-founder"
	// DestinationRole opens a namespace to applications. It has only what admin has, so that any admin can bind it.
	DestinationRole = "system:agent-destination"
	// OwnerRole is held in a namespace that an application has made, which it may therefore change and delete as well.
	OwnerRole = "system:agent-owner"
	// ParentRole is held in the control namespace, for applications that deploy applications.
	ParentRole = "system:agent-parent"

	// DestinationAccount is the service account, in kube-system, that holds those roles, and the name of its bindings.
	DestinationAccount = "decklog-in-cluster"
)

var (
	destinationUser = ServiceAccountName(metav1.NamespaceSystem, DestinationAccount)

	parentRules      = []rbacv1.PolicyRule{rule(read+" "+write, "argoproj.io", "applications appprojects")}
	destinationRules = slices.Concat(onContents(read+" "+write), []rbacv1.PolicyRule{
		rule(read+" "+write, "", "secrets"),
		rule(read+" "+write, "argoproj.io", "appprojects"),
		rule("create", buildGroup, "builds/docker builds/source"),
		rule(read, "", "endpoints pods"),
		rule(read, "apps", "replicasets"),
	})
)

func agentRoles() []*kinds.Object {
	return []*kinds.Object{
		clusterRole(AgentRole, []rbacv1.PolicyRule{rule("serve", "argoproj.io", "agents")}),
		clusterRole(FounderRole, []rbacv1.PolicyRule{
			rule(read+" create", "", "namespaces"), rule(read, "apiextensions.k8s.io", "customresourcedefinitions"),
		}),
		clusterRole(DestinationRole, destinationRules, "agent-destination"),
		clusterRole(OwnerRole, append(slices.Clip(destinationRules), rule("update patch delete", "", "namespaces")),
			"agent-destination"),
		clusterRole(ParentRole, parentRules),
	}
}

// IsDestinationAccount reports whether a subject is the one that applications deploy to decklog itself as.
func IsDestinationAccount(subject *kinds.Subject) bool { return subject.Name == destinationUser }

// OwnerBinding returns the binding that comes with a namespace which that account makes.
func OwnerBinding(namespace string) *kinds.Object {
	return Binding(namespace, DestinationAccount+"-owner", OwnerRole,
		rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: DestinationAccount})
}

// howToOpen ends a refusal that one binding would cure. Whoever reads it in an application's status never chose the account.
func howToOpen(subject *kinds.Subject, access kinds.Access) string {
	if !IsDestinationAccount(subject) || access.Namespace == "" || !anyAllows(destinationRules, access) {
		return ""
	}

	return fmt.Sprintf(": the namespace is not open to applications. Its administrator can open it with: "+
		"kubectl create rolebinding %[1]s -n %[2]s --clusterrole=%[3]s --serviceaccount=%[4]s:%[1]s",
		DestinationAccount, access.Namespace, DestinationRole, metav1.NamespaceSystem)
}
