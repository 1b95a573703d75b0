package image

import (
	"fmt"
	"slices"
	"time"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
)

// Occasion is a reason to import in the background.
type Occasion int

const (
	// Wanted is that of a source which has not been tried since it was stated.
	Wanted Occasion = iota
	// Failed is that of one whose last try went wrong.
	Failed
	// Scheduled is that of a tag which has been imported, and is to follow its source.
	Scheduled
	// imported is no occasion.
	imported
)

// tagsPerErrand is small, so that a registry which hangs takes few tags of others with it when the time is up.
const tagsPerErrand = 12

func generationOf(tag *imagev1.TagReference) int64 { return ptr.Deref(tag.Generation, 0) }

func isFromRegistry(tag *imagev1.TagReference) bool {
	return tag.From != nil && tag.From.Kind == DockerImage
}

func isImportable(tag *imagev1.TagReference) bool { return isFromRegistry(tag) && !tag.Reference }

// asksDifferently reports whether one source may come to another result under two policies.
func asksDifferently(a, b imagev1.TagImportPolicy) bool {
	return a.Insecure != b.Insecure || a.ImportMode != b.ImportMode
}

// hasFailed reports whether an import has gone wrong in a generation or later.
func hasFailed(history *imagev1.NamedTagEventList, generation int64) bool {
	return history != nil && slices.ContainsFunc(history.Conditions, func(condition imagev1.TagEventCondition) bool {
		return condition.Type == imagev1.ImportSuccess && condition.Generation >= generation
	})
}

// isTried reports whether a tag has got an image or a failure since its source was stated. A push counts.
func isTried(stream *imagev1.ImageStream, tag *imagev1.TagReference) bool {
	top := head(stream, tag.Name)

	return top != nil && top.Image != "" && top.Generation >= generationOf(tag) ||
		hasFailed(statusTag(stream, tag.Name), generationOf(tag))
}

func tagProgress(stream *imagev1.ImageStream, tag *imagev1.TagReference) Occasion {
	switch {
	case !isImportable(tag):
		return imported
	case !isTried(stream, tag):
		return Wanted
	case hasFailed(statusTag(stream, tag.Name), generationOf(tag)):
		return Failed
	case tag.ImportPolicy.Scheduled:
		return Scheduled
	default:
		return imported
	}
}

// repositoryProgress reads the annotation that holds the time of the import, or else why it failed.
func repositoryProgress(stream *imagev1.ImageStream) Occasion {
	note := stream.Annotations[imagev1.DockerImageRepositoryCheckAnnotation]
	_, err := time.Parse(time.RFC3339, note)

	switch {
	case stream.Spec.DockerImageRepository == "" || err == nil:
		return imported
	case note == "":
		return Wanted
	default:
		return Failed
	}
}

// Occasions returns those on which a stream has something to import.
func Occasions(record *kinds.Record) []Occasion {
	stream := kinds.Parsed[imagev1.ImageStream](record)
	occasions := make([]Occasion, 0, 1+len(stream.Spec.Tags))
	occasions = append(occasions, repositoryProgress(stream))

	for i := range stream.Spec.Tags {
		occasions = append(occasions, tagProgress(stream, &stream.Spec.Tags[i]))
	}

	slices.Sort(occasions)

	return slices.DeleteFunc(slices.Compact(occasions), func(occasion Occasion) bool { return occasion == imported })
}

// Due returns the imports that an occasion calls for.
func Due(record *kinds.Record, occasion Occasion) (errands []*Errand) {
	stream := kinds.Parsed[imagev1.ImageStream](record)

	var wanted []imagev1.ImageImportSpec

	for _, tag := range stream.Spec.Tags {
		if tagProgress(stream, &tag) == occasion {
			wanted = append(wanted, imagev1.ImageImportSpec{
				From: corev1.ObjectReference{Kind: DockerImage, Name: tag.From.Name}, To: &corev1.LocalObjectReference{Name: tag.Name},
				ImportPolicy: tag.ImportPolicy, ReferencePolicy: tag.ReferencePolicy,
			})
		}
	}

	for images := range slices.Chunk(wanted, tagsPerErrand) {
		errand := backgroundErrand(stream, imagev1.ImageStreamImportSpec{Images: images})
		for _, image := range images {
			errand.Basis[image.To.Name] = standing(stream, image.To.Name)
		}

		errands = append(errands, errand)
	}

	if repositoryProgress(stream) == occasion {
		errands = append(errands, repositoryErrand(stream))
	}

	return errands
}

func backgroundErrand(stream *imagev1.ImageStream, spec imagev1.ImageStreamImportSpec) *Errand {
	spec.Import = true

	return &Errand{Background: true, Basis: map[string]string{}, Import: imagev1.ImageStreamImport{
		ObjectMeta: metav1.ObjectMeta{Namespace: stream.Namespace, Name: stream.Name, UID: stream.UID}, Spec: spec,
	}}
}

// repositoryErrand gives a source to the tags that have none. One that has been pushed to keeps its image: the repository
// is where the stream's builds push, too.
func repositoryErrand(stream *imagev1.ImageStream) *Errand {
	wanted := &imagev1.RepositoryImportSpec{
		From: corev1.ObjectReference{Kind: DockerImage, Name: stream.Spec.DockerImageRepository},
	}
	defaultPolicies(&wanted.ImportPolicy, &wanted.ReferencePolicy)

	return backgroundErrand(stream, imagev1.ImageStreamImportSpec{Repository: wanted})
}

// standing changes whenever a tag's spec does, or where it points. It is empty if the tag has neither source nor image.
func standing(stream *imagev1.ImageStream, name string) (text string) {
	if tag := specTag(stream, name); tag != nil && tag.From != nil {
		text = fmt.Sprint(generationOf(tag), tag.ImportPolicy, tag.ReferencePolicy)
	}

	if top := head(stream, name); top != nil {
		text += top.DockerImageReference
	}

	return text
}
