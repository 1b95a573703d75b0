package source

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
)

const (
	branchPrefix = "refs/heads/"
	tagPrefix    = "refs/tags/"
)

var shortCommit = regexp.MustCompile(`^[\da-fA-F]{7,39}$`)

type gitStore struct {
	*remote

	prefix string // of the tags that versions are read from
}

func (s gitStore) resolve(ctx context.Context, revision string, notBefore time.Time) (string, error) {
	if plumbing.IsHash(revision) {
		return strings.ToLower(revision), nil
	}

	listed, err := s.refs(ctx, notBefore)
	if err != nil {
		return "", err
	}

	if commit, found := listed.find(cmp.Or(revision, "HEAD"), s.prefix); found {
		return commit.String(), nil
	}

	switch {
	case len(listed.commits) == 0:
		return "", fmt.Errorf("revision %q %w: the repository is empty", revision, ErrNotFound)
	case shortCommit.MatchString(revision):
		commit, err := s.expand(ctx, strings.ToLower(revision), notBefore)

		return string(commit), err
	case s.prefix != "":
		return "", fmt.Errorf("revision %q %w among the tags that begin with %q", revision, ErrNotFound, s.prefix)
	default:
		return "", fmt.Errorf("revision %q %w: no branch, tag or commit matches it", revision, ErrNotFound)
	}
}

// find prefers, as Argo CD does, a version to a name, and a branch to a tag.
func (r *refs) find(revision, prefix string) (plumbing.Hash, bool) {
	names := []string{revision, branchPrefix + revision, tagPrefix + revision, "refs/" + revision}

	if allowed := rangeOf(revision); allowed != nil {
		if tag, found := highest(slices.Values(r.under(tagPrefix)), prefix, allowed); found {
			return r.commits[tagPrefix+tag], true
		}
	} else if prefix != "" && isVersion(revision) {
		names = []string{tagPrefix + prefix + revision}
	}

	for _, name := range names {
		if commit, found := r.commits[name]; found {
			return commit, true
		}
	}

	return plumbing.ZeroHash, false
}

// text is a short answer that is remembered.
type text string

func (t text) size() int { return len(t) }

// expand finds the commit that begins with some digits. No server will say, so it may take the whole history.
func (r *remote) expand(ctx context.Context, digits string, notBefore time.Time) (text, error) {
	return remember(ctx, r, "commit "+digits, notBefore, func(ctx context.Context, c *connection) (found text, err error) {
		listed, err := r.refs(ctx, notBefore)
		if err != nil {
			return "", err
		}

		err = c.withMirror(ctx, func(m *mirror) error {
			matches := m.commitsWith(digits, listed)
			if len(matches) == 0 {
				if err := c.fetchHistory(ctx, m, listed); err != nil {
					return err
				}

				matches = m.commitsWith(digits, listed)
			}

			switch len(matches) {
			case 0:
				return fmt.Errorf("revision %q %w: no branch, tag or commit matches it", digits, ErrNotFound)
			case 1:
				found = text(matches[0])

				return nil
			default:
				return fmt.Errorf("revision %q is ambiguous: %d commits begin with it", digits, len(matches))
			}
		})

		return found, err
	})
}

func (s gitStore) locate(_ context.Context, resolved string) (string, unpacker, error) {
	id, err := parseCommit(resolved)

	return id.String(), func(ctx context.Context, c *connection, t *tree) error {
		return c.withCommit(ctx, id, func(m *mirror, commit *object.Commit) error {
			if err := t.clear(); err != nil {
				return err
			}

			return checkout{m, t, s.Repository.EnableLFS}.folder(ctx, "", commit.TreeHash)
		})
	}, err
}

func parseCommit(resolved string) (plumbing.Hash, error) {
	if !plumbing.IsHash(resolved) {
		return plumbing.ZeroHash, fmt.Errorf("%q is not the full name of a commit", resolved)
	}

	return plumbing.NewHash(resolved), nil
}

// checkout copies a commit's files out of a mirror.
type checkout struct {
	from    *mirror
	to      *tree
	wantLFS bool
}

func (c checkout) folder(ctx context.Context, prefix string, id plumbing.Hash) error {
	var listed object.Tree
	if err := c.from.decode(id, &listed); err != nil {
		return err
	}

	for _, entry := range listed.Entries {
		err := ctx.Err()

		switch name := prefix + entry.Name; {
		case err != nil:
		case strings.Contains(entry.Name, "/"):
			err = fmt.Errorf("the file name %q is not allowed", name)
		case entry.Mode == filemode.Submodule:
			err = c.to.omit(omission{name: name, reason: "is a git submodule that is not fetched", commit: entry.Hash.String()})
		case entry.Mode == filemode.Dir:
			if err = c.to.folder(name); err == nil {
				err = c.folder(ctx, name+"/", entry.Hash)
			}
		default:
			err = c.file(name, entry)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

var (
	lfsPointer = []byte("version https://git-lfs.github.com/spec/v1\n")
	// A pointer in place of a picture does no harm. In place of one of these, it would be rendered.
	renderedExtensions = []string{".yaml", ".yml", ".json", ".jsonnet", ".libsonnet", ".tgz", ".tpl"}
)

func (c checkout) file(name string, entry object.TreeEntry) error {
	_, content, err := c.from.read(entry.Hash)

	switch {
	case err != nil:
		return err
	case entry.Mode == filemode.Symlink:
		return c.to.link(name, string(content))
	case bytes.HasPrefix(content, lfsPointer) && (c.wantLFS || slices.Contains(renderedExtensions, path.Ext(name))):
		return c.to.omit(omission{name: name, reason: "is kept in Git LFS, which is not supported"})
	default:
		return c.to.file(name, entry.Mode == filemode.Executable, int64(len(content)), bytes.NewReader(content))
	}
}
