package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/tests/servers"
)

const (
	// agentWorkers is how many applications an agent attends to at once.
	agentWorkers = 64
	// memorySampling is no shorter, since each look costs the cores that are being measured.
	memorySampling = 250 * time.Millisecond
)

// rollout is what deploying a fleet took, directly and then through an agent.
type rollout struct {
	direct, synced time.Duration
	fetches        int
	peakMegabytes  float64
}

func agentRows(f fleet) []row {
	of := func(name string, u unit, figure func(*rollout) float64) row {
		measure := func(t *target, ctx context.Context) (_ float64, err error) {
			if t.rollout == nil {
				t.rollout = &rollout{}
				if err = t.rollout.applyDirectly(ctx, &f); err == nil {
					err = t.rollout.deploy(ctx, t, &f)
				}
			}
			return figure(t.rollout), err
		}
		return row{name: "agent: " + name, unit: u, decklogOnly: true, measure: measure}
	}
	direct := of(humanize.Comma(int64(f.objects()))+" objects applied directly", milliseconds,
		func(r *rollout) float64 { return float64(r.direct.Milliseconds()) })
	synced := of(humanize.Comma(int64(f.applications))+" applications, until Synced", milliseconds,
		func(r *rollout) float64 { return float64(r.synced.Milliseconds()) })
	synced.comparedWith = baseline{row: direct.name, called: "applying directly"}
	return []row{
		direct, synced,
		of("fetches of their repository", occasions, func(r *rollout) float64 { return float64(r.fetches) }),
		of("peak memory, with its workers", megabytes, func(r *rollout) float64 { return r.peakMegabytes }),
	}
}

func (r *rollout) applyDirectly(ctx context.Context, f *fleet) (err error) {
	cluster, err := servers.StartKubernetes(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	return logProcessorTime("direct", map[string][]int{"cluster": cluster.ProcessIDs()}, func() error {
		applied, err := f.applies().drive(ctx, cluster.Endpoint)
		r.direct = applied.elapsed
		return err
	})
}

// deploy has a fresh cluster too, since a Service takes longer to make among many.
func (r *rollout) deploy(ctx context.Context, t *target, f *fleet) (err error) {
	cluster, err := servers.StartKubernetes(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Stop()) }()

	agent, err := servers.StartAgent(ctx, t.administrator,
		"--cluster-kubeconfig", cluster.Kubeconfig, "--profile-listen="+f.profileListen)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, agent.Stop()) }()

	repository := sourcetest.NewGit(wholeRun{})
	repository.Commit(f.files())

	processes := map[string][]int{"cluster": cluster.ProcessIDs(), "agent": agent.ProcessIDs(), "decklog": t.processIDs}
	err = logProcessorTime("through the agent", processes, func() error {
		return r.follow(ctx, t.endpoint, agent, f.creates(repository.URL))
	})
	if err != nil {
		return fmt.Errorf("%w\nthe agent's log ends:\n%s", err, agent.LogTail())
	}
	r.fetches = repository.Fetches()
	return checkDeployed(ctx, cluster.Endpoint, f)
}

// follow runs the clock from the first create until the last application is Synced and its sync is on record as ended.
func (r *rollout) follow(ctx context.Context, gateway *servers.Endpoint, agent *servers.Agent, applications load) error {
	ctx, cancel := context.WithTimeout(ctx, loadTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	watch, err := gateway.Open(ctx, get(applicationsPath+"?watch=true"))
	if err != nil {
		return err
	}
	defer watch.Body.Close()

	var (
		created timing
		last    time.Time
	)
	group.Go(func() (err error) {
		created, err = applications.drive(ctx, gateway)
		return err
	})
	group.Go(func() error { return r.sampleMemory(ctx, agent) })
	group.Go(func() error {
		err := awaitSynced(bufio.NewReader(watch.Body), applications.count)
		if last = time.Now(); err == nil {
			cancel()
		}
		return err
	})
	err = group.Wait()
	r.synced = last.Sub(created.began)
	return err
}

func awaitSynced(events *bufio.Reader, count int) error {
	for synced := map[string]bool{}; len(synced) < count; {
		event, err := events.ReadBytes('\n')
		if err != nil {
			return fmt.Errorf("watch the applications, of which %d are Synced: %w", len(synced), err)
		}
		name, status := gjson.GetBytes(event, "object.metadata.name").Str, gjson.GetBytes(event, "object.status")
		if state := status.Get("operationState"); status.Get("conditions.0").Exists() || state.Get("retryCount").Int() > 0 {
			return fmt.Errorf("%s has gone wrong: %s %s", name, status.Get("conditions"), state.Get("message"))
		} else if state.Get("phase").Str == "Succeeded" && status.Get("sync.status").Str == "Synced" {
			synced[name] = true
		}
	}
	return nil
}

func (r *rollout) sampleMemory(ctx context.Context, agent *servers.Agent) error {
	for tick := time.Tick(memorySampling); ctx.Err() == nil; {
		select {
		case <-tick:
		case <-ctx.Done():
		}
		size, err := megabytesOf(agent.ProcessIDs())
		if err != nil {
			return err
		}
		r.peakMegabytes = max(r.peakMegabytes, size)
	}
	return nil
}

// checkDeployed does not take the agent's word.
func checkDeployed(ctx context.Context, cluster *servers.Endpoint, f *fleet) error {
	for _, kind := range fleetKinds {
		list, err := cluster.Expect(ctx, http.StatusOK, get(kind.collection+"?labelSelector=app"))
		if err != nil {
			return err
		}
		if found, want := int(gjson.GetBytes(list, "items.#").Int()), f.applications*f.parts; found != want {
			return fmt.Errorf("%s has %d objects, want %d", kind.collection, found, want)
		}
	}
	return nil
}

// logProcessorTime tells where the time of some work went. Other load on the machine changes that far less than a clock.
func logProcessorTime(title string, processes map[string][]int, work func() error) error {
	before := map[string]float64{}
	for name, roots := range processes {
		seconds, err := processorSecondsOf(roots)
		if err != nil {
			return err
		}
		before[name] = seconds
	}
	if err := work(); err != nil {
		return err
	}
	for name, roots := range processes {
		seconds, err := processorSecondsOf(roots)
		if err != nil {
			return err
		}
		log.Printf("%s: processor time of %s: %.1f s", title, name, seconds-before[name])
	}
	return nil
}

// wholeRun owns a repository that is served from memory until the benchmark exits.
type wholeRun struct{}

func (wholeRun) Helper()                  {}
func (wholeRun) Context() context.Context { return context.Background() }
func (wholeRun) Cleanup(func())           {}
func (wholeRun) Fatal(args ...any)        { log.Panicln(args...) }
