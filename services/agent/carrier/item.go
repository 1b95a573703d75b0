package carrier

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/redact"
)

// item is one object on its way.
type item struct {
	// record is what it is made from, or nil if it only serves others.
	record *kinds.Record
	key    manifest.Key
	// object is nil if it is refused, or cannot be made yet.
	object *manifest.Object
	needs  []need
	// spares reports whether an earlier version may stay while there is no object. If it is nil, none may.
	spares func(live *manifest.Object) bool
	chores []*chore

	seen attachment.Observation
	// isUnsettled means that this turn has learnt nothing that can be reported.
	isUnsettled bool
}

// need is an object that another refers to.
type need struct {
	key        manifest.Key
	isOptional bool
	// isPrivate means that the reference gives access, so it must be the project's own.
	isPrivate bool
}

func newItem(record *kinds.Record, object *manifest.Object) *item {
	made := &item{record: record, key: manifest.KeyOf(object), object: object}
	if record != nil {
		made.seen = attachment.About(record)
	}

	return made
}

// refuse does nothing if there is no message.
func (i *item) refuse(reason, message string) *item {
	if message != "" {
		i.object, i.seen.Refusal = nil, i.problem(reason, message)
	}

	return i
}

func (i *item) problem(reason, message string) *attachment.Problem {
	problem := &attachment.Problem{Kind: i.key.Kind, Name: i.key.Name, Reason: reason, Message: tidy(message)}
	if i.record != nil {
		problem.Kind = i.record.Get("kind").Str
	}

	return problem
}

func tidy(message string) string {
	return redact.Shorten(message, maxMessageBytes)
}

// wishes returns whatever the cluster must be asked about for an item.
func (i *item) wishes() (objects []*manifest.Object) {
	if i.object != nil {
		objects = append(objects, i.object)
	}

	needs := i.needs

	for _, chore := range i.chores {
		objects, needs = append(objects, chore.objects...), slices.Concat(needs, chore.needs)
	}

	for _, need := range needs {
		objects = append(objects, wishFor(need.key))
	}

	return objects
}

// wishFor stands for an object that is only to be looked at.
func wishFor(key manifest.Key) *manifest.Object {
	return objectOf(key.WithVersion("v1").GroupVersion().String(), key.Kind,
		&metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}})
}

func objectOf(apiVersion, kind string, value runtime.Object) *manifest.Object {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(value)
	if err != nil {
		panic(err) // every Kubernetes type can be converted
	}

	content["apiVersion"], content["kind"] = apiVersion, kind
	delete(content, "status")

	return &manifest.Object{Object: content}
}

// valueOf reads what it can of an object that a cluster has accepted as that type. A missing one is empty.
func valueOf[T any](live *manifest.Object) *T {
	value := new(T)
	if live != nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, value)
	}

	return value
}
