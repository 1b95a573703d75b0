package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	buildv1 "github.com/openshift/api/build/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	builds "github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/builder/job/engine"
)

const (
	// leeway is added to a build's lease, since the builder that finds it expired has another clock.
	leeway = 10 * time.Minute
	// A config's cache starts afresh each period. It stays for cacheGrace longer, for the builds that are using it.
	cachePeriod = 24 * time.Hour
	cacheGrace  = 7 * time.Hour
)

// Runner runs builds, any number at once.
//
// Each build has a lease on the engine, and in WorkDir a folder and a lock of that name. The lock is held while the
// build runs, so a folder whose lock is free is a dead builder's. Leases whose folders are elsewhere are left to expire.
type Runner struct {
	config Config
	engine engine.Engine
}

// New returns a Runner. It does not contact the engine.
func New(config Config) (*Runner, error) {
	if config.Network == "host" || strings.Contains(config.Network, ":") {
		return nil, fmt.Errorf("builds may not share the network of the host or of a container, as %q would", config.Network)
	}

	own, defaults := config.Limits, DefaultLimits
	if min(own.MilliCPU, own.Memory, own.Processes, own.Source, own.Image, own.Log, int64(own.Time)) < 0 {
		return nil, errors.New("a limit on builds is negative")
	}

	config.DockerSocket = cmp.Or(config.DockerSocket, engine.Socket)
	config.Limits = Limits{
		MilliCPU: cmp.Or(own.MilliCPU, defaults.MilliCPU), Memory: cmp.Or(own.Memory, defaults.Memory),
		Processes: cmp.Or(own.Processes, defaults.Processes), Source: cmp.Or(own.Source, defaults.Source),
		Image: cmp.Or(own.Image, defaults.Image), Log: cmp.Or(own.Log, defaults.Log), Time: cmp.Or(own.Time, defaults.Time),
	}

	return &Runner{config, engine.Engine{Client: config.Engine}}, os.MkdirAll(config.WorkDir, 0o700)
}

// Run builds. The error is a [*Error], or the cause of ctx, whose end stops the work and removes its containers.
func (r *Runner) Run(ctx context.Context, input Input) (Result, error) {
	if refusal := r.Refuses(input.Build); refusal != nil {
		return Result{}, refusal
	}

	ctx, cancel := context.WithTimeoutCause(ctx, r.config.Limits.Time, &Error{
		builds.ReasonDeadlineExceeded, fmt.Sprintf("The build did not end within %s, which is the most that this builder allows.",
			r.config.Limits.Time),
	})
	defer cancel()

	deadline, _ := ctx.Deadline()
	lease := engine.NewLease(deadline.Add(leeway), rand.Text())

	lock := r.lockOf(lease)
	if err := lock.Lock(); err != nil {
		return Result{}, failed(buildv1.StatusReasonGenericBuildFailed, "Preparing the build", err)
	}

	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), engine.Patience)
		defer cancel()

		if err := r.discard(ctx, lease, lock); err != nil {
			slog.WarnContext(ctx, "what a build has left on the engine waits for the next sweep", "error", err)
		}
	}()

	w := &work{
		Config: r.config, Input: input, engine: r.engine, box: r.boxFor(input.Build, lease),
		dir: r.dirOf(lease), cache: cacheFor(input.Build, lease), log: newLog(&input, r.config.Limits.Log),
	}
	defer w.close()

	result, err := w.run(ctx)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}

	return result, w.log.conclude(err)
}

// cacheFor returns the lease of a build's base images, and so of the steps that are built on them. Only the builds of one
// BuildConfig share it. A build that may not use it, or could outlast it, keeps everything under its own.
func cacheFor(build *buildv1.Build, own engine.Lease) engine.Lease {
	until := time.Now().Truncate(cachePeriod).Add(cachePeriod + cacheGrace)
	needed, _ := own.Until()
	config, docker := metav1.GetControllerOf(build), build.Spec.Strategy.DockerStrategy

	if config == nil || needed.After(until) || docker != nil && docker.NoCache {
		return own
	}

	return engine.NewLease(until, build.Namespace+"/"+string(config.UID))
}

func (r *Runner) dirOf(lease engine.Lease) string {
	return filepath.Join(r.config.WorkDir, string(lease))
}

func (r *Runner) lockOf(lease engine.Lease) *flock.Flock { return flock.New(r.dirOf(lease) + ".lock") }

// discard frees the lock. The files go in any case; the empty folder stays for a sweep if the engine is not yet clear.
func (r *Runner) discard(ctx context.Context, lease engine.Lease, lock *flock.Flock) error {
	err := r.engine.Release(ctx, func(other engine.Lease) bool { return other == lease })
	removal := os.RemoveAll(r.dirOf(lease))

	if err != nil && removal == nil {
		removal = os.Mkdir(r.dirOf(lease), 0o700)
	}

	_ = os.Remove(lock.Path()) // another sweep may have been quicker

	return errors.Join(err, removal, lock.Unlock())
}

// Sweep removes what dead builders have left on the engine, and the caches that have expired. It is safe at any time.
func (r *Runner) Sweep(ctx context.Context) error {
	entries, err := os.ReadDir(r.config.WorkDir)

	for _, entry := range entries {
		lease := engine.Lease(entry.Name())
		if _, isLease := lease.Until(); !isLease || !entry.IsDir() {
			continue
		}

		lock := r.lockOf(lease)

		abandoned, failure := lock.TryLock()
		if abandoned {
			failure = r.discard(ctx, lease, lock)
		}

		err = errors.Join(err, failure)
	}

	return errors.Join(err, r.engine.Release(ctx, func(lease engine.Lease) bool {
		until, isLease := lease.Until()

		return isLease && time.Now().After(until)
	}))
}
