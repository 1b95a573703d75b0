package changes

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const definitions = "customresourcedefinitions.apiextensions.k8s.io"

// resolve works out the kind and the key. As in kubectl, a cluster-scoped kind ignores the namespace.
func (r *request) resolve(ctx context.Context) (err error) {
	r.key = events.Key{Namespace: r.query.Get("namespace"), Name: r.query.Get("name")}

	if !r.query.Has("kind") {
		if r.key.Name != "" {
			return badRequest("a name needs a kind")
		}

		return nil
	}

	if r.kind, err = r.findKind(ctx, strings.ToLower(r.query.Get("kind"))); err != nil {
		return err
	}

	switch r.key.Resource = r.kind.Resource(); {
	case r.kind.Virtual != nil:
		return badRequest("%s is a view, with no history of its own: ask for what it shows, which is stored as %s",
			r.key.Resource, r.kind.Virtual.Sources[0])
	case !hasHistory(r.kind):
		return badRequest("%s has no history, since no object of that kind is stored to be read", r.key.Resource)
	case !r.kind.Namespaced:
		r.key.Namespace = ""
	case r.key.Name != "" && r.key.Namespace == "":
		return badRequest("an object of %s cannot be found by name across all namespaces", r.key.Resource)
	}

	return nil
}

// hasHistory is false for a hidden kind, which offers no verb.
func hasHistory(kind *kinds.Kind) bool {
	return kind.IsStored() && kind.Offers("get", "") && kind.Offers("list", "")
}

// findKind takes the first kind that has a name, as kubectl does. So `project` is OpenShift's, and not Harness's.
func (r *request) findKind(ctx context.Context, spelling string) (*kinds.Kind, error) {
	served, err := r.Store.Registry().All(r.Snapshot)
	if err != nil {
		return nil, err
	}

	if i := slices.IndexFunc(served, func(kind *kinds.Kind) bool { return answersTo(kind, spelling) }); i >= 0 {
		return served[i], nil
	}

	if kind, err := r.formerKind(ctx, spelling); kind != nil || err != nil {
		return kind, err
	}

	return nil, refuse.NotFoundf(
		"the server has no kind %q; for one whose definition is gone, give its plural and group, as in widgets.example.com",
		spelling)
}

// answersTo takes kubectl's spellings: any of the kind's names, alone, with its group or with its version and group.
func answersTo(kind *kinds.Kind, spelling string) bool {
	name, group, qualified := strings.Cut(spelling, ".")
	if qualified && group != kind.Group && group != kind.Version+"."+kind.Group {
		return false
	}

	return name == kind.Plural || name == kind.Singular || name == strings.ToLower(kind.Kind) ||
		slices.Contains(kind.ShortNames, name)
}

// formerKind returns a kind that was once defined, or nil. Only who may read its history learns that it was.
func (r *request) formerKind(ctx context.Context, resource string) (*kinds.Kind, error) {
	kind, err := kindOf(r.Call, resource)
	if err != nil || kind.Hidden {
		return nil, err
	}

	if _, err := r.HistoryFloor(readOf(kind, r.key)); err != nil {
		return nil, unlessForbidden(err)
	}

	span := log.Span{Scope: events.Scope{Resource: definitions}, Through: r.Snapshot.Position}

	found, err := r.record.Latest(ctx, log.Trail{Span: span, Name: resource})
	if err != nil || len(found) == 0 {
		return nil, err
	}

	former := undefined(resource)
	former.Namespaced = gjson.GetBytes(found[0].Body, "spec.scope").Str == string(apiextensionsv1.NamespaceScoped)

	if found[0].ErasedBy == 0 {
		return former, nil
	}

	// The definition no longer tells, but any of its objects does.
	objects, err := r.record.Standing(ctx, "", events.Key{Resource: resource}, r.Snapshot.Position)
	former.Namespaced = len(objects) > 0 && objects[0].Key.Namespace != ""

	return former, err
}

// kindOf returns the kind of an event's resource, whether or not it is still defined.
func kindOf(call *pipeline.Call, resource string) (*kinds.Kind, error) {
	kind, err := call.Store.Registry().Find(call.Snapshot, resource, "")
	if kind == nil {
		kind = undefined(resource)
	}

	return kind, err
}

// undefined is as much of a kind as policy needs.
func undefined(resource string) *kinds.Kind {
	plural, group, _ := strings.Cut(resource, ".")

	return &kinds.Kind{GroupVersionKind: schema.GroupVersionKind{Group: group}, Plural: plural}
}

// names answers shell completion: the kinds whose history the caller may read or, given one, its live objects.
func (r *request) names() error {
	names := []string{}

	if r.kind == nil {
		for _, kind := range r.guard.held {
			names = append(names, kind.Resource())
		}
	} else {
		scope := events.Scope{Resource: r.key.Resource, Namespace: r.key.Namespace}
		for record := range r.Snapshot.Scan(kinds.Query{Scope: scope}) {
			names = append(names, record.Key.Name)
		}
	}

	slices.Sort(names)

	return r.JSON(http.StatusOK, slices.Compact(names))
}
