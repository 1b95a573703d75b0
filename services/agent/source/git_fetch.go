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

// maxSnapshots is how many earlier commits a server is told of, so that it leaves out the files they share.
const maxSnapshots = 16

// withCommit calls use with a commit, which is fetched if need be. If the mirror turns out to be damaged, by a crash
// for one, it is emptied and use is called again.
func (c *connection) withCommit(ctx context.Context, id plumbing.Hash, use func(*mirror, *object.Commit) error) error {
	return c.withMirror(ctx, func(m *mirror) error {
		attempt := func() error {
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
		}

		if err := attempt(); !errors.Is(err, errMissing) {
			return err
		}

		if err := m.empty(); err != nil {
			return err
		}

		return attempt()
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

	if listed.offers.Supports(capability.Shallow) {
		known := m.noted(snapshotsFile)

		err := c.fetchPack(ctx, m, listed, wish{wants: []plumbing.Hash{id}, haves: known, shallow: true})
		if err == nil {
			commit, err := m.commit(id)
			if err != nil {
				return err
			}

			return m.note(snapshotsFile, append(known[max(0, len(known)-maxSnapshots+1):], commit.Hash))
		}

		if errors.Is(err, ErrTooLarge) || errors.Is(err, errMissing) {
			return err
		}
	}

	if listed, err = c.refs(ctx, began); err != nil {
		return err
	}

	if err := c.fetchHistory(ctx, m, listed, id); err != nil {
		return err
	}

	if !m.has(id) {
		return fmt.Errorf("commit %s %w", id, ErrNotFound)
	}

	return nil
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

// maxHaves keeps a server's acknowledgements within its buffers, since they are read only after all has been sent.
const maxHaves = 256
