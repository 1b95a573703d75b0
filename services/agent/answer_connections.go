package agent

import (
	"context"
	"crypto/sha256"
	"maps"
	"sync"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

const (
	// trialLife is how long the result of a trial is given out before a read starts another.
	trialLife = time.Minute
	// firstTrialWait is how long a read waits for what has never been tried.
	firstTrialWait = 500 * time.Millisecond
	// trialsAtOnce bounds the connections that a long list opens.
	trialsAtOnce = 16
)

// trials remembers how each repository and cluster was doing, by a digest of how it is reached. Nothing is tried until
// someone asks.
type trials struct {
	mutex sync.Mutex
	all   map[[sha256.Size]byte]*trial
	room  chan struct{}
}

type trial struct {
	result message.ClusterInfo
	// used is when it was last asked for.
	used time.Time
	// running is closed when the attempt that is under way ends, and is nil between attempts.
	running chan struct{}
}

// attempt is a way to try one connection, and a digest of the settings that it goes by.
type attempt struct {
	settings [sha256.Size]byte
	run      func(context.Context) (message.ClusterInfo, error)
}

var (
	beingTried = message.ConnectionState{Status: "Unknown", Message: "the connection is being tested"}
	gone       = message.ConnectionState{Status: "Unknown", Message: "it is no longer registered"}
)

func (s *shift) connections(ctx context.Context, request link.ConnectionsRequest) ([]message.ClusterInfo, error) {
	attempts, started := s.attempts(request.Of), make([]*trial, len(request.Entries))

	var awaited []<-chan struct{}

	for i, entry := range request.Entries {
		if way, registered := attempts[entry]; registered {
			var pending <-chan struct{}

			if started[i], pending = s.trials.start(ctx, way, request.Afresh); pending != nil {
				awaited = append(awaited, pending)
			}
		}
	}

	patience := firstTrialWait
	if request.Afresh {
		patience = testPatience
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()

	for _, pending := range awaited {
		select {
		case <-pending:
		case <-ctx.Done():
		}
	}

	return s.trials.results(started), nil
}

func (s *shift) attempts(of argocd.SecretType) map[argocd.Entry]attempt {
	view, all := s.link.View(), map[argocd.Entry]attempt{}

	if of == argocd.ClusterSecret {
		for entry, registered := range s.store(of).WholeClusters(view) {
			all[entry] = attemptOf(&registered, registered.ConnectionState,
				func(ctx context.Context) (message.ClusterInfo, error) { return s.clusters.Probe(ctx, registered) })
		}

		return all
	}

	for entry, repository := range s.store(argocd.RepositorySecret).WholeRepositories(view) {
		access := s.accessTo(view, repository)
		all[entry] = attemptOf(&access, repository.ConnectionState,
			func(ctx context.Context) (none message.ClusterInfo, _ error) {
				return none, s.fetcher.Check(ctx, access)
			})
	}

	return all
}

// attemptOf does not try what is declared wrongly, and has a state that says so.
func attemptOf[Settings any](
	settings *Settings, declared message.ConnectionState, run func(context.Context) (message.ClusterInfo, error),
) attempt {
	encoded, _ := document.Encode(settings) // it has been decoded
	digest := sha256.Sum256(encoded)

	if declared.Status != "" {
		run = func(context.Context) (none message.ClusterInfo, _ error) {
			return none, mistakef("%s", declared.Message)
		}
	}

	return attempt{digest, run}
}

// start begins an attempt if one is due, and returns what to wait for if the last result will not do.
func (t *trials) start(ctx context.Context, way attempt, afresh bool) (*trial, <-chan struct{}) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	if t.all == nil {
		t.all, t.room = map[[sha256.Size]byte]*trial{}, make(chan struct{}, trialsAtOnce)
	}

	one := t.all[way.settings]
	if one == nil {
		one = &trial{result: message.ClusterInfo{ConnectionState: beingTried}}
		t.all[way.settings] = one
	}

	last := one.result.ConnectionState.AttemptedAt
	if one.used = time.Now(); one.running == nil && (afresh || last == nil || time.Since(last.Time) > trialLife) {
		one.running = make(chan struct{})

		go t.run(context.WithoutCancel(ctx), one, way)
	}

	if afresh || last == nil {
		return one, one.running
	}

	return one, nil
}

func (t *trials) run(ctx context.Context, one *trial, way attempt) {
	t.room <- struct{}{}

	ctx, cancel := context.WithTimeout(ctx, testPatience)
	defer cancel()

	result, err := way.run(ctx)
	if result.ConnectionState = (message.ConnectionState{Status: "Successful", AttemptedAt: now()}); err != nil {
		result.ConnectionState.Status, result.ConnectionState.Message = "Failed", tidy(err.Error())
	}

	<-t.room

	t.mutex.Lock()
	defer t.mutex.Unlock()

	close(one.running)
	one.result, one.running = result, nil
}

// results also forgets what nobody has asked about for an hour.
func (t *trials) results(of []*trial) (results []message.ClusterInfo) {
	t.mutex.Lock()
	defer t.mutex.Unlock()

	maps.DeleteFunc(t.all, func(_ [sha256.Size]byte, one *trial) bool { return time.Since(one.used) > time.Hour })

	for _, one := range of {
		if one == nil {
			one = &trial{result: message.ClusterInfo{ConnectionState: gone}}
		}

		results = append(results, one.result)
	}

	return results
}
