package image

import (
	"cmp"
	"maps"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// streamTagKind shows the tags that point at an image with an id. The others can be written all the same.
func streamTagKind() *kinds.Kind {
	kind := tagView("ImageStreamTag", "istag", typed.New(typed.Rules[imagev1.ImageStreamTag]{
		Default: func(object *imagev1.ImageStreamTag) { defaultTag(object.Tag) }, Prepare: admitStreamTag,
	}), showStreamTag)

	kind.Columns, kind.Virtual.Write, kind.Virtual.Target = streamTagColumns(), writeStreamTag, kind.Virtual.Get
	kind.Virtual.Get = func(reader kinds.Reader, key events.Key) *kinds.Record {
		if found := findTag(reader, key); found != nil && found.hasImage() {
			return kind.Present(showStreamTag(reader, found))
		}

		return nil
	}

	return kind
}

func showStreamTag(view kinds.View, tag *tag) *kinds.Object {
	shown := &imagev1.ImageStreamTag{ObjectMeta: tag.metadata(), Tag: tag.spec, LookupPolicy: tag.stream.Spec.LookupPolicy}

	if tag.history != nil {
		shown.Conditions = tag.history.Conditions
	}

	if tag.head != nil {
		shown.Generation, shown.Image = tag.head.Generation, *imageOf(view, tag.stream.Namespace, tag.head)
		shown.Image.DockerImageReference = pullSpecOf(tag.stream, tag.name, tag.head)
	}

	if tag.spec != nil {
		shown.Annotations = tag.spec.Annotations

		for name, value := range tag.spec.Annotations {
			metav1.SetMetaDataAnnotation(&shown.Image.ObjectMeta, name, value)
		}
	}

	return typed.Object(shown)
}

// admitStreamTag moves the annotations into the tag. They are shown in both places, so a change to either counts.
func admitStreamTag(ctx kinds.Context, object, old *imagev1.ImageStreamTag) field.ErrorList {
	if object.Tag == nil && (old == nil || len(object.Annotations) > 0) {
		object.Tag = &imagev1.TagReference{}
		defaultTag(object.Tag)
	}

	if object.Tag != nil {
		// An object that was read first has a generation, and only what has changed in its tag is news.
		var before map[string]string
		if old != nil && object.Tag.Generation != nil {
			before = old.Annotations
		}

		object.Annotations = maps.Clone(object.Annotations)

		for name, value := range object.Tag.Annotations {
			if was, had := before[name]; !had || was != value {
				metav1.SetMetaDataAnnotation(&object.ObjectMeta, name, value)
			}
		}

		object.Tag.Annotations = object.Annotations
	}

	return append(admitTag(ctx, field.NewPath("tag"), &object.ObjectMeta, object.Tag),
		apivalidation.ValidateAnnotations(object.Annotations, field.NewPath("metadata", "annotations"))...)
}

func writeStreamTag(tx kinds.Transaction, object, old *kinds.Object) error {
	if object == nil {
		return deleteTag(tx, old)
	}

	wanted, err := typed.Load[imagev1.ImageStreamTag](object)
	if err != nil {
		return err
	}

	return putTag(tx, &wanted.ObjectMeta, wanted.Tag, wanted.LookupPolicy.Local)
}

// tagKind shows every tag, with its spec and its history. Only the spec can be written.
func tagKind() *kinds.Kind {
	kind := tagView("ImageTag", "itag", typed.New(typed.Rules[imagev1.ImageTag]{
		Default: func(object *imagev1.ImageTag) { defaultTag(object.Spec) }, Prepare: admitImageTag,
	}), showImageTag)
	kind.Columns, kind.Virtual.Write = tagColumns(), writeImageTag

	return kind
}

func showImageTag(view kinds.View, tag *tag) *kinds.Object {
	shown := &imagev1.ImageTag{ObjectMeta: tag.metadata(), Spec: tag.spec, Status: tag.history}
	if tag.hasImage() {
		shown.Image = imageOf(view, tag.stream.Namespace, tag.head)
	}

	return typed.Object(shown)
}

func admitImageTag(ctx kinds.Context, object, old *imagev1.ImageTag) field.ErrorList {
	path := field.NewPath("spec")

	return append(admitTag(ctx, path, &object.ObjectMeta, object.Spec),
		typed.If(old == nil && object.Spec == nil, field.Required(path, ""))...)
}

func writeImageTag(tx kinds.Transaction, object, old *kinds.Object) error {
	if object == nil {
		return deleteTag(tx, old)
	}

	wanted, err := typed.Load[imagev1.ImageTag](object)
	if err != nil {
		return err
	}

	return putTag(tx, &wanted.ObjectMeta, wanted.Spec, false)
}

// streamImageKind shows an image of a stream's history, by any prefix of its id.
func streamImageKind() *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind(StreamImage),
		Plural:           "imagestreamimages",
		ShortNames:       []string{"isimage"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[imagev1.ImageStreamImage]{}),
		OnlyVerbs:        []string{"get"},
		Columns:          streamImageColumns(),
	}

	kind.Virtual = &kinds.Virtual{
		Sources: []string{Streams, descriptions},
		Get: func(reader kinds.Reader, key events.Key) *kinds.Record {
			stream, event, err := findStreamImage(reader, key)
			if err != nil {
				return nil
			}

			image := imageOf(reader, key.Namespace, event)
			meta := partOf(stream, stream.Name+"@"+event.Image, event)
			meta.Annotations = image.Annotations

			return kind.Present(typed.Object(&imagev1.ImageStreamImage{ObjectMeta: meta, Image: *image}))
		},
		Missing: func(reader kinds.Reader, key events.Key) error {
			_, _, err := findStreamImage(reader, key)

			return cmp.Or(malformed(key.Name, isStreamImageName), err)
		},
	}

	return kind
}

func findStreamImage(view kinds.View, key events.Key) (*imagev1.ImageStream, *imagev1.TagEvent, error) {
	from := corev1.ObjectReference{Kind: StreamImage, Name: key.Name}
	streamKey, _ := StreamOf(key.Namespace, from)
	stream := readStream(view, streamKey)
	event, err := lookUp(stream, from)

	return stream, event, err
}
