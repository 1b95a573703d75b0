// Package image declares the kinds of image.openshift.io, and tells other kinds what a reference to an image means.
//
// An ImageStream holds the truth about tags: spec.tags says what each should point at, and status.tags what it has
// pointed at, newest first. Mappings and imports write that history, and the tag kinds and ImageStreamImage are views
// of it.
package image

import (
	"bytes"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// The stored resources.
const (
	Images  = "images.image.openshift.io"
	Streams = "imagestreams.image.openshift.io"
)

// The intents of changes to a stream.
const (
	Pushed            events.Type = "ImagePushed"
	Imported          events.Type = "ImageImported"
	Tagged            events.Type = "Tagged"
	Untagged          events.Type = "Untagged"
	RepositoryChanged events.Type = "RepositoryChanged"
)

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{
		imageKind(), descriptionKind(), streamKind(), mappingKind(), importKind(), streamTagKind(), tagKind(),
		streamImageKind(),
	}
}

func imageKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind("Image"),
		Plural:           "images",
		Schema: typed.New(typed.Rules[imagev1.Image]{
			Default:  defaultImage,
			Validate: func(image, _ *imagev1.Image) field.ErrorList { return validateImage(nil, image) },
		}),
		ValidateName: kinds.PathSegmentName,
		Columns:      []kinds.Column{kinds.NameColumn(), referenceColumn("dockerImageReference")},
	}
}

func defaultImage(image *imagev1.Image) {
	typed.Fill(&image.DockerImageMetadataVersion, "1.0")

	// oc cannot describe an image that has no metadata.
	if len(image.DockerImageMetadata.Raw) == 0 {
		image.DockerImageMetadata.Raw = []byte("{}")
	}
}

func validateImage(path *field.Path, image *imagev1.Image) field.ErrorList {
	metadata := image.DockerImageMetadata.Raw

	return slices.Concat(
		typed.Required(path.Child("dockerImageReference"), image.DockerImageReference, isPullSpec),
		typed.If(len(metadata) > 0 && !bytes.HasPrefix(metadata, []byte("{")),
			field.TypeInvalid(path.Child("dockerImageMetadata"), field.OmitValueType{}, "must be an object")),
		typed.Each(path.Child("dockerImageLayers"), image.DockerImageLayers,
			func(path *field.Path, layer *imagev1.ImageLayer) field.ErrorList {
				return append(typed.Required(path.Child("name"), layer.Name),
					typed.NonNegative(path.Child("size"), layer.LayerSize)...)
			}),
	)
}
