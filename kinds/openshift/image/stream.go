package image

import (
	"fmt"
	"slices"

	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/typed"
)

// maxRepositoryPath is what registries allow of namespace/name.
const maxRepositoryPath = 255

var specTagsPath, statusTagsPath = field.NewPath("spec", "tags"), field.NewPath("status", "tags")

func streamKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind("ImageStream"),
		Plural:           "imagestreams",
		ShortNames:       []string{"is"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[imagev1.ImageStream]{Default: defaultStream, Prepare: admitStream}),
		ValidateName:     validateStreamName,
		Generational: func(object, old *kinds.Object) bool {
			return !document.Equal(object.Content["spec"], old.Content["spec"])
		},
		HasStatus:      true,
		RestoredStatus: kinds.StatusThen,
		StatusMetadata: kinds.Bookkeeping,
		Accompany:      describeNewImages,
		Columns:        streamColumns(),
		Reconciler: &kinds.Reconciler{
			Actor: "system:image-stream-controller", Step: followRegistry,
			Wakes: map[string]func(kinds.View, *kinds.Record) []events.Key{config.Images: everyStream},
		},
		Fields: kinds.OwnPaths("spec.dockerImageRepository", "status.dockerImageRepository"),
	}
}

func everyStream(view kinds.View, _ *kinds.Record) []events.Key {
	return slices.Collect(kinds.KeysOf(view.Scan(kinds.Query{Scope: events.Scope{Resource: Streams}})))
}

// followRegistry has a stream admitted again if the registry has changed under it.
func followRegistry(tx kinds.Transaction, stream *kinds.Record) error {
	repository, public := repositories(tx, stream.Key, stream.Get("spec.dockerImageRepository").Str)
	if repository == stream.Get("status.dockerImageRepository").Str &&
		public == stream.Get("status.publicDockerImageRepository").Str {
		return nil
	}

	return typed.Put(tx, stream.Key, RepositoryChanged, func(*imagev1.ImageStream) {})
}

func keyOf(stream *imagev1.ImageStream) events.Key {
	return events.Key{Resource: Streams, Namespace: stream.Namespace, Name: stream.Name}
}

func emptyStream(key events.Key) *imagev1.ImageStream {
	return &imagev1.ImageStream{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
}

func defaultStream(stream *imagev1.ImageStream) {
	for i := range stream.Spec.Tags {
		defaultTag(&stream.Spec.Tags[i])
	}
}

func defaultTag(tag *imagev1.TagReference) {
	if tag != nil {
		defaultPolicies(&tag.ImportPolicy, &tag.ReferencePolicy)
	}
}

func defaultPolicies(importPolicy *imagev1.TagImportPolicy, referencePolicy *imagev1.TagReferencePolicy) {
	typed.Fill(&referencePolicy.Type, imagev1.SourceTagReferencePolicy)
	typed.Fill(&importPolicy.ImportMode, imagev1.ImportModeLegacy)
}

// admitStream validates first, since only well-formed tags can be followed to their sources.
func admitStream(ctx kinds.Context, stream, old *imagev1.ImageStream) field.ErrorList {
	if problems := validateStream(stream); len(problems) > 0 {
		return problems
	}

	status := &stream.Status
	status.DockerImageRepository, status.PublicDockerImageRepository = repositories(
		ctx, keyOf(stream), stream.Spec.DockerImageRepository)

	if old != nil && old.Spec.DockerImageRepository != stream.Spec.DockerImageRepository {
		delete(stream.Annotations, imagev1.DockerImageRepositoryCheckAnnotation)
	}

	problems := retag(ctx, stream, old)
	trim(status)

	return append(problems, checkTagCount(statusTagsPath, len(status.Tags))...)
}

func checkTagCount(path *field.Path, count int) field.ErrorList {
	return typed.If(count > maxTags, field.TooMany(path, count, maxTags))
}

func validateStream(stream *imagev1.ImageStream) field.ErrorList {
	if tooMany := append(checkTagCount(specTagsPath, len(stream.Spec.Tags)),
		checkTagCount(statusTagsPath, len(stream.Status.Tags))...); len(tooMany) > 0 {
		return tooMany
	}

	wanted, recorded := typed.Seen[string]{}, typed.Seen[string]{}

	return slices.Concat(
		typed.If(len(stream.Namespace+"/"+stream.Name) > maxRepositoryPath, field.Invalid(field.NewPath("metadata", "name"),
			stream.Name, fmt.Sprintf("namespace/name must be at most %d characters", maxRepositoryPath))),
		typed.Optional(field.NewPath("spec", "dockerImageRepository"), stream.Spec.DockerImageRepository, isRepository),
		typed.Each(specTagsPath, stream.Spec.Tags, func(path *field.Path, tag *imagev1.TagReference) field.ErrorList {
			return append(validateTag(path, stream, tag), wanted.Unique(path.Child("name"), tag.Name)...)
		}),
		typed.Each(statusTagsPath, stream.Status.Tags, func(path *field.Path, tag *imagev1.NamedTagEventList) field.ErrorList {
			return slices.Concat(
				typed.Required(path.Child("tag"), tag.Tag, isTag),
				recorded.Unique(path.Child("tag"), tag.Tag),
				typed.Each(path.Child("items"), tag.Items, validateEvent),
			)
		}),
	)
}

func validateTag(path *field.Path, stream *imagev1.ImageStream, tag *imagev1.TagReference) field.ErrorList {
	problems := append(typed.Required(path.Child("name"), tag.Name, isTag),
		validatePolicies(path, tag.ImportPolicy, tag.ReferencePolicy)...)

	if tag.From == nil {
		return problems
	}

	from := qualified(stream, *tag.From)
	if from.Kind == DockerImage {
		from.Namespace = "" // oc sends one
	}

	return slices.Concat(problems, ValidateReference(path.Child("from"), &from),
		typed.If(tag.ImportPolicy.Scheduled && from.Kind != DockerImage,
			field.Invalid(path.Child("importPolicy", "scheduled"), true, "only a tag from a DockerImage can be scheduled")))
}

func validatePolicies(
	path *field.Path, imports imagev1.TagImportPolicy, references imagev1.TagReferencePolicy,
) field.ErrorList {
	return append(
		typed.OneOf(path.Child("referencePolicy", "type"), references.Type,
			imagev1.SourceTagReferencePolicy, imagev1.LocalTagReferencePolicy),
		typed.OneOf(path.Child("importPolicy", "importMode"), imports.ImportMode,
			imagev1.ImportModeLegacy, imagev1.ImportModePreserveOriginal)...)
}

func validateEvent(path *field.Path, event *imagev1.TagEvent) field.ErrorList {
	return append(typed.Required(path.Child("dockerImageReference"), event.DockerImageReference, isPullSpec),
		typed.Optional(path.Child("image"), event.Image, isImageName)...)
}
