package agents

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// ErrNoBuilder means that no builder could be asked.
var ErrNoBuilder = apierrors.NewServiceUnavailable(
	"no builder is running, and only a builder contacts registries: an administrator starts one with `decklog builder`")

// builderSeat begins the name of a builder's lease, where an agent's has its control namespace. No namespace has a slash.
const builderSeat = "builder/"

// builderAudience is that of one builder, by its id.
type builderAudience string

func (builderAudience) term() time.Duration { return link.BuilderTerm }

func (builderAudience) allow(reader kinds.Reader) error { return build.AuthorizeBuilder(reader) }

func (b builderAudience) needs(_ kinds.View, record *kinds.Record) bool {
	return link.IsNeededByBuilder(string(b), record)
}

func (builderAudience) candidates(view kinds.View, keys sets.Set[events.Key]) {
	keys.Insert(slices.Collect(kinds.KeysOf(build.Offered(view)))...)
	keys.Insert(slices.Collect(kinds.KeysOf(build.Started(view)))...)
}

func (builderAudience) affected(_ kinds.View, changed events.Key, keys sets.Set[events.Key]) bool {
	if changed.Resource == build.Builds {
		keys.Insert(changed)
	}

	return false
}

// admitBuilder returns the lease of the builder that a call is from.
func admitBuilder(call *pipeline.Call) (lease.Lease, error) {
	holder := call.Request().Header.Get(link.HolderHeader)
	id := link.BuilderID(holder)

	return lease.Lease{Namespace: builderSeat + id, Holder: id},
		cmp.Or(build.AuthorizeBuilder(call.Reader()), checkCaller(call, holder))
}

// AskBuilder puts a question to some builder, out of a project's share of the questions in flight. If that one hangs up
// it asks another, so a question to a builder must be safe to repeat. Refusals come back as API errors.
func (s *Switchboard) AskBuilder(ctx context.Context, project string, question link.Question) (jsontext.Value, error) {
	for _, held := range s.builders() {
		reply, err := s.ask(ctx, held, builderSeat+project, question)
		if !errors.Is(err, ErrNoAgent) && !errors.Is(err, errHungUp) {
			return reply, err
		}
	}

	return nil, ErrNoBuilder
}

// HasBuilder reports whether any builder holds a lease.
func (s *Switchboard) HasBuilder() bool { return len(s.builders()) > 0 }

// builders returns their leases in any order, but that those which have missed heartbeats come last.
func (s *Switchboard) builders() []lease.Lease {
	var lively, silent []lease.Lease

	for seat, held := range s.roster.Load().leases {
		switch {
		case !strings.HasPrefix(seat, builderSeat):
		case time.Until(held.Expires) > link.BuilderTerm-link.Term:
			lively = append(lively, held)
		default:
			silent = append(silent, held)
		}
	}

	rand.Shuffle(len(lively), func(i, j int) { lively[i], lively[j] = lively[j], lively[i] })

	return append(lively, silent...)
}
