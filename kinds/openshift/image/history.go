package image

import (
	"slices"
	"strings"

	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
)

// A stream is one object, so its history has to end somewhere. What falls off is still in the log.
const (
	maxTags = 1000
	// maxTagHistory entries are kept of each tag, or its share of maxStreamHistory if that is less.
	maxTagHistory    = 50
	maxStreamHistory = 4000
)

func specTag(stream *imagev1.ImageStream, tag string) *imagev1.TagReference {
	for i := range stream.Spec.Tags {
		if stream.Spec.Tags[i].Name == tag {
			return &stream.Spec.Tags[i]
		}
	}

	return nil
}

func statusTag(stream *imagev1.ImageStream, tag string) *imagev1.NamedTagEventList {
	for i := range stream.Status.Tags {
		if stream.Status.Tags[i].Tag == tag {
			return &stream.Status.Tags[i]
		}
	}

	return nil
}

// head returns what a tag points at, or nil.
func head(stream *imagev1.ImageStream, tag string) *imagev1.TagEvent {
	if history := statusTag(stream, tag); history != nil && len(history.Items) > 0 {
		return &history.Items[0]
	}

	return nil
}

// withID returns an entry for each image whose id starts with prefix, with or without the digest's algorithm. A
// whole id matches itself alone.
func withID(stream *imagev1.ImageStream, prefix string) (matches []*imagev1.TagEvent) {
	seen := map[string]bool{"": true}

	for _, history := range stream.Status.Tags {
		for i := range history.Items {
			id := history.Items[i].Image
			_, hex, _ := strings.Cut(id, ":")

			switch {
			case seen[id] || prefix == "":
			case id == prefix:
				return []*imagev1.TagEvent{&history.Items[i]}
			case strings.HasPrefix(id, prefix) || strings.HasPrefix(hex, prefix):
				seen[id], matches = true, append(matches, &history.Items[i])
			}
		}
	}

	return matches
}

// imagesIn returns the ids in a stream's history, sorted.
func imagesIn(stream *imagev1.ImageStream) (ids []string) {
	for _, history := range stream.Status.Tags {
		for _, event := range history.Items {
			if event.Image != "" {
				ids = append(ids, event.Image)
			}
		}
	}

	slices.Sort(ids)

	return slices.Compact(ids)
}

// point makes an event the head of a tag, and of every tag that tracks that one, however indirectly.
func point(stream *imagev1.ImageStream, tag string, event imagev1.TagEvent, trackers map[string][]string) {
	// A ring of trackers ends where a tag has the event already.
	if add(stream, tag, event) {
		for _, tracker := range trackers[tag] {
			point(stream, tracker, event, trackers)
		}
	}
}

// add puts an event on top of a tag's history, and reports whether the tag now points elsewhere. An event that shares
// the head's pull spec or its image takes the head's place.
func add(stream *imagev1.ImageStream, tag string, event imagev1.TagEvent) bool {
	history := statusTag(stream, tag)
	if history == nil {
		stream.Status.Tags = append(stream.Status.Tags, imagev1.NamedTagEventList{Tag: tag, Items: []imagev1.TagEvent{event}})

		return true
	}

	history.Conditions = nil

	if len(history.Items) > 0 {
		top := &history.Items[0]
		sameImage, samePullSpec := top.Image == event.Image, top.DockerImageReference == event.DockerImageReference

		if samePullSpec || sameImage && event.Image != "" {
			top.DockerImageReference, top.Image = event.DockerImageReference, event.Image
			top.Generation = max(top.Generation, event.Generation)

			return !sameImage || !samePullSpec
		}
	}

	history.Items = slices.Insert(history.Items, 0, event)

	return true
}

// trackersOf lists, by tag, the tags that follow it. Only a tag of the same stream can be followed.
func trackersOf(stream *imagev1.ImageStream) map[string][]string {
	trackers := map[string][]string{}

	for _, tag := range stream.Spec.Tags {
		if followed := tracked(stream, &tag); followed != "" {
			trackers[followed] = append(trackers[followed], tag.Name)
		}
	}

	return trackers
}

// tracked returns the tag that one follows, if it follows any.
func tracked(stream *imagev1.ImageStream, tag *imagev1.TagReference) string {
	if tag.From == nil || tag.From.Kind != StreamTag {
		return ""
	}

	from := qualified(stream, *tag.From)
	if source, _ := StreamOf(stream.Namespace, from); source != keyOf(stream) {
		return ""
	}

	_, followed := split(from)

	return followed
}

// qualified spells out the stream, which the source of a tag may leave out if it is the tag's own.
func qualified(stream *imagev1.ImageStream, from corev1.ObjectReference) corev1.ObjectReference {
	separator, inStream := map[string]string{StreamTag: ":", StreamImage: "@"}[from.Kind]
	if inStream && from.Name != "" && !strings.Contains(from.Name, separator) {
		from.Name = stream.Name + separator + from.Name
	}

	return from
}

// trim puts the history in order of tag, and within its bounds.
func trim(status *imagev1.ImageStreamStatus) {
	slices.SortStableFunc(status.Tags, func(a, b imagev1.NamedTagEventList) int { return strings.Compare(a.Tag, b.Tag) })

	for i := range status.Tags {
		items := &status.Tags[i].Items
		*items = (*items)[:min(len(*items), maxTagHistory, maxStreamHistory/len(status.Tags))]
	}
}
