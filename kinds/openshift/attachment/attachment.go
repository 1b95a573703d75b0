// Package attachment declares the kind by which an administrator has a project run on a cluster. An attachment is in no
// namespace, so no role within a project reaches it. It is named after its project, and holds that project's uid.
package attachment

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/typed"
)

// Attachments is the resource.
const Attachments = "attachments.decklog"

const (
	namespaces    = "namespaces"
	namespacePath = "spec.namespace"
	systemPrefix  = "kube-"
)

// Kind names the kind. Only decklog serves it.
var Kind = schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Attachment"}

// Kinds returns Attachment.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{{
		GroupVersionKind: Kind,
		Plural:           "attachments",
		Schema:           typed.New(typed.Rules[Attachment]{Default: fillDefaults, Prepare: prepare, Validate: validate}),
		ValidateName:     apivalidation.ValidateNamespaceName,
		Generational:     kinds.SpecChanged,
		Actions:          map[events.Action]*kinds.Action{Reported: {Open: true, Decide: decideReport}},
		HasStatus:        true,
		Indexed:          []string{namespacePath},
		Reconciler: &kinds.Reconciler{
			Actor: "system:attachment-controller", Step: endWithProject,
			Wakes: map[string]func(kinds.View, *kinds.Record) []events.Key{namespaces: ofNamespace},
		},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Cluster", "The cluster that the project is carried to.", "spec.cluster", ""),
			kinds.TextColumn("Namespace", "The namespace there.", namespacePath, ""),
			kinds.TextColumn("Status", "What the agent last said.", `status.conditions.#(type=="Ready").reason`, "NoAgentYet"),
			kinds.IntegerColumn("Carried", "The objects that are there as they stand.",
				func(record *kinds.Record) int64 { return record.Get("status.carried").Int() }),
			kinds.AgeColumn(),
			kinds.TextColumn("Agent", "The control namespace.", "spec.controlNamespace", "").Wide(),
			kinds.TextColumn("Message", "Why.", `status.conditions.#(type=="Ready").message`, "").Wide(),
		},
	}}
}

// Key returns the key of a project's attachment.
func Key(project string) events.Key { return events.Key{Resource: Attachments, Name: project} }

// Of returns a project's attachment, which must not be changed, unless either of the two is being deleted.
func Of(view kinds.View, project string) (*Attachment, bool) {
	record := view.Get(Key(project))
	if record == nil || record.Deleting {
		return nil, false
	}

	if found := kinds.Parsed[Attachment](record); found.HasProject(view) {
		return found, true
	}

	return nil, false
}

// HasProject reports whether the very project that was attached is still there, and is not being deleted.
func (a *Attachment) HasProject(view kinds.View) bool {
	project := view.Get(events.Key{Resource: namespaces, Name: a.Name})

	return project != nil && !project.Deleting && project.UID == a.Spec.ProjectUID
}

func ofNamespace(view kinds.View, namespace *kinds.Record) []events.Key {
	if key := Key(namespace.Key.Name); view.Get(key) != nil {
		return []events.Key{key}
	}

	return nil
}

func endWithProject(tx kinds.Transaction, record *kinds.Record) error {
	if kinds.Parsed[Attachment](record).HasProject(tx) {
		return nil
	}

	tx.Explain("the project has been deleted")

	return tx.Delete(record.Key)
}

func fillDefaults(attachment *Attachment) {
	spec := &attachment.Spec
	typed.Fill(&spec.ControlNamespace, argocd.Namespace)
	typed.Fill(&spec.Cluster, argocd.InClusterName)
	typed.Fill(&spec.Namespace, attachment.Name)
	typed.Fill(&spec.OnDetach, Remove)
}

// prepare ties a new attachment to the project that has its name now, and to a destination that no other has.
func prepare(ctx kinds.Context, attachment, old *Attachment) field.ErrorList {
	spec, path, name := &attachment.Spec, field.NewPath("spec"), field.NewPath("metadata", "name")

	if old != nil {
		typed.Fill(&spec.ProjectUID, old.Spec.ProjectUID)

		return nil
	}

	project := ctx.Get(events.Key{Resource: namespaces, Name: attachment.Name})
	if project == nil || project.Deleting {
		return field.ErrorList{field.Invalid(name, attachment.Name, "must be the name of a project that exists")}
	}

	typed.Fill(&spec.ProjectUID, project.UID)

	return slices.Concat(
		typed.If(spec.ProjectUID != project.UID, field.Invalid(path.Child("projectUID"), spec.ProjectUID,
			"is that of another project: leave it out to attach the one that has this name now")),
		typed.If(isControl(ctx, attachment.Name) || strings.HasPrefix(attachment.Name, systemPrefix),
			field.Forbidden(name, "this namespace holds decklog's or an agent's own credentials, and is never carried")),
		typed.If(!isControl(ctx, spec.ControlNamespace), field.Invalid(path.Child("controlNamespace"), spec.ControlNamespace,
			"must be "+argocd.Namespace+", or a namespace with the label "+argocd.ControlLabel+"=true")),
		checkUnshared(ctx, attachment),
	)
}

func isControl(view kinds.View, namespace string) bool {
	return argocd.ControlNamespace(view, namespace) == namespace
}

// checkUnshared goes by names. Where two names mean one cluster, the agent finds the namespace marked as another project's.
func checkUnshared(view kinds.View, attachment *Attachment) field.ErrorList {
	spec := &attachment.Spec

	for record := range view.Scan(kinds.Query{
		Scope: events.Scope{Resource: Attachments}, Term: kinds.FieldTerm(namespacePath, spec.Namespace),
	}) {
		other := kinds.Parsed[Attachment](record)
		if other.Name != attachment.Name && other.Spec.ControlNamespace == spec.ControlNamespace &&
			other.Spec.Cluster == spec.Cluster {
			return field.ErrorList{field.Invalid(field.NewPath("spec", "namespace"), spec.Namespace,
				"project "+other.Name+" is carried there, and two projects cannot share a namespace")}
		}
	}

	return nil
}

func validate(attachment, old *Attachment) field.ErrorList {
	spec, path := &attachment.Spec, field.NewPath("spec")

	problems := slices.Concat(
		typed.Check(path.Child("namespace"), spec.Namespace, validation.IsDNS1123Label),
		typed.If(strings.HasPrefix(spec.Namespace, systemPrefix) || spec.Namespace == corev1.NamespaceDefault,
			field.Invalid(path.Child("namespace"), spec.Namespace, "belongs to the cluster itself: name another")),
		typed.Optional(path.Child("ingressClass"), spec.IngressClass, validation.IsDNS1123Subdomain),
		typed.OneOf(path.Child("onDetach"), spec.OnDetach, Remove, Keep),
		typed.Each(path.Child("allow", "serviceAccounts"), spec.Allow.ServiceAccounts, checkName),
		typed.Each(path.Child("allow", "secrets"), spec.Allow.Secrets, checkName),
		typed.Each(path.Child("allow", "annotations"), spec.Allow.Annotations,
			func(path *field.Path, pattern *string) field.ErrorList {
				return typed.If(*pattern == "" || strings.Contains(strings.TrimSuffix(*pattern, "*"), "*"),
					field.Invalid(path, *pattern, "must be an annotation's name, or a prefix followed by *"))
			}),
	)

	if old == nil {
		return problems
	}

	fixed := func(name, value, before string) field.ErrorList {
		return typed.If(value != before,
			field.Invalid(path.Child(name), value, "cannot change: delete the attachment and make another"))
	}

	return slices.Concat(problems,
		fixed("projectUID", spec.ProjectUID, old.Spec.ProjectUID),
		fixed("controlNamespace", spec.ControlNamespace, old.Spec.ControlNamespace),
		fixed("cluster", spec.Cluster, old.Spec.Cluster),
		fixed("namespace", spec.Namespace, old.Spec.Namespace),
	)
}

func checkName(path *field.Path, name *string) field.ErrorList {
	return typed.Check(path, *name, validation.IsDNS1123Subdomain)
}
