// Package job runs one Build on a Docker-compatible engine. It knows nothing of decklog's API.
package job

import (
	"context"
	"io"
	"time"

	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/agent/source"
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
	// Network is the engine's network that builds join. The default is its bridge, and "none" cuts them off.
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
	// Secrets and ConfigMaps are those of [Needs] that exist, by name.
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

// Failure is why a build has failed, fit for its status.
type Failure struct {
	Reason  buildv1.StatusReason
	Message string
}

func (f *Failure) Error() string { return f.Message }

// Runner runs builds, any number at once.
type Runner struct {
	config Config
}

// New returns a Runner. It does not contact the engine.
func New(config Config) (*Runner, error) { return &Runner{config}, nil }

// Needs returns the names of the Secrets and ConfigMaps that a Build refers to.
func Needs(*buildv1.Build) (secrets, configMaps []string) { return nil, nil }

// Refuses returns why a Build cannot run here, whatever its source holds, or nil.
func (r *Runner) Refuses(*buildv1.Build) *Failure {
	return &Failure{buildv1.StatusReasonGenericBuildFailed, "this builder has no strategies"}
}

// Run builds. The error is a [*Failure], or the cause of ctx, whose end stops the work and removes its containers.
func (r *Runner) Run(_ context.Context, input Input) (Result, error) {
	return Result{}, r.Refuses(input.Build)
}

// Sweep removes what dead builders have left on the engine, and the caches that have expired. It is safe at any time.
func (r *Runner) Sweep(context.Context) error { return nil }
