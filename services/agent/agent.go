// Package agent makes Applications deploy. It renders their sources, compares the result with a cluster, syncs, and reports
// back. It is a client of the gateway, and reaches neither NATS nor Postgres.
//
// Whatever must survive a crash is in the application's status. So each [turn] starts from what is stored, does at most
// one step, and reports it before the next.
package agent

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/services/agent/carrier"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/render"
	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/agent/uplink"
)

// Config is what an agent works with.
type Config struct {
	Gateway *rest.Config
	// Namespace is the control namespace that it serves.
	Namespace string
	// InCluster is what the destination in-cluster means. Without it there is no such destination.
	InCluster *rest.Config
	// AllowExec lists the programs that a registered cluster may have the agent run for its credentials.
	AllowExec []string
	CacheDir  string
	Plugins   []render.Plugin
	// Worker is the command line of a process that runs [render.Work].
	Worker []string
	// Refresh is how often each source is looked at unasked, before up to half as much again is added at random.
	Refresh time.Duration
	// Observe, if set, is told nil while a gateway answers, and otherwise why none does.
	Observe func(error)
}

const (
	// DefaultRefresh is Argo CD's.
	DefaultRefresh = 2 * time.Minute
	// workers mostly wait: for git, for a cluster or for the gateway.
	workers = 64
)

// Run serves until ctx ends.
func Run(ctx context.Context, config Config) error {
	config.Refresh = cmp.Or(config.Refresh, DefaultRefresh)

	fetcher, err := source.NewFetcher(config.CacheDir)
	if err != nil {
		return err
	}

	defer fetcher.Close()

	renderer := render.New(render.Config{Fetcher: fetcher, Plugins: config.Plugins, Worker: config.Worker})
	defer renderer.Close()

	return uplink.Run(ctx, config.Gateway, config.Namespace, func(ctx context.Context, link *uplink.Link) {
		for ctx.Err() == nil {
			(&shift{Config: config, link: link, fetcher: fetcher, renderer: renderer}).run(ctx)
		}
	}, config.Observe)
}

// shift is a stretch of time in which this agent is the one that acts.
type shift struct {
	Config

	link     *uplink.Link
	fetcher  *source.Fetcher
	renderer *render.Renderer

	tracker  manifest.Tracker
	clusters *cluster.Pool
	agenda   *agenda
	trials   trials
}

// run ends with ctx, or when the clusters' caches have to be built anew.
func (s *shift) run(ctx context.Context) {
	var working sync.WaitGroup

	ctx, cancel := context.WithCancel(ctx)
	s.tracker, s.agenda = trackerOf(s.link.View(), s.Namespace), newAgenda(s.Refresh)
	projects := carrier.New(s.link, s.Namespace, s.tracker)
	s.clusters = cluster.NewPool(ctx, cluster.Config{
		InCluster: s.InCluster, AllowExec: s.AllowExec, Tracker: s.tracker, Idle: max(cluster.DefaultIdle, 4*s.Refresh),
		Settings: func() map[string]string { return configMap(s.link.View(), s.Namespace, settingsMap) },
		Changed: func(instance string) {
			if !projects.Drifted(instance) {
				s.agenda.stirred(s.tracker.Application(instance))
			}
		},
	})

	defer working.Wait()
	defer s.agenda.close()
	defer cancel()

	slog.InfoContext(ctx, "the agent is acting", "namespace", s.Namespace)
	s.reviewAll()
	working.Go(func() { projects.Run(ctx, s.clusters) })

	crew := newCrew(&working)

	working.Go(func() {
		s.agenda.work(func(key events.Key, turn func()) { crew.add(s.clusterNamedBy(key), turn) },
			func(key events.Key, notes *notes) time.Duration { return s.take(ctx, key, notes) })
	})

	for {
		select {
		case <-ctx.Done():
			return
		case question := <-s.link.Questions():
			working.Go(func() { s.answer(ctx, question) })
		case key := <-s.link.Changes():
			if key.Resource == argocd.Applications {
				s.agenda.changed(key)
			} else if projects.Changed(key) {
				continue
			} else if s.reviewAll(); s.tracker != trackerOf(s.link.View(), s.Namespace) {
				return
			}
		}
	}
}

// reviewAll is the answer to any change of a project, a repository, a cluster or a setting.
func (s *shift) reviewAll() {
	for record := range s.link.View().Scan(kinds.Query{Scope: events.Scope{Resource: argocd.Applications}}) {
		s.agenda.reviewed(record.Key)
	}
}

// trackerOf gives every installation but Argo CD's usual one a name by default, so that two agents on one cluster never
// prune each other's objects.
func trackerOf(view kinds.View, controlNamespace string) manifest.Tracker {
	installation, named := configMap(view, controlNamespace, settingsMap)["installationID"]
	if !named && controlNamespace != argocd.Namespace {
		installation = controlNamespace
	}

	return manifest.Tracker{ControlNamespace: controlNamespace, Installation: installation}
}
