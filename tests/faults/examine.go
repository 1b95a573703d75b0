//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/decklog/decklog/tests/faults/check"
	"github.com/decklog/decklog/tests/faults/traffic"
)

const (
	// catchUpTimeout is how long watchers and controllers get to finish once the faults are over.
	catchUpTimeout = time.Minute
	// fewestCalls lets the clients do a bit of everything, however few the faults.
	fewestCalls = 2000
)

// examine injects the faults into a running cluster under traffic, and then checks everything.
func examine(ctx context.Context, c *cluster, planned []fault) error {
	api, probes := c.all(gateway)[0].api, &prober{}
	if err := probes.prepare(ctx, api); err != nil {
		return err
	}
	target := traffic.Target{CAFile: api.CAFile, Token: api.Token}
	for _, s := range c.all(gateway) {
		target.Gateways = append(target.Gateways, s.api.URL)
	}
	clients, err := traffic.Start(ctx, traffic.Config{Target: target, Seed: c.options.seed, Rate: c.options.rate})
	if err != nil {
		return err
	}

	found := summary{seed: c.options.seed}
	for i, f := range planned {
		began := time.Now()
		t := &trial{cluster: c, prober: probes, clients: clients, random: dice(c.options.seed, i+1)}
		if err := t.run(ctx, f); err != nil {
			return fmt.Errorf("fault %d, %s: %w", i+1, f.name, err)
		}
		found.injected, found.took = append(found.injected, injected{f, t.resumed}), found.took+time.Since(began)
		fmt.Fprintf(os.Stdout, "%s %4d  %-34s %-13s writes resumed in %s, over in %s\n",
			began.Format("15:04:05.000"), i+1, f.name, t.victim, seconds(t.resumed), seconds(time.Since(began)))
	}

	for clients.Calls() < fewestCalls {
		if err := pause(ctx, retryPause); err != nil {
			return err
		}
	}
	stopping, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	history := clients.Stop(stopping)

	lost, err := probes.audit(stopping, api)
	if err != nil {
		return err
	}
	evidence, err := check.Gather(ctx, history, c.site(target))
	if err != nil {
		return err
	}
	report := evidence.Check()
	found.tally, found.events = history.Tally(), report.Events
	found.probes, found.lost = len(probes.acknowledged), report.Lost+lost

	fmt.Fprintf(os.Stdout, "\n%s\n%s", report, &found)
	return errors.Join(report.Err(), found.verdict(c.options.limit), c.checkLogs())
}

func (c *cluster) site(target traffic.Target) check.Site {
	site := check.Site{
		Target: target, DatabaseURL: c.database.url(c.database.primary.address), Binary: c.options.decklog,
		Secrets: []string{c.database.password},
	}
	for _, m := range c.members {
		site.Outputs = append(site.Outputs, m.logFile)
	}
	for _, n := range c.nodes {
		site.Outputs = append(site.Outputs, n.dir)
	}
	return site
}
