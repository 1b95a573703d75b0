//go:build linux

// Command faults runs decklog as separate processes, breaks them and what they stand on while clients are at work,
// and checks what the clients saw against the guarantees. See docs/faults.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	seed          uint64
	count, rate   int
	only          string
	limit         time.Duration
	decklog, nats string
	firstPort     int
	keep          bool
}

func main() {
	var o options
	flag.Uint64Var(&o.seed, "seed", 0, "fixes the faults and their order; drawn if unset")
	flag.IntVar(&o.count, "faults", 0, "how many to inject; each kind once if unset")
	flag.StringVar(&o.only, "only", "", "inject only the faults that match these `names`, such as 'kill-*,panic'")
	flag.IntVar(&o.rate, "rate", 100, "the clients' calls a second")
	flag.DurationVar(&o.limit, "resume-within", 5*time.Second,
		"how soon writes must resume when a service or a NATS node is lost")
	flag.StringVar(&o.decklog, "decklog", "bin/decklog-failpoints", "the `binary` under test, built with -tags failpoints")
	flag.StringVar(&o.nats, "nats-server", "bin/nats-server", "the `binary` of NATS")
	flag.IntVar(&o.firstPort, "port", 21000, "the first of the 19 loopback ports to use")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs of a run that passes")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := start(ctx, o)
	stop()
	os.Exit(code)
}

// start runs the suite in a mount namespace if it can have one, and returns the exit status.
func start(ctx context.Context, o options) int {
	if !canMount() {
		inner, err := startInNamespace(ctx)
		if err == nil {
			_ = inner.Wait() // It has said what went wrong.
			return inner.ProcessState.ExitCode()
		}
		fmt.Fprintf(os.Stdout, "Skipping fill-disk, which needs a mount namespace: %v\n", err)
	}
	o.seed = cmp.Or(o.seed, rand.Uint64N(1_000_000)+1) //nolint:gosec // It is printed.
	if err := run(ctx, o); err != nil {
		fmt.Fprintf(os.Stderr, "FAIL with seed %d: %v\n", o.seed, err)
		return 1
	}
	return 0
}

func run(ctx context.Context, o options) error {
	if o.count < 0 || o.rate <= 0 || flag.NArg() > 0 {
		return errors.New("-faults and -rate must be positive, and faults are named with -only")
	}
	pack, err := choose(o.only)
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "decklog-faults-")
	if err != nil {
		return fmt.Errorf("make a directory for the cluster: %w", err)
	}
	planned := schedule(pack, cmp.Or(o.count, len(pack)), dice(o.seed, 0))
	fmt.Fprintf(os.Stdout, "Seed %d: %d faults. The logs are in %s.\n", o.seed, len(planned), dir)

	c := &cluster{options: o, dir: dir}
	if err = c.start(ctx); err == nil {
		err = examine(ctx, c, planned)
	}
	if c.stop(); err != nil {
		return fmt.Errorf("%w\nThe logs are in %s", err, dir)
	} else if o.keep {
		return nil
	}
	return os.RemoveAll(dir)
}

// dice gives each use its own stream, so that what one draws does not shift the next.
func dice(seed uint64, use int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(use))) //nolint:gosec // A run must be repeatable.
}

// choose returns the faults that can be injected here and match one of the patterns.
func choose(patterns string) (chosen []fault, err error) {
	var names []string
	for _, f := range catalog() {
		if f.class == diskFull && !canMount() {
			continue
		}
		names = append(names, f.name)
		if slices.ContainsFunc(strings.Split(cmp.Or(patterns, "*"), ","), func(pattern string) bool {
			matches, _ := path.Match(pattern, f.name) // A malformed pattern matches nothing.
			return matches
		}) {
			chosen = append(chosen, f)
		}
	}
	if len(chosen) == 0 {
		return nil, errors.New("-only matches none of these: " + strings.Join(names, ", "))
	}
	return chosen, nil
}
