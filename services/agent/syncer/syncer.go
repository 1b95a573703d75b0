// Package syncer brings a cluster to an application's manifests, and takes them away again, in steps that keep no state.
//
// A step starts from two things: the results that the log has, and the cluster as it is. The agent may die between a step
// and its report, so any step may be taken again with the same results. Three rules make that harmless:
//
//   - A hook is marked with the attempt and the phase that made it, and a generated name follows from both. A step that
//     finds its mark adopts the hook.
//   - A step that learns how a hook ended does nothing else. So the hook is still there until the log knows.
//   - SyncFail hooks start only for a failure that the log knows.
//
// A sync with one PreSync Job, to be deleted if it succeeds, goes like this:
//
//	results given          the step                        results returned
//	none                   checks all, creates the hook    Job running
//	Job running            sees that it is complete        Job succeeded
//	Job succeeded          applies the rest, deletes it    Job succeeded, the rest synced
package syncer

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// wavePause lets controllers react to a wave before its health is believed.
	wavePause = 2 * time.Second
	// poll is behind the cluster's watches, which announce most of what a sync waits for.
	poll = 10 * time.Second
)

// Job is one try at a sync or a deletion.
type Job struct {
	Application *message.Application
	// Operation is nil for [Delete].
	Operation *message.SyncOperation
	// Attempt is the same for every step of one try, also after a crash, and is another for any other try.
	Attempt string
	Cluster *cluster.Cluster
	// As is the user to write as, if not the agent.
	As      string
	Tracker manifest.Tracker
	// Resources are fresh for each step.
	Resources []compare.Resource
	Rules     compare.Rules
	// Permits is the project's verdict on whatever is written or deleted. It is called concurrently.
	Permits func(manifest.Key) error
}

// Progress is where a step leaves a sync.
type Progress struct {
	Phase, Message string
	Resources      []message.ResourceResult
	// Again is when a running sync needs its next step if nothing changes. Zero means at once.
	Again time.Duration
	// Pause means that the next step must not come sooner than that, whatever changes.
	Pause bool
}

// step is a job, with what is known of it so far.
type step struct {
	*Job
	results

	instance string
	lives    map[manifest.Key]*manifest.Object
}

func newStep(job *Job, done []message.ResourceResult) *step {
	s := &step{
		Job: job, results: resultsFrom(done), lives: map[manifest.Key]*manifest.Object{},
		instance: job.Tracker.Instance(job.Application.Metadata.Namespace, job.Application.Metadata.Name),
	}

	for _, resource := range job.Resources {
		if resource.Live != nil {
			s.lives[resource.Key] = resource.Live
		}
	}

	return s
}

// Step does at most one wave, and never waits. done is what the last step returned, once that is in the log. A sync of one
// wave without hooks ends in its first step.
func Step(ctx context.Context, job *Job, done []message.ResourceResult) Progress {
	s := newStep(job, done)

	tasks, skipped, err := s.plan()
	if err != nil {
		return s.end(argocd.PhaseError, err.Error())
	}

	if len(done) == 0 {
		if progress, ended := s.begin(ctx, tasks); ended {
			return progress
		}
	}

	s.record(skipped...)

	if job.Operation.DryRun {
		return s.end(argocd.PhaseSucceeded, allTasksRun)
	}

	return s.proceed(ctx, s.pending(tasks))
}

func (s *step) proceed(ctx context.Context, pending []*task) Progress {
	onFailure, pending := split(pending, func(t *task) bool { return t.phase == manifest.SyncFail })
	failedBefore := s.hasFailed()

	awaited, hookEnded, err := s.observe(ctx, len(pending) > 0 && !failedBefore)

	// The wave that has just failed may have been healthy to a step that went on, and was never reported.
	fails := s.hasFailed() && !failedBefore
	if fails {
		s.adoptUnreported()
	}

	switch {
	case err != nil:
		return s.running(err.Error(), poll)
	case fails && !s.hasHooks() && len(onFailure) == 0:
		return s.finish(ctx, "")
	case fails, hookEnded:
		return s.running(tasksRunning, 0)
	case awaited != "":
		return s.running(awaited, poll)
	case failedBefore && len(onFailure) > 0:
		return s.runNext(ctx, onFailure, false)
	case failedBefore, len(pending) == 0:
		return s.finish(ctx, noMoreTasks)
	default:
		return s.runNext(ctx, pending, len(onFailure) > 0)
	}
}

// runNext runs the first wave of some tasks.
func (s *step) runNext(ctx context.Context, pending []*task, hasFailureHooks bool) Progress {
	wave, later := split(pending, func(t *task) bool { return t.turn == pending[0].turn })

	if awaited := s.makeWay(ctx, wave); awaited != "" {
		return s.running(awaited, poll)
	}

	s.run(ctx, wave)

	hasHooks := slices.ContainsFunc(wave, func(t *task) bool { return t.hook })

	switch failed := s.hasFailed(); {
	case failed && (hasHooks || hasFailureHooks):
		return s.running(tasksRunning, 0)
	case failed, len(later) == 0 && !hasHooks:
		return s.finish(ctx, allTasksRun)
	case len(later) == 0:
		return s.running(waitingFor(s.of(wave)), 0)
	default:
		progress := s.running(waitingFor(s.of(wave)), wavePause)
		progress.Pause = true

		return progress
	}
}

// finish ends a sync whose hooks have all ended, as the log knows.
func (s *step) finish(ctx context.Context, success string) Progress {
	failure := s.failure()
	s.sweep(ctx, failure != "")

	if failure != "" {
		return s.end(argocd.PhaseFailed, failure)
	}

	return s.end(argocd.PhaseSucceeded, success)
}

// Terminate ends a sync, and deletes the hooks that are still running. It needs no manifests.
func Terminate(ctx context.Context, job *Job, done []message.ResourceResult) Progress {
	s := newStep(job, done)
	s.adoptUnreported()

	stopped := s.stopHooks(ctx)
	if swept := s.sweep(ctx, true); !stopped || !swept {
		return s.end(argocd.PhaseError, "Operation termination had errors")
	}

	return s.end(argocd.PhaseFailed, "Operation terminated")
}

func (s *step) running(text string, again time.Duration) Progress {
	return Progress{Phase: argocd.PhaseRunning, Message: cmp.Or(text, tasksRunning), Resources: s.list, Again: again}
}

func (s *step) end(phase, text string) Progress {
	return Progress{Phase: phase, Message: text, Resources: s.list}
}

func (s *step) owns(live *manifest.Object) bool {
	return live != nil && s.Tracker.Owner(live) == s.instance
}

// rivalFor returns the other application that an object belongs to, in this installation or any other.
func (s *step) rivalFor(live *manifest.Object) string {
	if live == nil || s.owns(live) {
		return ""
	}

	return s.Tracker.Claimant(live)
}

// housesOthers finds a namespace whose deletion would take another application's objects along.
func (s *step) housesOthers(key manifest.Key) bool {
	return key.GroupKind == manifest.Namespace && s.Cluster.IsShared(key.Name, s.instance)
}

func split[T any](items []T, test func(T) bool) (passed, rest []T) {
	for _, item := range items {
		if test(item) {
			passed = append(passed, item)
		} else {
			rest = append(rest, item)
		}
	}

	return passed, rest
}
