// Command bench drives decklog and its peer (kube-apiserver on etcd) with the same load, one after the other, and
// prints a Markdown table as each suite ends. Progress, and what each operation cost the server, go to standard error.
//
// decklog inherits the environment, so DECKLOG_* variables reach it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"
)

type settings struct {
	objects  int
	duration time.Duration
	runs     int
	growth   bool
	only     string
	fleet    fleet
	suites   []suite
}

func main() {
	log.SetFlags(0)
	if err := run(); err != nil {
		log.Fatalln("bench:", err)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen, err := parseFlags()
	if err != nil {
		return err
	}
	printer := log.New(os.Stdout, "", 0)
	printer.Print(preamble(chosen))

	b := benchmark{settings: chosen, theirs: results{}}
	for _, s := range chosen.suites {
		began := time.Now()
		ours := b.measure(ctx, s)
		printer.Print(s.table(ours, b.theirs))
		log.Printf("%s took %s", s.name, time.Since(began).Round(time.Second))
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
	}
	return errors.Join(b.failures...)
}

func parseFlags() (settings, error) {
	var chosen settings
	flag.IntVar(&chosen.objects, "objects", 10_000, "how many Applications to store; other loads scale with it")
	flag.DurationVar(&chosen.duration, "duration", 2*time.Second, "length of the loads that have no natural end, such as gets")
	flag.IntVar(&chosen.runs, "runs", 3, "how many figures each row with a target is the median of")
	flag.BoolVar(&chosen.growth, "growth", true, "measure decklog at a tenth of the size too")
	flag.StringVar(&chosen.only, "only", "", "measure one `server`: decklog or peer")
	quick := flag.Bool("quick", false, "short for -only decklog -runs 1 -growth=false")
	names := flag.String("suites", "", "measure only these `suites`, separated by commas: "+strings.Join(suiteNames(), ", "))
	pattern := flag.String("rows", "", "measure only the rows whose names match this `regexp`")
	chosen.fleet.addFlags()
	flag.Parse()

	if *quick {
		chosen.only, chosen.runs, chosen.growth = "decklog", 1, false
	}
	err := chosen.check()
	if err == nil {
		chosen.suites, err = choose(suites(chosen), *names, *pattern)
	}
	return chosen, err
}

func (s *settings) check() error {
	switch {
	case !slices.Contains([]string{"", "decklog", "peer"}, s.only):
		return fmt.Errorf("-only is %q, want decklog or peer", s.only)
	case s.objects < shards:
		return fmt.Errorf("-objects is %d, want at least %d", s.objects, shards)
	case s.duration <= 0:
		return fmt.Errorf("-duration is %s, want more than zero", s.duration)
	case s.runs < 1:
		return fmt.Errorf("-runs is %d, want at least 1", s.runs)
	}
	return s.fleet.check()
}

func suiteNames() (names []string) {
	for _, s := range suites(settings{}) {
		names = append(names, s.name)
	}
	return names
}

// choose narrows the suites to those named, and their rows to those that match. Empty means all.
func choose(all []suite, names, pattern string) (chosen []suite, err error) {
	named := strings.FieldsFunc(names, func(r rune) bool { return r == ',' })
	for _, name := range named {
		if !slices.Contains(suiteNames(), name) {
			return nil, fmt.Errorf("-suites has %q, want some of %s", name, strings.Join(suiteNames(), ", "))
		}
	}
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	for _, s := range all {
		s.rows = those(s.rows, func(r row) bool { return wanted.MatchString(r.name) })
		if len(s.rows) > 0 && (len(named) == 0 || slices.Contains(named, s.name)) {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no row matches %q", pattern)
	}
	return chosen, nil
}
