// Command bench drives decklog and its peer (kube-apiserver on etcd) with the same load, one
// after the other, and prints a Markdown table. Progress goes to standard error.
//
// decklog inherits the environment, so DECKLOG_* variables reach it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

type settings struct {
	objects  int
	duration time.Duration
	rows     []row
	only     string
	fleet    fleet
}

// results holds one server's figures by row name.
type results map[string]float64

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
	var ours, theirs results
	if chosen.only != "peer" {
		if ours, err = measureDecklog(ctx, chosen); err != nil {
			return fmt.Errorf("decklog: %w", err)
		}
	}
	if chosen.only != "decklog" {
		theirs, err = measurePeer(ctx, chosen)
		if errors.Is(err, servers.ErrNoReference) && chosen.only == "" {
			log.Println("skipping the peer:", err)
		} else if err != nil {
			return fmt.Errorf("peer: %w", err)
		}
	}
	if _, err := os.Stdout.WriteString(report(chosen, ours, theirs)); err != nil {
		return fmt.Errorf("print the table: %w", err)
	}
	return nil
}

func parseFlags() (settings, error) {
	var chosen settings
	flag.IntVar(&chosen.objects, "objects", 10_000, "how many Applications and projects to store; other loads scale with it")
	flag.DurationVar(&chosen.duration, "duration", 3*time.Second, "length of the loads that have no natural end, such as gets")
	flag.StringVar(&chosen.only, "only", "", "measure one `server`: decklog or peer")
	pattern := flag.String("rows", "", "measure only the rows whose names match this `regexp`")
	chosen.fleet.addFlags()
	flag.Parse()

	if !slices.Contains([]string{"", "decklog", "peer"}, chosen.only) {
		return chosen, fmt.Errorf("-only is %q, want decklog or peer", chosen.only)
	}
	if chosen.objects < shards {
		return chosen, fmt.Errorf("-objects is %d, want at least %d", chosen.objects, shards)
	}
	if chosen.duration <= 0 {
		return chosen, fmt.Errorf("-duration is %s, want more than zero", chosen.duration)
	}
	if err := chosen.fleet.check(); err != nil {
		return chosen, err
	}
	wanted, err := regexp.Compile(*pattern)
	if err != nil {
		return chosen, fmt.Errorf("-rows: %w", err)
	}
	chosen.rows = slices.DeleteFunc(rows(chosen), func(r row) bool { return !wanted.MatchString(r.name) })
	if len(chosen.rows) == 0 {
		return chosen, fmt.Errorf("no row matches %q", *pattern)
	}
	return chosen, nil
}

func measureDecklog(ctx context.Context, chosen settings) (results, error) {
	all := results{}
	for _, server := range []string{commonServer, agentServer, historyServer} {
		part := chosen
		part.rows = slices.DeleteFunc(slices.Clone(chosen.rows), func(r row) bool { return r.server != server })
		if len(part.rows) == 0 {
			continue
		}
		figures, err := measureOneDecklog(ctx, part)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, figures)
	}
	return all, nil
}

func measureOneDecklog(ctx context.Context, chosen settings) (results, error) {
	server, err := servers.StartDecklog(ctx)
	if err != nil {
		return nil, err
	}
	figures, err := measure(ctx, "decklog", server.Endpoint, server.ProcessIDs(), chosen)
	if err != nil {
		err = fmt.Errorf("%w\nits log ends:\n%s", err, server.LogTail())
	}
	return figures, errors.Join(err, server.Stop())
}

func measurePeer(ctx context.Context, chosen settings) (results, error) {
	chosen.rows = slices.DeleteFunc(slices.Clone(chosen.rows), func(r row) bool { return r.decklogOnly })
	if len(chosen.rows) == 0 {
		return results{}, nil
	}
	server, err := servers.StartPeer(ctx)
	if err != nil {
		return nil, err
	}
	time.Sleep(servers.CRDSettleTime)
	figures, err := measure(ctx, "peer", server.Endpoint, server.ProcessIDs(), chosen)
	return figures, errors.Join(err, server.Stop())
}

func measure(
	ctx context.Context, server string, administrator *servers.Endpoint, processIDs []int, chosen settings,
) (results, error) {
	t, err := newTarget(ctx, administrator, processIDs, chosen)
	if err != nil {
		return nil, err
	}
	figures := results{}
	for _, r := range chosen.rows {
		began := time.Now()
		figure, err := r.measure(t, ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
		figures[r.name] = figure
		log.Printf("%s: %s: %s (took %.1f s)", server, r.name, r.unit.format(figure), time.Since(began).Seconds())
	}
	return figures, nil
}
