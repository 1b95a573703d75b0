// Package health answers probes, in the same way for every service and in the form that kube-apiserver does.
//
// A process is live as long as it answers: it outlasts every outage of the servers that it needs, so restarting it
// would not help. It is ready if it has started, is not draining, and passes each of its checks.
package health

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/state"
)

// checkTimeout leaves a prober time to hear which check hangs.
const checkTimeout = 3 * time.Second

var (
	// ErrStarting is the failure of a process that has yet to do what it must before it serves.
	ErrStarting = errors.New("the process is starting")

	errDraining = errors.New("the process is shutting down")

	// Anyone may probe, and the whole of a cause can name hosts and accounts. So a reply has one of these, or none.
	showable = []error{
		ErrStarting, errDraining, log.ErrUnknownEncoding, log.ErrSchema, log.ErrRestored, state.ErrTruncated,
		log.ErrUnavailable, bus.ErrUnavailable, bus.ErrNoHandler,
	}
)

// Check is one thing that a process needs.
type Check struct {
	Name string
	Run  func(context.Context) error
}

// Result is a check's name, and its failure or nil.
type Result struct {
	Name string
	Err  error
}

// Probes knows whether a process is ready. The zero value is that of one that has not started.
type Probes struct {
	checks atomic.Pointer[[]Check]
	// running lets a flood of probes share one run of each check.
	running singleflight.Group
	// failing holds the names of the checks that failed when they were last run.
	failing sync.Map
}

// Start makes the process ready whenever its checks pass, until ctx ends.
func (p *Probes) Start(ctx context.Context, checks ...Check) {
	checks = append(slices.Clip(checks), Check{"shutdown", func(context.Context) error {
		if ctx.Err() != nil {
			return errDraining
		}

		return nil
	}})
	p.checks.Store(&checks)
}

// Run runs every check that is not excluded, side by side.
func (p *Probes) Run(ctx context.Context, excluded ...string) []Result {
	started := p.checks.Load()
	if started == nil {
		return []Result{{"started", ErrStarting}}
	}

	checks := slices.DeleteFunc(slices.Clone(*started), func(check Check) bool { return slices.Contains(excluded, check.Name) })
	results := make([]Result, len(checks))

	var running sync.WaitGroup

	for i, check := range checks {
		running.Go(func() {
			_, err, _ := p.running.Do(check.Name, func() (any, error) { return nil, p.run(ctx, check) })
			results[i] = Result{check.Name, err}
		})
	}

	running.Wait()

	return results
}

// run logs a check's whole cause when it begins to fail.
func (p *Probes) run(ctx context.Context, check Check) error {
	// The run is shared, and must not end with the probe that began it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), checkTimeout)
	defer cancel()

	err := check.Run(ctx)

	switch {
	case errors.Is(err, ErrStarting), errors.Is(err, errDraining):
	case err != nil:
		if _, known := p.failing.Swap(check.Name, true); !known {
			slog.WarnContext(ctx, "a readiness check fails", "check", check.Name, "error", err)
		}
	default:
		if _, failed := p.failing.LoadAndDelete(check.Name); failed {
			slog.InfoContext(ctx, "a readiness check passes again", "check", check.Name)
		}
	}

	return err
}

// Routes returns the handler of each probe's path.
func (p *Probes) Routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{"/livez": live, "/healthz": live, "/readyz": p.ready}
}

func live(w http.ResponseWriter, _ *http.Request) { answer(w, http.StatusOK, "ok") }

func (p *Probes) ready(w http.ResponseWriter, r *http.Request) {
	var (
		query  = r.URL.Query()
		report strings.Builder
		failed bool
	)

	for _, result := range p.Run(r.Context(), query["exclude"]...) {
		if result.Err == nil {
			fmt.Fprintf(&report, "[+]%s ok\n", result.Name)
		} else {
			failed = true

			fmt.Fprintf(&report, "[-]%s failed: %s\n", result.Name, reason(result.Err))
		}
	}

	switch {
	case failed:
		answer(w, http.StatusServiceUnavailable, report.String()+"readyz check failed\n")
	case query.Has("verbose"):
		answer(w, http.StatusOK, report.String()+"readyz check passed\n")
	default:
		answer(w, http.StatusOK, "ok")
	}
}

func reason(err error) string {
	if i := slices.IndexFunc(showable, func(known error) bool { return errors.Is(err, known) }); i >= 0 {
		return showable[i].Error()
	}

	return "the cause is in the server's log"
}

func answer(w http.ResponseWriter, code int, text string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = w.Write([]byte(text))
}

// Database passes if Postgres answers, with a log that this version may use.
func Database(record *log.Log) Check {
	return Check{"database", func(ctx context.Context) error {
		_, err := record.Head(ctx, log.Mark{})

		return err
	}}
}

// State is [Database] for a process that holds the state, which must be able to reach the log's head.
func State(store *state.Store) Check {
	return Check{"database", func(ctx context.Context) error {
		_, err := store.Latest(ctx)
		if errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w: %w", log.ErrUnavailable, err)
		}

		return err
	}}
}

// Bus passes if commands can be sent.
func Bus(messages *bus.Bus) Check { return Check{"bus", messages.Ready} }

// Handlers passes if some handler can reach both the bus and the log.
func Handlers(messages *bus.Bus) Check { return Check{"handlers", messages.CallRoll} }
