package authorization

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	authorizationv1 "github.com/openshift/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

const policyName = "default"

// policy is a kind that shows many roles, or many bindings, as one object. Such an object has nothing of its own,
// so it exists for as long as it has a member.
type policy struct {
	kind    *kinds.Kind
	members view
	// listField holds the entries, and memberField is where each entry has its member.
	listField, memberField string
	// binds means that the members are bindings, which are grouped by the namespace of their roles.
	binds bool
}

func rolePolicy(name, plural string, schema kinds.Schema, roles view) *kinds.Kind {
	return (&policy{members: roles, listField: "roles", memberField: "role"}).declare(name, plural, schema, "Roles")
}

func bindingPolicy(name string, schema kinds.Schema, bindings view) *kinds.Kind {
	kind := (&policy{members: bindings, listField: "roleBindings", memberField: "roleBinding", binds: true}).
		declare(name, strings.ToLower(name)+"s", schema, "Role Bindings")
	kind.Fields = kinds.OwnPaths("policyRef.namespace")

	return kind
}

func (p *policy) declare(name, plural string, schema kinds.Schema, heading string) *kinds.Kind {
	p.kind = &kinds.Kind{
		GroupVersionKind: authorizationv1.GroupVersion.WithKind(name),
		Plural:           plural,
		Namespaced:       p.members.kind.Namespaced,
		Schema:           schema,
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.ListColumn(heading, "The names of the members.", p.listField+".#.name"),
			kinds.TextColumn("Last Modified", "When a present member was last written.", "lastModified", ""),
		},
		Virtual: &kinds.Virtual{
			Sources: []string{p.members.source}, Get: p.get, Keys: p.keys, Write: p.write,
			Touched: func(changed events.Key) events.Key { return events.Key{Namespace: changed.Namespace} },
		},
	}

	return p.kind
}

// nameFor returns the name of the object whose members have their roles in a namespace.
func (p *policy) nameFor(rolesIn string) string {
	if p.binds {
		return rolesIn + ":" + policyName
	}

	return policyName
}

func (p *policy) stored(reader kinds.Reader, namespace string) iter.Seq[*kinds.Record] {
	return reader.Scan(kinds.Query{Scope: events.Scope{Resource: p.members.source, Namespace: namespace}})
}

func (p *policy) keys(reader kinds.Reader, namespace string) iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		previous, first := "", true

		for member := range p.stored(reader, namespace) {
			if !first && member.Key.Namespace == previous {
				continue
			}

			previous, first = member.Key.Namespace, false

			names := []string{p.nameFor(""), p.nameFor(previous)}
			slices.Sort(names)

			for _, name := range slices.Compact(names) {
				if !yield(events.Key{Namespace: previous, Name: name}) {
					return
				}
			}
		}
	}
}

func (p *policy) get(reader kinds.Reader, key events.Key) *kinds.Record {
	var (
		entries           []document.Value
		position          events.Position
		created, modified time.Time
	)

	for record := range p.stored(reader, key.Namespace) {
		if p.nameFor(roleNamespace(record)) != key.Name {
			continue
		}

		member := p.members.show(record)
		entries, position = append(entries, p.entry(member)), max(position, record.Position)

		if created.IsZero() || member.CreationTimestamp.Time.Before(created) {
			created = member.CreationTimestamp.Time
		}

		if written := lastWritten(member); written.After(modified) {
			modified = written
		}
	}

	if entries == nil {
		return nil
	}

	content := kinds.Content{p.listField: entries, "lastModified": modified.UTC().Format(time.RFC3339)}

	if p.binds {
		reference := document.Tree{"name": policyName}
		if key.Name != p.nameFor("") {
			reference["namespace"] = key.Namespace
		}

		content["policyRef"] = reference
	}

	return p.kind.Present(&kinds.Object{Content: content, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, ResourceVersion: position.String(), CreationTimestamp: metav1.NewTime(created),
		UID: types.UID(uuid.NewSHA1(uuid.NameSpaceURL, []byte(p.kind.Resource()+"/"+key.Namespace+"/"+key.Name)).String()),
	}})
}

func (p *policy) entry(member *kinds.Object) document.Tree {
	tree, err := member.Tree()
	if err != nil {
		panic(err) // stored metadata can be converted
	}

	delete(tree, "apiVersion")
	delete(tree, "kind")

	return document.Tree{"name": member.Name, p.memberField: tree}
}

// lastWritten goes by managedFields, which is the only place where an object has the time of a change.
func lastWritten(member *kinds.Object) time.Time {
	latest := member.CreationTimestamp.Time

	for _, entry := range member.ManagedFields {
		if entry.Time != nil && entry.Time.After(latest) {
			latest = entry.Time.Time
		}
	}

	return latest
}
