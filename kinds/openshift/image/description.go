package image

import (
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// A description is an image as one project has been told of it, and is all that its tags ever show.
//
// The Image itself is shared by all projects, under an id that anyone can claim, and no registry is asked whether a
// push is true. Were tags to show it, naming a digest would reveal what another project had pushed, or decide what
// that project sees once it does. The Image owns its descriptions, so deleting it frees them.
const descriptions = "imagedescriptions.decklog"

func descriptionKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "ImageDescription"},
		Plural:           "imagedescriptions",
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[imagev1.Image]{}),
		ValidateName:     kinds.PathSegmentName,
		Hidden:           true,
		Incidental:       true,
	}
}

func imageKey(id string) events.Key { return events.Key{Resource: Images, Name: id} }

func descriptionKey(namespace, id string) events.Key {
	return events.Key{Resource: descriptions, Namespace: namespace, Name: id}
}

// portable returns an image without the metadata that belongs to one stored object.
func portable(image imagev1.Image) *imagev1.Image {
	image.TypeMeta = metav1.TypeMeta{}
	image.ObjectMeta = metav1.ObjectMeta{Name: image.Name, Labels: image.Labels, Annotations: image.Annotations}

	return &image
}

// createImage leaves an Image of that id as it is.
func createImage(tx kinds.Transaction, image *imagev1.Image) error {
	if tx.Get(imageKey(image.Name)) != nil {
		return nil
	}

	return tx.Create(tx.Registry().Must(Images), typed.Object(portable(*image)))
}

// keepImported stores an image that has been checked against its digest, and so overrules what the project had been told.
func keepImported(tx kinds.Transaction, namespace string, image *imagev1.Image) error {
	if err := createImage(tx, image); err != nil {
		return err
	}

	// Tags show pull specs of their own, so to find the image in a second place is no news.
	described := *image
	if known := tx.Get(descriptionKey(namespace, image.Name)); known != nil {
		described.DockerImageReference = known.Get("dockerImageReference").Str
	}

	return putDescription(tx, namespace, &described, tx.Get(imageKey(image.Name)))
}

// describe tells a project of an image, unless it has been told before or the Image has been deleted.
func describe(tx kinds.Transaction, namespace string, image *imagev1.Image) error {
	key, owner := descriptionKey(namespace, image.Name), tx.Get(imageKey(image.Name))

	// What an earlier Image of that id has left behind is about to be collected, and so does not count.
	if known := tx.Get(key); owner == nil || known != nil && slices.Contains(known.Terms, kinds.OwnerTerm(owner.UID)) {
		return nil
	}

	return putDescription(tx, namespace, image, owner)
}

// describePushed is [describe], except that a push may fill in a description that says nothing. A builder reports
// only a digest, and the registry's word may come after that.
func describePushed(tx kinds.Transaction, namespace string, image *imagev1.Image) error {
	known := tx.Get(descriptionKey(namespace, image.Name))
	if known != nil && isBare(typed.Read[imagev1.Image](known)) && !isBare(image) {
		return putDescription(tx, namespace, image, tx.Get(imageKey(image.Name)))
	}

	return describe(tx, namespace, image)
}

func isBare(image *imagev1.Image) bool {
	return len(image.DockerImageMetadata.Raw) <= len("{}") && image.DockerImageManifest == "" &&
		len(image.DockerImageLayers)+len(image.DockerImageManifests) == 0
}

func putDescription(tx kinds.Transaction, namespace string, image *imagev1.Image, owner *kinds.Record) error {
	return typed.Put(tx, descriptionKey(namespace, image.Name), events.Replaced, func(description *imagev1.Image) {
		*description = *portable(*image)
		description.Namespace = namespace
		description.OwnerReferences = []metav1.OwnerReference{{
			APIVersion: imagev1.GroupVersion.String(), Kind: "Image", Name: image.Name, UID: types.UID(owner.UID),
		}}
	})
}

// describeNewImages passes on the descriptions of the images that a write has brought into a stream from outside its
// project.
func describeNewImages(tx kinds.Transaction, object, old *kinds.Object) error {
	stream, err := typed.Load[imagev1.ImageStream](object)
	if err != nil {
		return err
	}

	before := &imagev1.ImageStream{}
	if old != nil {
		before = readStream(tx, keyOf(stream))
	}

	known, origins := imagesIn(before), originsOf(tx, stream)

	for _, id := range imagesIn(stream) {
		if _, wasThere := slices.BinarySearch(known, id); wasThere {
			continue
		}

		origin, tagged := origins[id]
		if !tagged && tx.Command().Subresource == kinds.StatusSubresource &&
			rbac.Allows(tx, tx.Registry().Must(Images).Access("get", imageKey(id), "")) {
			origin = imageKey(id)
		}

		if record := tx.Get(origin); record != nil {
			if err := describe(tx, stream.Namespace, typed.Read[imagev1.Image](record)); err != nil {
				return err
			}
		}
	}

	return nil
}

// originsOf returns, by id, the descriptions that the reader may take for tags whose source is in another project.
func originsOf(reader kinds.Reader, stream *imagev1.ImageStream) map[string]events.Key {
	origins := map[string]events.Key{}

	for _, tag := range stream.Spec.Tags {
		if tag.From == nil {
			continue
		}

		from := qualified(stream, *tag.From)
		if source, named := StreamOf(stream.Namespace, from); named && source.Namespace != stream.Namespace {
			if event, _ := sourceOf(reader, stream, from, nil); event != nil {
				origins[event.Image] = descriptionKey(source.Namespace, event.Image)
			}
		}
	}

	return origins
}

// imageOf returns the image of an entry in a history, with the entry's own pull spec. Without a description that is
// all that it has.
func imageOf(view kinds.View, namespace string, event *imagev1.TagEvent) *imagev1.Image {
	image := &imagev1.Image{ObjectMeta: metav1.ObjectMeta{Name: event.Image, CreationTimestamp: event.Created}}

	if record := view.Get(descriptionKey(namespace, event.Image)); record != nil {
		description := typed.Read[imagev1.Image](record)
		image = portable(*description)
		image.CreationTimestamp = description.CreationTimestamp
	}

	image.DockerImageReference = event.DockerImageReference
	defaultImage(image)

	return image
}
