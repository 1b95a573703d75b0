package build

import (
	"cmp"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// detailsKind returns Build as a builder puts it to the details subresource.
func detailsKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: buildv1.GroupVersion.WithKind("Build"),
		Plural:           "builds",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[buildv1.Build]{}),
		Actions:          map[events.Action]*kinds.Action{events.Replace: {Verb: "update", Decide: report}},
	}
}

// report takes the status and the revision and nothing else, so it needs no right to the build's strategy. It names
// a resourceVersion like any replace, which is how only one of several builders gets a build.
func report(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	sent, err := typed.Load[buildv1.Build](input)
	if err != nil {
		return err
	}

	key := tx.Command().Target
	if tx.Get(key) == nil {
		return apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	return tx.AsSystem(func() error {
		return typed.Put(tx, key, reported, func(build *buildv1.Build) {
			build.ResourceVersion, build.Status = sent.ResourceVersion, sent.Status
			build.Spec.Revision = cmp.Or(sent.Spec.Revision, build.Spec.Revision)
		})
	})
}
