package image

import (
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/config"
)

// retag adds to the history what each new or changed tag of the spec points at, and stamps those tags with the
// generation that the write gives the stream.
//
// Where builders import, a tag from a DockerImage stays where it is until one has: its bare pull spec would fire the
// triggers, for an image that may not exist, and the digest would fire them again.
func retag(ctx kinds.Context, stream, old *imagev1.ImageStream) (problems field.ErrorList) {
	if old == nil {
		old = adoptHistory(stream)
	}

	generation, trackers := old.Generation+1, trackersOf(stream)
	importing, _ := config.BackgroundImport(ctx)

	for _, i := range sourcesFirst(stream) {
		tag := &stream.Spec.Tags[i]

		before := specTag(old, tag.Name)

		moved := isMoved(tag, before)
		if !moved && (!isFromRegistry(tag) || !asksDifferently(tag.ImportPolicy, before.ImportPolicy)) {
			tag.Generation = before.Generation

			continue
		}

		tag.Generation = &generation

		if !moved || tag.From == nil || importing && isImportable(tag) || isFromRegistry(tag) && isTried(stream, tag) {
			continue
		}

		source, problem := sourceOf(ctx, stream, qualified(stream, *tag.From), specTagsPath.Index(i).Child("from"))
		if problem != nil {
			problems = append(problems, problem)
		} else if source != nil {
			point(stream, tag.Name, imagev1.TagEvent{
				Created: metav1.NewTime(ctx.Now()), Generation: generation,
				DockerImageReference: source.DockerImageReference, Image: source.Image,
			}, trackers)
		}
	}

	return problems
}

// adoptHistory returns what a new stream is to be compared with. That is nothing, unless the stream is being restored
// or imported, and so brings a history: those tags stay where they were, and all starts again at the first generation.
func adoptHistory(stream *imagev1.ImageStream) *imagev1.ImageStream {
	const first = 1

	settled, behind := &imagev1.ImageStream{}, map[string]bool{}

	for _, tag := range stream.Spec.Tags {
		top := head(stream, tag.Name)
		behind[tag.Name] = top != nil && isImportable(&tag) && top.Generation < generationOf(&tag)

		if top != nil && !behind[tag.Name] {
			tag.Generation = new(int64(first))
			settled.Spec.Tags = append(settled.Spec.Tags, tag)
		}
	}

	for _, history := range stream.Status.Tags {
		generation := int64(first)
		if behind[history.Tag] {
			generation-- // its import is still to come
		}

		for i := range history.Items {
			history.Items[i].Generation = generation
		}

		for i := range history.Conditions {
			history.Conditions[i].Generation = generation
		}
	}

	return settled
}

// sourcesFirst orders the indexes of the spec's tags so that a tracker never takes an image that the same write is
// about to replace.
func sourcesFirst(stream *imagev1.ImageStream) (order []int) {
	waiting := make(map[string]int, len(stream.Spec.Tags))
	for i, tag := range stream.Spec.Tags {
		waiting[tag.Name] = i
	}

	var visit func(name string)

	visit = func(name string) {
		if i, waits := waiting[name]; waits {
			delete(waiting, name)
			visit(tracked(stream, &stream.Spec.Tags[i]))
			order = append(order, i)
		}
	}

	for _, tag := range stream.Spec.Tags {
		visit(tag.Name)
	}

	return order
}

// isMoved reports whether a tag's source is to be looked up. A generation of zero asks for that outright.
func isMoved(tag, before *imagev1.TagReference) bool {
	return before == nil || !ptr.Equal(tag.From, before.From) || tag.Reference != before.Reference ||
		ptr.Equal(tag.Generation, new(int64(0)))
}

// sourceOf returns the entry that a tag is to take, or nil if its source is a tag that points at nothing yet.
func sourceOf(
	reader kinds.Reader, stream *imagev1.ImageStream, from corev1.ObjectReference, path *field.Path,
) (*imagev1.TagEvent, *field.Error) {
	key, inStream := StreamOf(stream.Namespace, from)
	if !inStream {
		return &imagev1.TagEvent{DockerImageReference: from.Name}, nil
	}

	if err := AuthorizeUse(reader, stream.Namespace, from); err != nil {
		return nil, field.Forbidden(path, err.Error())
	}

	source := stream
	if key != keyOf(stream) {
		source = readStream(reader, key)
	}

	if source == nil {
		return nil, field.Invalid(path.Child("name"), from.Name, "there is no image stream "+key.Namespace+"/"+key.Name)
	}

	event, err := lookUp(source, from)
	if err != nil && from.Kind == StreamImage {
		return nil, field.Invalid(path.Child("name"), from.Name, err.Error())
	}

	return event, nil
}
