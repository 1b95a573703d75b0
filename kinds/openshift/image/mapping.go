package image

import (
	"net/http"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func mappingKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind("ImageStreamMapping"),
		Plural:           "imagestreammappings",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[imagev1.ImageStreamMapping]{}),
		Unstored:         true,
		Actions:          map[events.Action]*kinds.Action{events.Create: {Verb: "create", Decide: decideMapping}},
	}
}

func decideMapping(tx kinds.Transaction, kind *kinds.Kind) error {
	input, err := tx.Input(kind)
	if err != nil {
		return err
	}

	mapping, err := typed.Load[imagev1.ImageStreamMapping](input)
	if err != nil {
		return err
	}

	image, path := portable(mapping.Image), field.NewPath("image")

	if problems := slices.Concat(
		typed.Required(field.NewPath("metadata", "name"), mapping.Name, isStreamName),
		typed.Required(field.NewPath("tag"), mapping.Tag, isTag),
		apivalidation.ValidateObjectMeta(&image.ObjectMeta, false, kinds.PathSegmentName, path.Child("metadata")),
		validateImage(path, image),
	); len(problems) > 0 {
		return apierrors.NewInvalid(kind.GroupKind(), mapping.Name, problems)
	}

	stream := events.Key{Resource: Streams, Namespace: mapping.Namespace, Name: mapping.Name}
	if err := Push(tx, stream, mapping.Tag, image); err != nil {
		return err
	}

	return kinds.AnswerWith(tx, &metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusSuccess, Code: http.StatusCreated,
	})
}

// Push records that an image has been pushed to a tag of a stream. An Image of that id stays as it is.
func Push(tx kinds.Transaction, stream events.Key, tag string, image *imagev1.Image) error {
	if tx.Get(stream) == nil {
		return errNoStream(stream.Name)
	}

	if err := createImage(tx, image); err != nil {
		return err
	}

	if err := describePushed(tx, stream.Namespace, image); err != nil {
		return err
	}

	return typed.Put(tx, stream, Pushed, func(stream *imagev1.ImageStream) {
		point(stream, tag, imagev1.TagEvent{
			Created: metav1.NewTime(tx.Now()), Generation: stream.Generation,
			DockerImageReference: image.DockerImageReference, Image: image.Name,
		}, trackersOf(stream))
	})
}
