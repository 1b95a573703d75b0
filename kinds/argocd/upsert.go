package argocd

import (
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

const (
	// Upsert is Argo CD's create. Repeating it changes nothing; with [events.Options.Force] it also overwrites
	// an application that differs.
	Upsert events.Action = "upsert"
	// Upserted is the event of such an overwrite.
	Upserted events.Type = "Upserted"
)

func upsert(tx kinds.Transaction, kind *kinds.Kind) error {
	wanted, err := tx.Input(kind)
	if err != nil {
		return err
	}

	normalise(wanted.Content)

	record := tx.Get(kind.Key(wanted.Namespace, wanted.Name))
	if record == nil {
		return tx.Create(kind, wanted)
	}

	// Even a repeat shows the stored application, and says whether it is the same.
	verb := "get"
	if tx.Command().Options.Force {
		verb = "update"
	}

	if err := Authorize(tx, verb, record.Key, record.Get("spec.project").Str); err != nil {
		return err
	}

	existing, err := kind.Decode(record)
	if err != nil {
		return err
	}

	if !tx.Command().Options.Force && !sameIntent(wanted, existing) {
		return apierrors.NewBadRequest("existing application spec is different, use upsert flag to force update")
	}

	updated := existing.Clone()
	updated.Finalizers = wanted.Finalizers
	updated.Labels = overlay(updated.Labels, wanted.Labels)
	updated.Annotations = overlay(updated.Annotations, wanted.Annotations)
	updated.Content["spec"] = wanted.Content["spec"]

	return tx.Update(kind, updated, existing, Upserted)
}

// normalise makes the spellings of one intent equal. An operation is never accepted from a create.
func normalise(application kinds.Content) {
	delete(application, "operation")

	spec, ok := application["spec"].(document.Tree)
	if !ok {
		return
	}

	if spec["project"] == nil || spec["project"] == "" {
		spec["project"] = DefaultProject
	}

	dropEmpty(spec, "syncPolicy")

	all, _ := spec["sources"].([]document.Value)
	for _, source := range append(slices.Clip(all), spec["source"]) {
		if source, ok := source.(document.Tree); ok {
			dropEmpty(source, "helm", "kustomize", "directory")
		}
	}
}

func dropEmpty(tree document.Tree, names ...string) {
	for _, name := range names {
		if value, ok := tree[name].(document.Tree); ok && len(value) == 0 {
			delete(tree, name)
		}
	}
}

func sameIntent(a, b *kinds.Object) bool {
	return document.Equal(a.Content["spec"], b.Content["spec"]) && slices.Equal(a.Finalizers, b.Finalizers) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations)
}

func overlay(base, over map[string]string) map[string]string {
	if base == nil {
		return over
	}

	maps.Copy(base, over)

	return base
}
