package kinds

import (
	"maps"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
)

// Endpoint describes a subresource that takes or gives something other than objects, for discovery and OpenAPI. The
// engine knows nothing of it: it has a handler of its own in the gateway.
type Endpoint struct {
	// Verbs are get, create or both.
	Verbs []string
	// Kind is what discovery says that it serves. It defaults to the object's own kind.
	Kind string
	// Path lists the segments that follow the subresource's name, and Query the other parameters.
	Path, Query []Parameter
	// Takes is the media type of what is posted, which is answered with JSON. Gives is that of what is read.
	Takes, Gives string
	// Creates means that a post is answered with 201.
	Creates bool
}

// Parameter is a part of an endpoint's address. Its type is OpenAPI's name for one.
type Parameter struct{ Name, Type, Description string }

// The media types of endpoints.
const (
	PlainText = "text/plain"
	AnyBytes  = "application/octet-stream"
)

// The subresources that follow from [Kind.Artifacts] and [Kind.Log].
const (
	ArtifactsSubresource = "artifacts"
	LogSubresource       = "log"
)

// Artifact declares bytes that are kept for an object, outside the log, for as long as it exists.
type Artifact struct {
	MaxBytes int64
	// ReadOnly artifacts come with their object, and cannot be appended to.
	ReadOnly bool
	// InParts admits further artifacts, each of that size, whose names go on after a [PartSeparator].
	InParts bool
}

// PartSeparator comes between the name of an artifact and that of one of its parts.
const PartSeparator = "."

// Artifact returns the declaration that covers a name, if one does.
func (k *Kind) Artifact(name string) (Artifact, bool) {
	whole, part, isPart := strings.Cut(name, PartSeparator)
	declared, ok := k.Artifacts[whole]

	return declared, ok && (!isPart || declared.InParts && len(content.IsDNS1123Subdomain(part)) == 0)
}

// LogArtifact names the artifact that a [Log] shows.
const LogArtifact = "log"

// MaxLogBytes is how large a log may grow.
const MaxLogBytes = 64 << 20

// Log declares the subresource that `oc logs` reads.
type Log struct {
	// Kind is what discovery calls it.
	Kind string
	// Find returns the object whose [LogArtifact] is meant: the record itself, or another in its namespace. If the
	// work has yet to begin, the error is a [NotStartedError].
	Find func(reader Reader, record *Record, choice LogChoice) (*Record, error)
	// Ended reports whether the work of an object that Find returned is over.
	Ended func(owner *Record) bool
	// Absent says why work that is over has no log.
	Absent string
	// Parts, if set, returns what the log of such an object is made of, or nothing if that is its [LogArtifact]. While
	// the work goes on, parts are only added.
	Parts func(owner *Record) []LogPart
}

// LogPart is a stretch of a log: an artifact, or else a line that the owner itself holds.
type LogPart struct {
	Artifact string
	Line     string
	Time     time.Time
}

// LogChoice picks one of the logs that an object leads to. The zero value picks the latest.
type LogChoice struct {
	Version  *int64
	Previous bool
	// Partial asks for the log of work that was broken off, too.
	Partial bool
}

// NotStartedError says what a log is waiting for.
type NotStartedError string

func (e NotStartedError) Error() string { return string(e) }

var artifactsEndpoint = Endpoint{
	Verbs: []string{"create", "get"}, Takes: AnyBytes, Gives: AnyBytes,
	Path: []Parameter{{"artifact", "string", "The artifact's name."}},
	Query: []Parameter{
		{"uid", "string", "The object's uid. An upload must give it."},
		{"offset", "integer", "Where in the artifact the body begins. An upload must give it."},
	},
}

var logParameters = []Parameter{
	{"follow", "boolean", "Go on sending until the work ends."},
	{"nowait", "boolean", "Answer 204 rather than wait for the work to begin."},
	{"previous", "boolean", "Show the log of the version before."},
	{"partial", "boolean", "Show what was uploaded even if the work was broken off."},
	{"version", "integer", "Show the log of this version."},
	{"tailLines", "integer", "Begin this many lines before the end."},
	{"limitBytes", "integer", "Stop after this many bytes."},
	{"timestamps", "boolean", "Begin each line with the time at which it was uploaded."},
	{"sinceSeconds", "integer", "Leave out lines that were uploaded longer ago than this."},
	{"sinceTime", "string", "Leave out lines that were uploaded before this time."},
}

// AllEndpoints returns the kind's own endpoints, and those that its artifacts and its log give it.
func (k *Kind) AllEndpoints() map[string]*Endpoint {
	all := map[string]*Endpoint{}
	maps.Copy(all, k.Endpoints)

	if k.Artifacts != nil {
		all[ArtifactsSubresource] = &artifactsEndpoint
	}

	if k.Log != nil {
		all[LogSubresource] = &Endpoint{Verbs: []string{"get"}, Kind: k.Log.Kind, Query: logParameters, Gives: PlainText}
	}

	return all
}

// HasArtifacts reports whether anything can be uploaded for the objects of a resource.
func (r *Registry) HasArtifacts(resource string) bool {
	versions := r.byResource[resource]

	return versions != nil && versions[0].Artifacts != nil
}
