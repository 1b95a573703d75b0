package imports

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/agents"
)

// Config is what background imports work with.
type Config struct {
	Log      *log.Log
	Store    *state.Store
	Bus      *bus.Bus
	Builders *agents.Switchboard
}

// seat names the lease of the gateway that imports. No control namespace has a slash.
const seat = "imports/"

var (
	importer        = events.Actor{Name: "system:image-importer"}
	importerOptions = events.Options{FieldManager: "decklog-importer"}
)

// Run imports in the background until ctx ends, whenever there is a builder and this gateway holds the lease. So a source
// is looked up once, however many gateways and builders there are. The lease only saves work: two gateways that overlap
// record the same thing once.
func Run(ctx context.Context, with Config) {
	name := rand.Text()
	own := lease.Lease{Namespace: seat, Holder: name, Line: name}
	leader := &leader{Config: with, leases: lease.NewTable(with.Log), own: own}

	for ctx.Err() == nil {
		changed := with.Builders.Changed()

		if leader.claim(ctx) {
			leader.lead(ctx)
		}

		select {
		case <-time.After(link.Heartbeat):
		case <-changed:
		case <-ctx.Done():
		}
	}
}

type leader struct {
	Config

	leases *lease.Table
	own    lease.Lease
}

// claim takes or renews the lease, if there is any importing to do.
func (l *leader) claim(ctx context.Context) bool {
	if !l.Builders.HasBuilder() {
		return false
	}

	ctx, cancel := context.WithTimeout(ctx, link.Term)
	defer cancel()

	granted, err := l.switchOn(ctx)
	if granted {
		granted, err = l.leases.Claim(ctx, l.own, link.Term)
	}

	if err != nil {
		slog.DebugContext(ctx, "cannot take up the import of images; will try again", "error", err)
	}

	return granted
}

// switchOn tells the rules that there are builders to import, unless that has been settled, and reports whether they do.
func (l *leader) switchOn(ctx context.Context) (bool, error) {
	snapshot := l.Store.Current()

	settings := snapshot.Get(config.ImagesKey)
	if on, settled := config.BackgroundImport(snapshot); settled || settings == nil {
		return on, nil
	}

	outcome, err := l.Bus.Submit(ctx, events.Command{
		Action: events.Patch, Target: config.ImagesKey, Actor: importer, Options: importerOptions,
		Reason: "a builder has started", MediaType: string(types.MergePatchType),
		Payload: fmt.Appendf(nil, `{"metadata":{"resourceVersion":"%s","annotations":{%q:"true"}}}`,
			settings.Position, config.BackgroundImportAnnotation),
	}.Issued(time.Now()))
	if err != nil {
		return false, err
	}

	if _, err := l.Store.Latest(ctx); err != nil {
		return false, err
	}

	return outcome.Refusal == nil, outcome.Err()
}

// lead works for as long as the lease can be renewed.
func (l *leader) lead(ctx context.Context) {
	var working sync.WaitGroup

	term, end := context.WithCancel(ctx)

	working.Go(func() {
		defer end()

		if err := newAgenda(l.Config).keep(term); err != nil && term.Err() == nil {
			slog.WarnContext(ctx, "the import of images lost its place, and will look at every stream again", "error", err)
		}
	})

	for term.Err() == nil {
		select {
		case <-time.After(2 * link.Heartbeat):
			if !l.claim(term) {
				end()
			}
		case <-term.Done():
		}
	}

	end()
	working.Wait()
}
