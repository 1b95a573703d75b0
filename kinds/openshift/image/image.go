// Package image declares the kinds of image.openshift.io, and tells other kinds what a reference to an image means.
//
// An ImageStream holds the truth about tags: spec.tags says what each should point at, and status.tags what it has
// pointed at, newest first. Mappings write that history, and the tag and image kinds are views of it. No registry is
// contacted.
package image

import "github.com/decklog/decklog/kinds"

// Streams is the resource of ImageStream.
const Streams = "imagestreams.image.openshift.io"

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{streamKind()}
}
