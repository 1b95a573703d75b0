package builder_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/servicetest"
)

func TestEachBuildIsRunOnceAmongSeveralBuilders(t *testing.T) {
	const builders, each, total = 3, 2, 18

	s := newSite(t)
	second := s.cluster.Gateway()

	for i := range builders {
		if working := s.builder(func(config *builder.Config) { config.Concurrency = each }); i == 0 {
			working.moveTo(second.URL)
		}
	}

	for i := range total {
		s.start(fmt.Sprint("b", i), plain)
	}

	for seen := map[string]bool{}; len(seen) < total; {
		wave := make([]*run, 0, builders*each)

		for range builders * each {
			wave = append(wave, s.next())
		}

		if held := s.Do(t, "GET "+builds("default")+"?fieldSelector=status=Running", "").Get("items.#"); held != "6" {
			t.Fatalf("%s builds are running", held)
		}

		for _, running := range wave {
			if seen[running.Build.Name] {
				t.Fatalf("%s was run twice", running.Build.Name)
			}

			seen[running.Build.Name] = true
			running.finish(job.Result{}, nil)
		}
	}

	for i := range total {
		s.ends(fmt.Sprint(builds("default"), "/b", i), "Complete")
	}
}

func TestProjectsTakeTurnsAndARefusalWaitsForNobody(t *testing.T) {
	s := newSite(t)
	s.create("/api/v1/namespaces", servicetest.Named("late"))

	for i := range 4 {
		s.start(fmt.Sprint("a", i), plain)
	}

	s.startIn("late", "b0", plain)
	s.startIn("late", "b1", plain)
	s.builder()

	order := make([]string, 0, 6)

	for i := range 6 {
		running := s.next()
		if order = append(order, running.Build.Name); i == 0 {
			s.ends(s.start("custom", `"strategy":{"customStrategy":{"from":{"kind":"DockerImage","name":"x"}}}`), "Failed NotAllowed")
		}

		running.finish(job.Result{}, nil)
	}

	if got := strings.Join(order, " "); got != "a0 b0 a1 b1 a2 a3" {
		t.Errorf("the order was %s", got)
	}
}

func TestNothingIsClaimedWhileTheEngineIsDown(t *testing.T) {
	var pings, up atomic.Int32

	s := newSite(t)
	path := s.start("shop", plain)
	s.builder(func(config *builder.Config) {
		config.Ping = func(context.Context) error {
			if pings.Add(1); up.Load() == 0 {
				return errors.New("it is down")
			}

			return nil
		}
	})

	servicetest.Poll(t, "a second look at the engine", func() bool { return pings.Load() > 1 })

	if phase := s.Do(t, "GET "+path, "").Get("status.phase"); phase != "New" {
		t.Errorf("the build is %s", phase)
	}

	up.Store(1)
	s.next()
}

func TestABuildOutlastsItsGateway(t *testing.T) {
	s := newSite(t)
	working := s.builder()
	path, running := s.start("shop", plain), s.next()

	fmt.Fprintln(running.Log, "before")
	s.Stop()
	fmt.Fprintln(running.Log, "meanwhile")
	running.finish(job.Result{}, nil)

	s.Gateway = s.cluster.Gateway()
	working.moveTo(s.URL)
	s.ends(path, "Complete")

	if log := s.Do(t, "GET "+path+"/log", "").Body; log != "before\nmeanwhile\n" {
		t.Errorf("the log is %q", log)
	}
}

func TestTheBuildsOfALostBuilderFailAndItsLateReportsAreRefused(t *testing.T) {
	s := newSite(t)
	working := s.builder(func(config *builder.Config) { config.Concurrency = 2 })
	early, finished := s.start("finished", plain), s.next()
	late, running := s.start("running", plain), s.next()

	working.moveTo("")
	finished.finish(job.Result{}, nil)

	// A heartbeat that was under way may renew the lease once more.
	servicetest.Poll(t, "the lease to end", func() bool {
		s.Exec(t, `update agent_leases set expires = now() - interval '1 second'`)

		return s.Do(t, "GET "+builds("default")+"?fieldSelector=status=Failed", "").Get("items.#") == "2"
	})

	working.moveTo(s.URL)
	servicetest.Receive(t, running.stopped)

	// Both places are free again only once the report has been refused.
	s.start("third", plain)
	s.start("fourth", plain)
	s.next()
	s.next()
	s.ends(early, "Failed BuilderLost")
	s.ends(late, "Failed BuilderLost")
}
