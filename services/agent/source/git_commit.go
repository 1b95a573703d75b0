package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing/object"
)

// Refs returns the names of a git repository's branches and tags, in order.
func (f *Fetcher) Refs(ctx context.Context, access Access) (branches, tags []string, err error) {
	r, err := f.remote(access, gitProtocol)
	if err != nil {
		return nil, nil, err
	}

	listed, err := r.refs(ctx, time.Now())
	if err != nil {
		return nil, nil, r.blame(err)
	}

	return listed.under(branchPrefix), listed.under(tagPrefix), nil
}

// Commit describes a git commit.
type Commit struct {
	Author, Committer string // Name <address>

	Date    time.Time
	Message string
	Tags    []string // those that point at it
}

// Commit describes the commit with this full name.
func (f *Fetcher) Commit(ctx context.Context, access Access, commit string) (*Commit, error) {
	r, found, err := f.readCommit(ctx, access, commit)
	if err != nil {
		return nil, err
	}

	listed, err := r.refs(ctx, time.Now().Add(-brief))
	if err != nil {
		return nil, r.blame(err)
	}

	tags := slices.DeleteFunc(listed.under(tagPrefix), func(tag string) bool {
		return listed.commits[tagPrefix+tag] != found.Hash
	})

	return &Commit{
		found.Author.String(), found.Committer.String(), found.Author.When.UTC(), strings.TrimSpace(found.Message), tags,
	}, nil
}

// ErrUnverified means that a commit is not signed by any of the given keys.
var ErrUnverified = errors.New("no valid signature")

// Verify returns the id of the OpenPGP key that signed a commit, as the 16 digits of its primary key.
func (f *Fetcher) Verify(ctx context.Context, access Access, commit string, armoredKeys []string) (keyID string, err error) {
	r, found, err := f.readCommit(ctx, access, commit)
	if err != nil {
		return "", err
	}

	if found.PGPSignature == "" {
		return "", r.blame(fmt.Errorf("%w: commit %s is not signed", ErrUnverified, commit))
	}

	for _, key := range armoredKeys {
		if signer, err := found.Verify(key); err == nil {
			return signer.PrimaryKey.KeyIdString(), nil
		}
	}

	return "", r.blame(fmt.Errorf("%w: the signature of commit %s is not that of a known, valid key", ErrUnverified, commit))
}

func (f *Fetcher) readCommit(ctx context.Context, access Access, name string) (r *remote, found *object.Commit, err error) {
	id, err := parseCommit(name)
	if err != nil {
		return nil, nil, err
	}

	if r, err = f.remote(access, gitProtocol); err != nil {
		return nil, nil, err
	}

	err = r.connect(ctx, f.limits.fetchTime, func(ctx context.Context, c *connection) error {
		return c.withCommit(ctx, id, func(_ *mirror, commit *object.Commit) error {
			found = commit

			return nil
		})
	})

	return r, found, r.blame(err)
}
