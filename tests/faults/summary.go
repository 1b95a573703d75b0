//go:build linux

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/decklog/decklog/tests/faults/traffic"
)

type injected struct {
	fault

	resumed time.Duration
}

// summary is the result of a run.
type summary struct {
	seed     uint64
	injected []injected
	took     time.Duration

	tally traffic.Tally
	// probes counts the suite's own writes that were acknowledged. Lost covers them and the clients' alike.
	probes, events, lost int
}

// verdict states what is wrong with a run, beside what the checkers find.
func (s *summary) verdict(limit time.Duration) error {
	var failures []error
	if s.lost > 0 {
		failures = append(failures, fmt.Errorf("G1: %d acknowledged writes are lost", s.lost))
	}
	for i, f := range s.injected {
		if f.class.isBounded() && f.resumed >= limit {
			failures = append(failures,
				fmt.Errorf("fault %d, %s: writes took %s to resume, and must within %s", i+1, f.name, seconds(f.resumed), limit))
		}
	}
	return errors.Join(failures...)
}

// String is Markdown, in the form that docs/faults.md has.
func (s *summary) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "| Seed | Faults | Time | Operations | Writes acknowledged | Of unknown outcome | Watch events | "+
		"Events in the log | Writes lost |\n|%s\n| %d | %d | %s |", strings.Repeat("---|", 9),
		s.seed, len(s.injected), s.took.Round(time.Second))
	for _, count := range []int{
		s.tally.Calls + s.probes, s.tally.Acknowledged + s.probes, s.tally.Unknown, s.tally.WatchEvents, s.events, s.lost,
	} {
		fmt.Fprintf(&out, " %s |", humanize.Comma(int64(count)))
	}

	out.WriteString("\n\n| Class | Faults | Writes resume, median | Worst |\n|---|---|---|---|\n")
	for _, of := range classes {
		if times := s.times(func(f fault) bool { return f.class == of }); len(times) > 0 {
			fmt.Fprintf(&out, "| %s | %d | %s | %s |\n", of, len(times), seconds(times[len(times)/2]), seconds(slices.Max(times)))
		}
	}

	var kinds []string
	for _, kind := range catalog() {
		if times := s.times(func(f fault) bool { return f.name == kind.name }); len(times) > 0 {
			kinds = append(kinds, fmt.Sprintf("`%s` %d", kind.name, len(times)))
		}
	}
	fmt.Fprintf(&out, "\nBy kind: %s.\n", strings.Join(kinds, ", "))
	return out.String()
}

// times returns how long writes took to resume after some of the faults, shortest first.
func (s *summary) times(counts func(fault) bool) (times []time.Duration) {
	for _, f := range s.injected {
		if counts(f.fault) {
			times = append(times, f.resumed)
		}
	}
	slices.Sort(times)
	return times
}

func seconds(duration time.Duration) string { return fmt.Sprintf("%.2f s", duration.Seconds()) }
