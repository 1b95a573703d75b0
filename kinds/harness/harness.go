// Package harness declares what a Harness application depends on, and who may reach it.
//
// An account, an organization and a project are each a [Scope], with a namespace in which grants are ordinary
// bindings. An Organization, a Project or an Agent is in the namespace of the scope that holds it. An agent has a
// namespace too, which is an Argo CD installation, and in which the members of a scope have no rights: they reach it
// through the actions here. It holds a ProjectMapping for each AppProject that a Harness project has, and a Cluster or
// a Repository for each Secret that has a Harness identifier. Only a restore writes those three otherwise.
package harness

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
)

const (
	// Group is the API group of the kinds.
	Group = "harness.decklog.io"
	// Requests is the resource that takes the commands. It has no objects.
	Requests = "requests." + Group

	organizations = "organizations." + Group
	projects      = "projects." + Group
	agents        = "agents." + Group
	mappings      = "projectmappings." + Group
	clusters      = "clusters." + Group
	repositories  = "repositories." + Group
)

// Kinds returns the stored kinds, and the one that takes the commands.
func Kinds() []*kinds.Kind {
	agent := Agents.kind("Agent")
	agent.Index = func(record *kinds.Record) []kinds.Term {
		return append(indexScopes(record), installationTerm(agentOf(identityOf(record)).Namespace))
	}

	mapping := storedKind[Mapping]("ProjectMapping", mappings)
	mapping.Indexed, mapping.Accompany = []string{mappingIdentifier}, onRestore(restoreMapping)

	return []*kinds.Kind{
		Organizations.kind("Organization"), Projects.kind("Project"), agent, mapping,
		Clusters.kind("Cluster"), Repositories.kind("Repository"), requestKind(),
	}
}

func requestKind() *kinds.Kind {
	actions := map[events.Action]*kinds.Action{}

	declare(actions, Organizations)
	declare(actions, Projects)
	declare(actions, Agents)
	declare(actions, Mappings)
	declare(actions, Clusters)
	declare(actions, Repositories)
	declare(actions, ArgoProjects)

	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: Group, Version: "v1", Kind: "Request"},
		Plural:           "requests",
		Schema:           argocd.SchemaOf[struct{}](),
		Sealed:           true,
		Hidden:           true,
		Unstored:         true,
		Actions:          actions,
	}
}

// stored is an object of any of the stored kinds.
type stored[Spec any] struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     Spec              `json:"spec"`
}

// specOf returns a copy whose maps and lists must not be changed.
func specOf[Spec any](record *kinds.Record) Spec { return kinds.Parsed[stored[Spec]](record).Spec }

// specIn is [specOf] for an object that is being written.
func specIn[Spec any](object *kinds.Object) Spec {
	var read stored[Spec]

	_, _ = kinds.Unmarshal(object.Content, &read) // the schema has this type's fields

	return read.Spec
}

// storedKind declares one that the Kubernetes API can only read, and that can be restored.
func storedKind[Spec any](name, resource string) *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: Group, Version: "v1", Kind: name},
		Plural:           schema.ParseGroupResource(resource).Resource,
		Categories:       []string{"harness"},
		Namespaced:       true,
		Schema:           argocd.SchemaOf[stored[Spec]](),
		Generational:     kinds.ContentChanged,
		OnlyVerbs:        []string{"get", "list", "watch"},
		RestoreVerbs:     []string{"create", "update"},
		Index:            indexScopes,
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Identifier", "What the Harness API calls it.", "spec.identifier", ""),
			kinds.StringColumn("Scope", "Its account, organization and project.",
				func(record *kinds.Record) string { return identityOf(record).String() }),
			kinds.AgeColumn(),
		},
	}
}

func identityOf(record *kinds.Record) (identity Identity) {
	_ = json.Unmarshal([]byte(record.Get("spec").Raw), &identity) // the schema has these fields, as strings

	return identity
}

// indexScopes lets an object be found by any scope that it lies within.
func indexScopes(record *kinds.Record) (terms []kinds.Term) {
	for _, scope := range identityOf(record).lineage() {
		terms = append(terms, scopeTerm(scope))
	}

	return terms
}

func scopeTerm(scope Scope) kinds.Term { return kinds.FieldTerm("within", scope.String()) }

// within yields the objects that belong to a scope or to one within it, from one namespace or from all.
func within(view kinds.View, resource, namespace string, scope Scope) iter.Seq[*kinds.Record] {
	return view.Scan(kinds.Query{Scope: events.Scope{Resource: resource, Namespace: namespace}, Term: scopeTerm(scope)})
}

// put stores a spec at a key, and returns the object. An owner, if given, takes the place of any other.
func put[Spec any](
	tx kinds.Transaction, key events.Key, spec *Spec, owners ...metav1.OwnerReference,
) (*kinds.Record, error) {
	encoded, err := document.Encode(spec)
	if err != nil {
		return nil, err
	}

	tree, err := treeOf(encoded)
	if err != nil {
		return nil, err
	}

	change := func(object *kinds.Object) { object.Content["spec"], object.OwnerReferences = tree, owners }

	if record := tx.Get(key); record != nil {
		err = edit(tx, record, events.Replaced, change)
	} else {
		kind := tx.Registry().Must(key.Resource)
		object := kind.NewObject(key.Namespace, key.Name)
		change(object)
		err = tx.AsSystem(func() error { return tx.Create(kind, object) })
	}

	return tx.Get(key), err
}

func edit(tx kinds.Transaction, record *kinds.Record, intent events.Type, change func(*kinds.Object)) error {
	kind := tx.Registry().Must(record.Key.Resource)

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	object := old.Clone()
	change(object)

	return tx.AsSystem(func() error { return tx.Update(kind, object, old, intent) })
}

func treeOf(encoded []byte) (document.Tree, error) {
	parsed, err := document.Parse(document.JSON, encoded, nil)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}

	return parsed.Tree()
}

// timesOf returns when the first of some objects was made, and when any was last changed.
func timesOf(records ...*kinds.Record) (times Times) {
	for _, record := range records {
		created := record.Get("metadata.creationTimestamp").Time()
		times.note(created, record.Get("metadata.managedFields"))
	}

	return times
}

// note takes in the times of one object.
func (t *Times) note(created time.Time, managedFields gjson.Result) {
	changes := append(make([]time.Time, 0, 8), t.Modified, created)

	for _, entry := range managedFields.Array() {
		changes = append(changes, entry.Get("time").Time())
	}

	*t = Times{cmp.Or(t.Created, created), slices.MaxFunc(changes, time.Time.Compare)}
}

var errUnreadable = errors.New("the payload of a command is not a request")
