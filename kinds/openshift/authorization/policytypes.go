package authorization

import (
	authorizationv1 "github.com/openshift/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// OpenShift's module has dropped these four types, and kept those of their entries.
type (
	// Policy holds the roles of a namespace.
	Policy struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`

		LastModified metav1.Time                 `json:"lastModified"`
		Roles        []authorizationv1.NamedRole `json:"roles"`
	}

	// ClusterPolicy holds the cluster roles.
	ClusterPolicy struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`

		LastModified metav1.Time                        `json:"lastModified"`
		Roles        []authorizationv1.NamedClusterRole `json:"roles"`
	}

	// PolicyBinding holds a namespace's bindings to the roles of one policy.
	PolicyBinding struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`

		LastModified metav1.Time                        `json:"lastModified"`
		PolicyRef    corev1.ObjectReference             `json:"policyRef"`
		RoleBindings []authorizationv1.NamedRoleBinding `json:"roleBindings"`
	}

	// ClusterPolicyBinding holds the cluster role bindings.
	ClusterPolicyBinding struct {
		metav1.TypeMeta   `json:",inline"`
		metav1.ObjectMeta `json:"metadata"`

		LastModified metav1.Time                               `json:"lastModified"`
		PolicyRef    corev1.ObjectReference                    `json:"policyRef"`
		RoleBindings []authorizationv1.NamedClusterRoleBinding `json:"roleBindings"`
	}
)

// DeepCopyObject implements [runtime.Object].
func (p *Policy) DeepCopyObject() runtime.Object {
	return &Policy{p.TypeMeta, *p.DeepCopy(), p.LastModified, deepCopies(p.Roles)}
}

// DeepCopyObject implements [runtime.Object].
func (p *ClusterPolicy) DeepCopyObject() runtime.Object {
	return &ClusterPolicy{p.TypeMeta, *p.DeepCopy(), p.LastModified, deepCopies(p.Roles)}
}

// DeepCopyObject implements [runtime.Object].
func (p *PolicyBinding) DeepCopyObject() runtime.Object {
	return &PolicyBinding{p.TypeMeta, *p.DeepCopy(), p.LastModified, p.PolicyRef, deepCopies(p.RoleBindings)}
}

// DeepCopyObject implements [runtime.Object].
func (p *ClusterPolicyBinding) DeepCopyObject() runtime.Object {
	return &ClusterPolicyBinding{p.TypeMeta, *p.DeepCopy(), p.LastModified, p.PolicyRef, deepCopies(p.RoleBindings)}
}

func deepCopies[T any, P interface {
	*T
	DeepCopy() *T
}](items []T) (copies []T) {
	for i := range items {
		copies = append(copies, *P(&items[i]).DeepCopy())
	}

	return copies
}

// SwaggerDoc is what `oc explain` shows.
func (*Policy) SwaggerDoc() map[string]string { return explained("the roles of a namespace") }

// SwaggerDoc is what `oc explain` shows.
func (*ClusterPolicy) SwaggerDoc() map[string]string { return explained("the cluster roles") }

// SwaggerDoc is what `oc explain` shows.
func (*PolicyBinding) SwaggerDoc() map[string]string {
	return explained("a namespace's bindings to the roles of one policy")
}

// SwaggerDoc is what `oc explain` shows.
func (*ClusterPolicyBinding) SwaggerDoc() map[string]string {
	return explained("the cluster role bindings")
}

func explained(members string) map[string]string {
	return map[string]string{
		"":             "A view of " + members + " as one object. Writing it creates, changes and deletes them together.",
		"lastModified": "When a present member was last written. Read-only.",
		"policyRef":    "The policy whose roles are bound. Its namespace is empty for cluster roles, and cannot change.",
		"roles":        "The roles, by name.",
		"roleBindings": "The bindings, by name.",
	}
}
