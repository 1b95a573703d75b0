package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// results holds one server's figures by row name.
type results map[string]float64

// benchmark runs suites. A row that fails is left blank, so that it does not cost the others their figures.
type benchmark struct {
	settings

	// theirs holds the peer's figures of all suites so far. A row that two suites have is measured on it once.
	theirs   results
	failures []error
}

// trial is some rows, on one kind of server, at one size.
type trial struct {
	settings

	title string
	start starter
	rows  []row
	// repeats is how many fresh servers are measured.
	repeats int
}

// measure returns decklog's figures, and adds the peer's to those known.
func (b *benchmark) measure(ctx context.Context, s suite) results {
	ours := results{}
	full := trial{settings: b.settings, title: "decklog", start: s.start, rows: s.rows, repeats: 1}
	if s.repeated {
		full.repeats = b.runs
	}
	if b.only != "peer" {
		ours = b.medians(ctx, full)
	}
	if b.only != "peer" && b.growth {
		tenth := full
		tenth.title, tenth.objects, tenth.duration = "decklog at a tenth", b.objects/10, b.duration/2
		tenth.rows = those(s.rows, func(r row) bool { return r.grownFrom == atATenth(r.name) })
		for name, figure := range b.medians(ctx, tenth) {
			ours[atATenth(name)] = figure
		}
	}
	if b.only != "decklog" {
		peer := full
		peer.title, peer.start = "peer", startPeer
		peer.rows = those(s.rows, func(r row) bool { return !r.decklogOnly && b.theirs[r.name] == 0 })
		maps.Copy(b.theirs, b.medians(ctx, peer))
	}
	return ours
}

func (b *benchmark) medians(ctx context.Context, tr trial) results {
	samples := map[string][]float64{}
	for i := 0; i < tr.repeats && len(tr.rows) > 0 && ctx.Err() == nil; i++ {
		b.record(tr.title, b.sample(ctx, tr, samples))
	}
	figures := results{}
	for name, sampled := range samples {
		figures[name] = median(sampled)
	}
	return figures
}

// sample measures each row once, in order, on a fresh server.
func (b *benchmark) sample(ctx context.Context, tr trial, samples map[string][]float64) (err error) {
	running, administrator, err := tr.start(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, running.Stop()) }()

	t, err := newTarget(ctx, running, administrator, tr.settings)
	if err != nil {
		return err
	}
	failed := len(b.failures)
	for _, r := range tr.rows {
		began := time.Now()
		t.cost = cost{}
		figure, err := r.measure(t, ctx)
		if ctx.Err() != nil {
			break
		}
		if err != nil {
			b.record(tr.title+": "+r.name, err)
			continue
		}
		samples[r.name] = append(samples[r.name], figure)
		log.Printf("%s: %s: %s (%stook %.1f s)", tr.title, r.name, r.unit.format(figure), t.cost, time.Since(began).Seconds())
	}
	if len(b.failures) > failed {
		log.Printf("%s: its log ends:\n%s", tr.title, running.LogTail())
	}
	return nil
}

func (b *benchmark) record(title string, err error) {
	if errors.Is(err, servers.ErrNoReference) {
		log.Printf("%s: skipped: %v", title, err)
	} else if err != nil {
		log.Printf("%s: FAILED: %v", title, err)
		b.failures = append(b.failures, fmt.Errorf("%s: %w", title, err))
	}
}

func median(figures []float64) float64 {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}
