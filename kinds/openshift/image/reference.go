package image

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// The kinds that a reference to an image may state.
const (
	// StreamTag names stream:tag, which moves.
	StreamTag = "ImageStreamTag"
	// StreamImage names stream@id, where the id may be cut short.
	StreamImage = "ImageStreamImage"
	// DockerImage names a pull spec.
	DockerImage = "DockerImage"
)

// StreamOf returns the stream that a reference made in a namespace names, and false if it names none.
func StreamOf(namespace string, from corev1.ObjectReference) (events.Key, bool) {
	stream, _ := split(from)

	return events.Key{Resource: Streams, Namespace: cmp.Or(from.Namespace, namespace), Name: stream}, stream != ""
}

// split returns the stream that a reference names, and the tag or the id within it.
func split(from corev1.ObjectReference) (stream, within string) {
	switch from.Kind {
	case StreamTag:
		stream, within, _ = strings.Cut(from.Name, ":")

		return stream, cmp.Or(within, imagev1.DefaultImageTag)
	case StreamImage:
		stream, within, _ = strings.Cut(from.Name, "@")
	}

	return stream, within
}

// Resolve returns the pull spec that a reference made in a namespace stands for now, or NotFound. It does not ask
// who is looking: see [AuthorizeUse].
func Resolve(view kinds.View, namespace string, from corev1.ObjectReference) (pullSpec string, err error) {
	if from.Kind == DockerImage {
		return from.Name, nil
	}

	key, _ := StreamOf(namespace, from)
	stream := readStream(view, key)

	event, err := lookUp(stream, from)
	if err != nil {
		return "", err
	}

	if _, tag := split(from); from.Kind == StreamTag {
		return pullSpecOf(stream, tag, event), nil
	}

	return event.DockerImageReference, nil
}

// lookUp returns the entry of a stream's history that a reference names. The stream may be nil.
func lookUp(stream *imagev1.ImageStream, from corev1.ObjectReference) (*imagev1.TagEvent, error) {
	var matches []*imagev1.TagEvent

	if _, within := split(from); stream != nil && from.Kind == StreamImage {
		matches = withID(stream, within)
	} else if stream != nil && head(stream, within) != nil {
		return head(stream, within), nil
	}

	resource := imagev1.Resource(strings.ToLower(from.Kind) + "s")

	switch len(matches) {
	case 0:
		return nil, apierrors.NewNotFound(resource, from.Name)
	case 1:
		return matches[0], nil
	default:
		return nil, apierrors.NewConflict(resource, from.Name, fmt.Errorf("%d images have an id that starts so", len(matches)))
	}
}

// pullSpecOf applies a tag's reference policy: Local has the image pulled through the stream's own repository.
func pullSpecOf(stream *imagev1.ImageStream, tag string, event *imagev1.TagEvent) string {
	if wanted := specTag(stream, tag); wanted != nil && wanted.ReferencePolicy.Type == imagev1.LocalTagReferencePolicy &&
		event.Image != "" && stream.Status.DockerImageRepository != "" {
		return stream.Status.DockerImageRepository + "@" + event.Image
	}

	return event.DockerImageReference
}

// readStream returns a stream that must not be changed, or nil.
func readStream(view kinds.View, key events.Key) *imagev1.ImageStream {
	if record := view.Get(key); record != nil {
		return kinds.Parsed[imagev1.ImageStream](record)
	}

	return nil
}

// Repository returns where images are pushed to for a stream. It is empty if the stream is missing, or names no
// repository while no internal registry is configured.
func Repository(view kinds.View, stream events.Key) string {
	record := view.Get(stream)
	if record == nil {
		return ""
	}

	repository, _ := repositories(view, stream, record.Get("spec.dockerImageRepository").Str)

	return repository
}

// repositories returns a stream's repository, and its name outside the installation if it has one.
func repositories(view kinds.View, stream events.Key, own string) (repository, public string) {
	if own != "" {
		return own, ""
	}

	in := func(registry string) string {
		if registry == "" {
			return ""
		}

		return registry + "/" + stream.Namespace + "/" + stream.Name
	}
	internal, external := config.Registry(view)

	return in(internal), in(external)
}

// ValidateReference checks the form of a reference, unless it is nil. With no kinds given, all three are allowed.
func ValidateReference(path *field.Path, from *corev1.ObjectReference, allowedKinds ...string) field.ErrorList {
	if len(allowedKinds) == 0 {
		allowedKinds = []string{DockerImage, StreamImage, StreamTag}
	}

	switch {
	case from == nil:
		return nil
	case !slices.Contains(allowedKinds, from.Kind):
		return append(typed.Required(path.Child("kind"), from.Kind),
			typed.OneOf(path.Child("kind"), from.Kind, allowedKinds...)...)
	case from.Kind == DockerImage:
		return append(typed.Required(path.Child("name"), from.Name, isPullSpec), typed.If(from.Namespace != "",
			field.Invalid(path.Child("namespace"), from.Namespace, "must be empty for a DockerImage"))...)
	}

	isName := isTagName
	if from.Kind == StreamImage {
		isName = isStreamImageName
	}

	return append(typed.Required(path.Child("name"), from.Name, isName),
		typed.Optional(path.Child("namespace"), from.Namespace, content.IsDNS1123Label)...)
}

// AuthorizeUse returns Forbidden if a reference made in a namespace names a stream of another, which the reader may
// neither get nor pull from. The answer does not depend on whether that stream exists.
func AuthorizeUse(reader kinds.Reader, namespace string, from corev1.ObjectReference) error {
	stream, named := StreamOf(namespace, from)
	if !named || stream.Namespace == namespace {
		return nil
	}

	get := kinds.Access{
		Verb: "get", Group: imagev1.GroupName, Resource: "imagestreams", Namespace: stream.Namespace, Name: stream.Name,
	}
	pull := get
	pull.Subresource = "layers"

	if rbac.Allows(reader, pull) {
		return nil
	}

	return rbac.Authorize(reader, get)
}
