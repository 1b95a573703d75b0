package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

const (
	// maxSnapshots is how many earlier commits a server is told of, so that it leaves out the files they share.
	maxSnapshots = 16
	// maxHaves keeps a server's acknowledgements within its buffers, since they are read only after all has been sent.
	maxHaves = 256
)

// withCommit calls use with a commit, which is fetched if need be.
func (c *connection) withCommit(ctx context.Context, id plumbing.Hash, use func(*mirror, *object.Commit) error) error {
	return c.withMirror(ctx, func(m *mirror) error {
		if !m.has(id) {
			if err := c.fetchCommit(ctx, m, id); err != nil {
				return err
			}
		}

		commit, err := m.commit(id)
		if err != nil {
			return err
		}

		return use(m, commit)
	})
}

// fetchCommit asks for the one commit without its history. Not every server hands out a commit that is no ref's
// tip, so failing that, it looks in the history of all branches and tags.
func (c *connection) fetchCommit(ctx context.Context, m *mirror, id plumbing.Hash) error {
	began := time.Now()

	listed, err := c.refs(ctx, time.Time{})
	if err != nil {
		return err
	}

	var refusal error

	if listed.offers.Supports(capability.Shallow) {
		want, _ := listed.tipAt(id)

		refusal = c.fetchSnapshot(ctx, m, listed, want)
		if refusal == nil || errors.Is(refusal, ErrTooLarge) || errors.Is(refusal, errMissing) {
			return refusal
		}
	}

	if listed, err = c.refs(ctx, began); err != nil {
		return err
	}

	// A tip was not refused for what it is, and asking for far more would not help.
	if _, isTip := listed.tipAt(id); isTip && refusal != nil {
		return refusal
	}

	if err := c.fetchHistory(ctx, m, listed, id); err != nil {
		return err
	}

	if !m.has(id) {
		return fmt.Errorf("commit %s %w", id, ErrNotFound)
	}

	return nil
}

// tipAt returns what to ask for to get a commit, which is an annotated tag if that is a ref that leads to it.
func (r *refs) tipAt(commit plumbing.Hash) (want plumbing.Hash, isTip bool) {
	for name, tip := range r.commits {
		if tip == commit {
			return r.advertised(name), true
		}
	}

	return commit, false
}

func (c *connection) fetchSnapshot(ctx context.Context, m *mirror, listed *refs, want plumbing.Hash) error {
	known := m.noted(snapshotsFile)
	if err := c.fetchPack(ctx, m, listed, wish{wants: []plumbing.Hash{want}, haves: known, shallow: true}); err != nil {
		return err
	}

	commit, err := m.commit(want)
	if err != nil {
		return err
	}

	return m.note(snapshotsFile, append(known[max(0, len(known)-maxSnapshots+1):], commit.Hash))
}

// fetchHistory fetches all that leads to the branches and tags, and to any other ref that is at one of these commits.
func (c *connection) fetchHistory(ctx context.Context, m *mirror, listed *refs, commits ...plumbing.Hash) error {
	var tips, wants []plumbing.Hash

	known := m.noted(historyFile)
	here := make(map[plumbing.Hash]bool, len(known))

	for _, commit := range known {
		here[commit] = true
	}

	for name, commit := range listed.commits {
		if !strings.HasPrefix(name, branchPrefix) && !strings.HasPrefix(name, tagPrefix) && !slices.Contains(commits, commit) {
			continue
		}

		if tips = append(tips, commit); !here[commit] {
			wants = append(wants, listed.advertised(name))
		}
	}

	if len(wants) == 0 {
		return nil
	}

	if err := c.fetchPack(ctx, m, listed, wish{wants: wants, haves: known[:min(len(known), maxHaves)]}); err != nil {
		return err
	}

	return m.note(historyFile, tips)
}
