package build

import (
	"regexp"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// clone runs a build again, with the images and the revision that it had.
func clone(tx kinds.Transaction, record *kinds.Record, request *buildv1.BuildRequest) error {
	original := typed.Read[buildv1.Build](record)

	if err := authorizeStrategy(tx, original.Namespace, original.Spec.Strategy.Type); err != nil {
		return err
	}

	if original.Spec.Source.Binary != nil {
		return apierrors.NewBadRequest("a binary build cannot be cloned: start one from its config, with a new upload")
	}

	build := &buildv1.Build{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: original.Namespace, Labels: original.Labels,
			Annotations: map[string]string{buildv1.BuildCloneAnnotation: original.Name},
		},
		Spec:   original.Spec,
		Status: buildv1.BuildStatus{Config: original.Status.Config},
	}

	if err := applyRequest(tx, build, request); err != nil {
		return err
	}

	stored := tx.Get(entryOf(original).config)
	if stored == nil {
		build.Name, _ = freeName(tx, build.Namespace, clockSuffix.ReplaceAllString(original.Name, ""), tx.Now().Unix())

		return tx.AsSystem(func() error { return tx.Create(tx.Registry().Must(Builds), typed.Object(build)) })
	}

	config := typed.Read[buildv1.BuildConfig](stored)
	if err := checkOpen(config); err != nil {
		return err
	}

	return addNumbered(tx, config, build, cloned)
}

// clockSuffix is what the clone of a build that has no config adds to its name.
var clockSuffix = regexp.MustCompile(`-\d{10}$`)
