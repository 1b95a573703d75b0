package argocd

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// logsPoll is how often logs that are followed are asked for.
const logsPoll = time.Second

// A stream is one question after another, so that it keeps nothing in the agent, and is authorized again before each
// reply. repeat asks until next says that it is done, or until the call or the server ends.
func (i *Inquiry) repeat(stopping <-chan struct{}, next func(context.Context) (done bool, err error)) error {
	if err := i.call.BeginWatch(); err != nil {
		return err
	}

	ctx, cancel := context.WithCancel(i.call.Request().Context())
	defer cancel()

	go func() {
		select {
		case <-stopping:
			cancel()
		case <-ctx.Done():
		}
	}()

	// It can last for hours, and must not keep the state of its first moment alive.
	i.call.Snapshot = nil

	for {
		done, err := next(ctx)
		if ctx.Err() != nil {
			return nil
		} else if done || err != nil {
			return err
		}

		i.call.Rest()
	}
}

// WatchTree delivers the application's resource tree, and again whenever it has changed.
func (i *Inquiry) WatchTree(stopping <-chan struct{}, deliver func(...message.JSON[message.ResourceTree]) error) error {
	var known []byte

	return i.repeat(stopping, func(ctx context.Context) (bool, error) {
		tree, err := askWhile(ctx, i, link.NextTree, "its resources", known)
		if err := cmp.Or(i.renew(), err); err != nil {
			return true, err
		}

		digest := sha256.Sum256(tree.Bytes())
		if bytes.Equal(digest[:], known) {
			return false, deliver()
		}

		known = digest[:]

		return false, deliver(tree)
	})
}

// Logs delivers lines of the application's pods, and then an entry that marks the end, unless it is to follow them.
func (i *Inquiry) Logs(
	query *message.LogsQuery, stopping <-chan struct{}, deliver func(...message.JSON[message.LogEntry]) error,
) error {
	request := link.LogsRequest{Query: *query}
	until, _ := time.Parse(time.RFC3339Nano, query.UntilTime) // the agent refuses a bad one

	return i.repeat(stopping, func(ctx context.Context) (bool, error) {
		follows := query.Follow && !query.Previous && (until.IsZero() || time.Now().Before(until))

		page, err := decoded(askWhile(ctx, i, link.Logs, "its logs", request))
		if err := cmp.Or(i.renew(), err); err != nil {
			return true, err
		}

		done := !page.More && !follows
		if now := time.Now(); done {
			page.Entries = append(page.Entries,
				message.LogEntry{Last: true, TimeStamp: metav1.NewTime(now), TimeStampStr: now.UTC().Format(time.RFC3339Nano)})
		}

		entries := make([]message.JSON[message.LogEntry], len(page.Entries))
		for n := range entries {
			if entries[n], err = message.Encode(&page.Entries[n]); err != nil {
				return true, err
			}
		}

		if request.After, err = page.After, deliver(entries...); err == nil && !done && !page.More {
			select {
			case <-time.After(logsPoll):
			case <-ctx.Done():
			}
		}

		return done, err
	})
}
