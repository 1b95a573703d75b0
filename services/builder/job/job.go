// Package job runs one Build on a Docker-compatible engine. It knows nothing of decklog's API.
//
// All projects share the engine, and every step of a build is a user's. So the builder itself fetches each image, with
// the build's own keys, and pushes the result: see [engine] and [dockerfile]. Files stay in a [bundle].
package job

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/builder/job/engine"
	"github.com/decklog/decklog/services/builder/registry"
)

// Config is what builds run on, and what they may do there.
type Config struct {
	// Engine only runs containers. It contacts no registry, and is given no credential.
	Engine     *client.Client
	Fetcher    *source.Fetcher
	Registries *registry.Client
	// WorkDir is a folder for nothing else. Builders on one machine may share it.
	WorkDir string

	AllowCustom       bool
	AllowDockerSocket bool
	// DockerSocket is the path of the engine's socket on the engine's machine. The default is /var/run/docker.sock.
	DockerSocket string
	// Network is the engine's network that builds join. The default keeps them apart, and "none" cuts them off.
	Network string
	// Limits that are zero are those of [DefaultLimits].
	Limits Limits
}

// Limits are what one build may cost. Sizes are in bytes.
type Limits struct {
	MilliCPU  int64 // what a build gets unless it asks for less
	Memory    int64 // likewise
	Processes int64 // in one container
	Source    int64 // all its inputs, unpacked
	Image     int64 // each image that it reads or makes, unpacked
	Log       int64
	Time      time.Duration
}

// DefaultLimits suit a machine of a few cores.
var DefaultLimits = Limits{
	MilliCPU: 2000, Memory: 4 << 30, Processes: 4096, Source: 2 << 30, Image: 16 << 30, Log: 32 << 20, Time: 6 * time.Hour,
}

// Input is a Build, and all that it may use.
type Input struct {
	// Build has pull specs for its input images, and status.outputDockerImageReference if it has an output.
	Build *buildv1.Build
	// Secrets and ConfigMaps are those that it names, by name.
	Secrets    map[string]*corev1.Secret
	ConfigMaps map[string]*corev1.ConfigMap
	// Binary is the upload of a binary build.
	Binary io.Reader
	// Keys are tried after those of the pull and push secrets that the Build names.
	Keys registry.Keychain
	// Fence keeps the build out of other projects' repositories in the installation's own registry. It must be open for
	// the project's streams and the output, and for the inputs that the server has allowed.
	Fence registry.Fence
	Log   io.Writer
	// Fetched, if it is set, is called once the commit is known.
	Fetched func(*buildv1.SourceRevision)
}

// Result is what a build has made.
type Result struct {
	// Image is what was pushed, or nil if the Build has no output.
	Image *imagev1.Image
}

// Error is why a build has failed, fit for its status.
type Error struct {
	Reason  buildv1.StatusReason
	Message string
}

func (e *Error) Error() string { return e.Message }

// failed gives an error a reason, unless it has one.
func failed(reason buildv1.StatusReason, doing string, err error) error {
	if err == nil {
		return nil
	}

	if inner, found := errors.AsType[*Error](err); found {
		return inner
	}

	if exit, found := errors.AsType[*engine.ExitError](err); found && exit.OutOfMemory {
		reason = buildv1.StatusReasonOutOfMemoryKilled
	}

	return &Error{reason, fmt.Sprintf("%s: %v", doing, err)}
}
