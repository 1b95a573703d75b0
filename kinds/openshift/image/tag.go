package image

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// tag is all that a stream says under one name. ImageStreamTag and ImageTag are two forms of it.
type tag struct {
	stream *imagev1.ImageStream
	name   string
	// Any of these may be nil, but not both spec and history.
	spec    *imagev1.TagReference
	history *imagev1.NamedTagEventList
	head    *imagev1.TagEvent
}

// findTag returns the tag that a key names as stream:tag, or nil.
func findTag(view kinds.View, key events.Key) *tag {
	streamKey, name := splitTagName(key.Namespace, key.Name)

	stream := readStream(view, streamKey)
	if stream == nil || specTag(stream, name) == nil && statusTag(stream, name) == nil {
		return nil
	}

	return &tag{stream, name, specTag(stream, name), statusTag(stream, name), head(stream, name)}
}

func splitTagName(namespace, name string) (stream events.Key, tag string) {
	streamName, tag, _ := strings.Cut(name, ":")

	return events.Key{Resource: Streams, Namespace: namespace, Name: streamName}, tag
}

func (t *tag) hasImage() bool { return t.head != nil && t.head.Image != "" }

func (t *tag) metadata() metav1.ObjectMeta { return partOf(t.stream, t.stream.Name+":"+t.name, t.head) }

// partOf returns the metadata of a view of part of a stream, which is as old as the entry that it shows.
func partOf(stream *imagev1.ImageStream, name string, event *imagev1.TagEvent) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{
		Namespace: stream.Namespace, Name: name, UID: stream.UID, ResourceVersion: stream.ResourceVersion,
		Labels: stream.Labels, CreationTimestamp: stream.CreationTimestamp,
	}

	if event != nil {
		meta.CreationTimestamp = event.Created
	}

	return meta
}

// tagView declares a kind that shows tags. It has no watch, as in OpenShift: every tag changes with its stream.
func tagView(name, shortName string, schema kinds.Schema, show func(kinds.View, *tag) *kinds.Object) *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: imagev1.GroupVersion.WithKind(name),
		Plural:           strings.ToLower(name) + "s",
		ShortNames:       []string{shortName},
		Namespaced:       true,
		Schema:           schema,
		OnlyVerbs:        []string{"create", "delete", "get", "list", "patch", "update"},
		CreatesOnReplace: true,
	}

	kind.Virtual = &kinds.Virtual{
		Sources: []string{Streams, descriptions},
		Get: func(reader kinds.Reader, key events.Key) *kinds.Record {
			if found := findTag(reader, key); found != nil {
				return kind.Present(show(reader, found))
			}

			return nil
		},
		Missing: func(_ kinds.Reader, key events.Key) error { return malformed(key.Name, isTagName) },
		Keys:    tagKeys,
	}

	return kind
}

func malformed(name string, isName func(string) []string) error {
	if messages := isName(name); len(messages) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("the name %q is invalid: %s", name, strings.Join(messages, "; ")))
	}

	return nil
}

// tagKeys sorts a namespace at a time, since "a-b:1" comes before "a:1" though stream "a" comes before "a-b".
func tagKeys(reader kinds.Reader, namespace string) iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		var names []string

		flush := func(namespace string) bool {
			slices.Sort(names)

			for _, name := range slices.Compact(names) {
				if !yield(events.Key{Namespace: namespace, Name: name}) {
					return false
				}
			}

			names = names[:0]

			return true
		}

		current := namespace

		for stream := range reader.Scan(kinds.Query{Scope: events.Scope{Resource: Streams, Namespace: namespace}}) {
			if stream.Key.Namespace != current && !flush(current) {
				return
			}

			current = stream.Key.Namespace

			for _, name := range append(stream.Get("spec.tags.#.name").Array(), stream.Get("status.tags.#.tag").Array()...) {
				names = append(names, stream.Key.Name+":"+name.Str)
			}
		}

		flush(current)
	}
}

// admitTag names the spec of a tag after the object that holds it at path, and checks it. The stream would check it
// too, but name its own fields.
func admitTag(ctx kinds.Context, path *field.Path, meta *metav1.ObjectMeta, spec *imagev1.TagReference) field.ErrorList {
	if problems := typed.Required(field.NewPath("metadata", "name"), meta.Name, isTagName); len(problems) > 0 {
		return problems
	}

	key, name := splitTagName(meta.Namespace, meta.Name)

	stream := readStream(ctx, key)
	if stream == nil {
		stream = emptyStream(key)
	} else if len(meta.Labels) > 0 && !maps.Equal(meta.Labels, stream.Labels) {
		ctx.Warn("the labels are ignored: a tag shows those of its image stream")
	}

	if spec == nil {
		return nil
	}

	typed.Fill(&spec.Name, name)

	if spec.Name != name {
		return field.ErrorList{field.Invalid(path.Child("name"), spec.Name, "must be the tag that metadata.name ends in")}
	}

	// Whoever states a tag afresh means it to point there, even if a push has moved it since it last said so.
	typed.Fill(&spec.Generation, new(int64(0)))

	problems := validateTag(path, stream, spec)
	if len(problems) == 0 && spec.From != nil && isMoved(spec, specTag(stream, name)) {
		if _, problem := sourceOf(ctx, stream, qualified(stream, *spec.From), path.Child("from")); problem != nil {
			return field.ErrorList{problem}
		}
	}

	return problems
}

// putTag sets the spec of a tag, or removes it if that is nil. A missing stream is created, with the object's labels.
func putTag(tx kinds.Transaction, meta *metav1.ObjectMeta, spec *imagev1.TagReference, localLookup bool) error {
	key, name := splitTagName(meta.Namespace, meta.Name)

	return typed.Put(tx, key, Tagged, func(stream *imagev1.ImageStream) {
		if stream.UID == "" {
			stream.Labels = meta.Labels
		}

		switch present := specTag(stream, name); {
		case spec == nil:
			dropSpec(stream, name)
		case present == nil:
			stream.Spec.Tags = append(stream.Spec.Tags, *spec)
		default:
			*present = *spec
		}

		// The lookup policy is the whole stream's. A client that leaves it out must not turn it off.
		stream.Spec.LookupPolicy.Local = stream.Spec.LookupPolicy.Local || localLookup
	})
}

func dropSpec(stream *imagev1.ImageStream, name string) {
	stream.Spec.Tags = slices.DeleteFunc(stream.Spec.Tags, func(tag imagev1.TagReference) bool { return tag.Name == name })
}

// deleteTag removes a tag from the spec, and its history too.
func deleteTag(tx kinds.Transaction, old *kinds.Object) error {
	key, name := splitTagName(old.Namespace, old.Name)

	return typed.Put(tx, key, Untagged, func(stream *imagev1.ImageStream) {
		dropSpec(stream, name)
		stream.Status.Tags = slices.DeleteFunc(stream.Status.Tags,
			func(history imagev1.NamedTagEventList) bool { return history.Tag == name })
	})
}
