// Package builder runs Builds, and contacts registries for the gateways. It is an API client, and stores nothing.
//
// The log is the authority on who holds a build, and Postgres's clock on whether that builder lives. A builder claims
// what it is offered, and works for as long as its state shows the build as its own. Whatever else becomes of the build,
// such as a cancellation, a deletion or the end of the lease, takes it out of that state, and so stops the work.
package builder

import (
	"context"
	"log/slog"
	"sync"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/agent/uplink"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/builder/registry"
)

// Runner does the work of a build. [job.Runner] is one.
type Runner interface {
	Refuses(build *buildv1.Build) *job.Error
	Run(ctx context.Context, input job.Input) (job.Result, error)
	Sweep(ctx context.Context) error
}

// Config is what a builder works with.
type Config struct {
	Gateway    *rest.Config
	Registries *registry.Client
	// Runner is nil for a builder that only imports images.
	Runner Runner
	// Ping, if it is set, says why the engine could run nothing just now. No build is claimed meanwhile.
	Ping func(context.Context) error
	// Logins, if it is set, returns the builder's own. Only those for the installation's registry are used.
	Logins func() (registry.Keychain, error)
	// Concurrency is how many builds run at once.
	Concurrency int
	// Deadline is the time that a build has unless it sets completionDeadlineSeconds.
	Deadline time.Duration
	// WorkDir holds the uploads of binary builds while they run.
	WorkDir string
	// Observe, if it is set, is told nil while a gateway answers, and otherwise why none does.
	Observe func(error)
}

// The usual values of a [Config].
const (
	DefaultConcurrency = 2
	DefaultDeadline    = time.Hour
)

const sweepInterval = 10 * time.Minute

// Run builds until ctx ends, and then fails the builds that it holds.
func Run(ctx context.Context, config Config) error {
	return uplink.RunBuilder(ctx, config.Gateway, func(ctx context.Context, tenure *uplink.Link) {
		(&shift{Config: config, link: tenure, id: link.BuilderID(tenure.Holder())}).work(ctx)
	}, config.Observe)
}

// shift is the work of one tenure.
type shift struct {
	Config

	link *uplink.Link
	id   string
}

func (s *shift) work(ctx context.Context) {
	var working sync.WaitGroup

	defer working.Wait()

	slog.InfoContext(ctx, "the builder is at work", "builder", s.id)

	if s.Runner != nil {
		working.Go(func() { newDispatcher(s).run(ctx) })
		working.Go(func() { s.keepSweeping(ctx) })
	}

	for {
		select {
		case question := <-s.link.Questions():
			working.Go(func() { s.answer(question) }) //nolint:contextcheck // a question brings its own
		case <-ctx.Done():
			return
		}
	}
}

func (s *shift) keepSweeping(ctx context.Context) {
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		if err := s.Runner.Sweep(ctx); err != nil && ctx.Err() == nil {
			slog.WarnContext(ctx, "cannot clear away what earlier builds left on the engine", "error", err)
		}
	}, sweepInterval)
}
