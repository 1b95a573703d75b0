package image

import (
	_ "crypto/sha256" // a digest parses only if its hash is linked in
	_ "crypto/sha512"
	"fmt"
	"regexp"
	"strings"

	"github.com/distribution/reference"

	"github.com/decklog/decklog/kinds"
)

const (
	maxPullSpec = 1024
	maxTag      = 128
)

var (
	streamPattern = regexp.MustCompile(`^[a-z0-9]+(?:[._-][a-z0-9]+)*$`)
	tagPattern    = regexp.MustCompile(`^` + reference.TagRegexp.String() + `$`)
	// Images had plain ids before they had digests.
	plainIDPattern = regexp.MustCompile(`^[\w.-]+$`)
)

// validateStreamName accepts one component of a repository's path.
func validateStreamName(name string, isPrefix bool) []string {
	if isPrefix {
		name += "x"
	}

	if !streamPattern.MatchString(name) {
		return []string{`must be lower-case letters and digits, which a single ".", "_" or "-" may separate`}
	}

	return kinds.PathSegmentName(name, false)
}

func isStreamName(name string) []string { return validateStreamName(name, false) }

func isTag(name string) []string {
	if !tagPattern.MatchString(name) {
		return []string{fmt.Sprintf(`must be at most %d letters, digits, "_", "." and "-", and not start with "." or "-"`, maxTag)}
	}

	return nil
}

func isImageName(name string) []string { return kinds.PathSegmentName(name, false) }

// isPullSpec accepts [registry/]repository[:tag][@id].
func isPullSpec(spec string) []string {
	if len(spec) > maxPullSpec {
		return []string{fmt.Sprintf("must be at most %d bytes", maxPullSpec)}
	}

	if name, id, _ := strings.Cut(spec, "@"); plainIDPattern.MatchString(id) {
		spec = name
	}

	if _, err := reference.Parse(spec); err != nil {
		return []string{"must be a pull spec such as registry.example.com/team/app:1.0: " + err.Error()}
	}

	return nil
}

// isRepository accepts a pull spec that names no one image.
func isRepository(spec string) []string {
	if lastSegment := spec[strings.LastIndex(spec, "/")+1:]; strings.ContainsAny(lastSegment, ":@") {
		return []string{"must name a repository, without a tag or an id"}
	}

	return isPullSpec(spec)
}

// isTagName accepts stream:tag.
func isTagName(name string) []string {
	stream, tag, found := strings.Cut(name, ":")
	if !found {
		return []string{"must be of the form <stream>:<tag>"}
	}

	return append(about("the stream", isStreamName(stream)), about("the tag", isTag(tag))...)
}

// isStreamImageName accepts stream@id.
func isStreamImageName(name string) []string {
	stream, id, _ := strings.Cut(name, "@")
	if id == "" {
		return []string{"must be of the form <stream>@<id>"}
	}

	return append(about("the stream", isStreamName(stream)), about("the id", isImageName(id))...)
}

func about(part string, messages []string) []string {
	for i, message := range messages {
		messages[i] = part + " " + message
	}

	return messages
}
