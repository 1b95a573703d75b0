package attachment

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Attachment has an agent carry the project of the same name to a cluster.
type Attachment struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   Spec   `json:"spec,omitzero"`
	Status Status `json:"status,omitzero"`
}

// Spec is where a project goes, and what it may do there. Its SwaggerDoc describes each field.
type Spec struct {
	ProjectUID       string   `json:"projectUID,omitempty"`
	ControlNamespace string   `json:"controlNamespace,omitempty"`
	Cluster          string   `json:"cluster,omitempty"`
	Namespace        string   `json:"namespace,omitempty"`
	IngressClass     string   `json:"ingressClass,omitempty"`
	OnDetach         OnDetach `json:"onDetach,omitempty"`
	Allow            Allow    `json:"allow,omitzero"`
}

// OnDetach is what becomes of the carried objects when an attachment is deleted. If its project is deleted too, [Keep]
// saves only the claims.
type OnDetach string

// The choices for [Spec.OnDetach].
const (
	Remove OnDetach = "Remove"
	Keep   OnDetach = "Keep"
)

// Allow lists what is refused unless the administrator says otherwise.
type Allow struct {
	HostAccess       bool     `json:"hostAccess,omitzero"`
	ExternalServices bool     `json:"externalServices,omitzero"`
	WildcardRoutes   bool     `json:"wildcardRoutes,omitzero"`
	ServiceAccounts  []string `json:"serviceAccounts,omitempty"`
	Secrets          []string `json:"secrets,omitempty"`
	Annotations      []string `json:"annotations,omitempty"`
}

// HasAnnotation reports whether an annotation is among those that are carried.
func (a *Allow) HasAnnotation(name string) bool {
	return slices.ContainsFunc(a.Annotations, func(pattern string) bool {
		prefix, isPrefix := strings.CutSuffix(pattern, "*")

		return name == pattern || isPrefix && strings.HasPrefix(name, prefix)
	})
}

// Status is what the agent last reported.
type Status struct {
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	Carried    int32              `json:"carried,omitzero"`
	Problems   []Problem          `json:"problems,omitempty"`
}

// Problem says why an object is not carried, or what it lacks.
type Problem struct {
	Kind    string `json:"kind"`
	Name    string `json:"name"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// DeepCopyObject implements [runtime.Object].
func (a *Attachment) DeepCopyObject() runtime.Object {
	clone := &Attachment{a.TypeMeta, *a.DeepCopy(), a.Spec, a.Status}
	allow, status := &clone.Spec.Allow, &clone.Status
	allow.ServiceAccounts, allow.Annotations = slices.Clone(allow.ServiceAccounts), slices.Clone(allow.Annotations)
	allow.Secrets = slices.Clone(allow.Secrets)
	status.Conditions, status.Problems = slices.Clone(status.Conditions), slices.Clone(status.Problems)

	return clone
}

// SwaggerDoc is what `kubectl explain` shows.
func (*Attachment) SwaggerDoc() map[string]string {
	return map[string]string{
		"":       "Attachment has an agent carry the project of the same name to a cluster.",
		"spec":   "Where the project goes, and what it may do there.",
		"status": "What the agent last reported.",
	}
}

// SwaggerDoc is what `kubectl explain` shows.
func (Spec) SwaggerDoc() map[string]string {
	return map[string]string{
		"projectUID":       "The project's uid, which decklog fills in. A later project of the same name has another.",
		"controlNamespace": "The namespace whose agent carries the project. It defaults to argocd, and cannot change.",
		"cluster":          "The name of a cluster that is registered there. It defaults to in-cluster, and cannot change.",
		"namespace":        "The namespace in that cluster. It defaults to the project's name, and cannot change.",
		"ingressClass":     "The class of the Ingresses that routes become. Without one, the cluster's default applies.",
		"onDetach":         "What deleting the attachment does to what was carried: Remove, which is the default, or Keep.",
		"allow":            "What the project may do that is otherwise refused.",
	}
}

// SwaggerDoc is what `kubectl explain` shows.
func (*Allow) SwaggerDoc() map[string]string {
	return map[string]string{
		"hostAccess":       "Pods beyond Pod Security's baseline, and volumes that are picked by name or address.",
		"externalServices": "Services of type NodePort or LoadBalancer, and those with externalIPs.",
		"wildcardRoutes":   "Routes that claim a whole subdomain.",
		"serviceAccounts":  "The accounts of the destination namespace that pods may run as, with their tokens.",
		"secrets":          "The Secrets of the destination namespace that pods may read, though they are not the project's.",
		"annotations":      "The annotations that are carried. An entry that ends in * is a prefix.",
	}
}

// SwaggerDoc is what `kubectl explain` shows.
func (Status) SwaggerDoc() map[string]string {
	return map[string]string{
		"conditions": "Ready says whether the agent has the destination and has carried everything.",
		"carried":    "How many of the project's objects are in the cluster as they stand.",
		"problems":   "The first objects that are refused, or that lack something.",
	}
}
