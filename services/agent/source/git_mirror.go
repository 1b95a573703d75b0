package source

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/klauspost/compress/s2"
)

// errMissing means that a mirror lacks an object, or holds it damaged.
var errMissing = errors.New("an object is missing")

// mirror holds the objects that have been fetched from one repository. Each is a file, named by its hash: one byte
// for its type, then its content in S2. Nothing is synced, since all is checked when read and can be fetched again.
//
// Two more files list commits that a server need not send again.
type mirror struct {
	*folder

	largest int64 // object
}

const (
	snapshotsFile = "snapshots" // commits that are here with all their files
	historyFile   = "history"   // commits that are here with all their ancestors too
)

// withMirror gives one caller at a time the repository's mirror. If that turns out to be damaged, by a crash for one,
// it is emptied and use is called again.
func (r *remote) withMirror(ctx context.Context, use func(*mirror) error) error {
	held := r.cache.hold(mirrorPrefix + r.key)
	defer r.cache.release(held)

	select {
	case held.turn <- struct{}{}:
		defer func() { <-held.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}

	m := &mirror{held, r.limits.file}

	// A large one is emptied too: if it is always in use, the cache never removes it.
	if held.size.Load() <= r.limits.expanded {
		if err := use(m); !errors.Is(err, errMissing) {
			return err
		}
	}

	if err := held.empty(); err != nil {
		return err
	}

	return use(m)
}

func (m *mirror) path(id plumbing.Hash) string {
	name := id.String()

	return filepath.Join(m.dir, name[:2], name[2:])
}

func (m *mirror) write(kind plumbing.ObjectType, content []byte) (plumbing.Hash, error) {
	id := plumbing.ComputeHash(kind, content)
	if m.has(id) {
		return id, nil
	}

	stored := append([]byte{byte(kind)}, s2.Encode(nil, content)...) //nolint:gosec // types are 1 to 4
	m.size.Add(onDisk(int64(len(stored))))

	return id, writeFile(m.path(id), stored)
}

func writeFile(name string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}

	return os.WriteFile(name, content, 0o600)
}

func (m *mirror) has(id plumbing.Hash) bool {
	_, err := os.Stat(m.path(id))

	return err == nil
}

func (m *mirror) read(id plumbing.Hash) (plumbing.ObjectType, []byte, error) {
	if stored, _ := os.ReadFile(m.path(id)); len(stored) > 0 {
		kind, encoded := plumbing.ObjectType(stored[0]), stored[1:] //nolint:gosec // the hash covers it

		if size, err := s2.DecodedLen(encoded); err == nil && int64(size) <= m.largest {
			if content, err := s2.Decode(nil, encoded); err == nil && plumbing.ComputeHash(kind, content) == id {
				return kind, content, nil
			}
		}
	}

	return plumbing.InvalidObject, nil, fmt.Errorf("%w: %s", errMissing, id)
}

// maxStructure bounds a commit, a tag or a folder's listing, which take several times their size once decoded.
const maxStructure = 8 << 20

func (m *mirror) decode(id plumbing.Hash, into object.Object) error {
	kind, content, err := m.read(id)

	switch {
	case err != nil:
		return err
	case kind != into.Type():
		return fmt.Errorf("%s is a %s, not a %s: %w", id, kind, into.Type(), plumbing.ErrInvalidType)
	case len(content) > maxStructure:
		return tooLarge("the "+kind.String()+" "+id.String(), maxStructure)
	}

	var encoded plumbing.MemoryObject

	encoded.SetType(kind)

	if _, err := encoded.Write(content); err != nil {
		return err
	}

	return into.Decode(&encoded)
}

// commit reads a commit, or the one that an annotated tag names: Argo CD records those as revisions.
func (m *mirror) commit(id plumbing.Hash) (*object.Commit, error) {
	var (
		tag    object.Tag
		commit object.Commit
	)

	for m.decode(id, &tag) == nil {
		id = tag.Target
	}

	return &commit, m.decode(id, &commit)
}

// commitsWith returns the commits, here or listed, whose names begin with some digits.
func (m *mirror) commitsWith(digits string, listed *refs) []string {
	var found []string

	for _, commit := range listed.commits {
		if name := commit.String(); strings.HasPrefix(name, digits) {
			found = append(found, name)
		}
	}

	files, _ := os.ReadDir(filepath.Join(m.dir, digits[:2]))

	for _, file := range files {
		name := digits[:2] + file.Name()
		if strings.HasPrefix(name, digits) && m.decode(plumbing.NewHash(name), &object.Commit{}) == nil {
			found = append(found, name)
		}
	}

	slices.Sort(found)

	return slices.Compact(found)
}

// noted returns the commits that one of the two lists holds.
func (m *mirror) noted(file string) []plumbing.Hash {
	var commits []plumbing.Hash

	content, _ := os.ReadFile(filepath.Join(m.dir, file)) //nolint:gosec // one of two constants

	for name := range strings.FieldsSeq(string(content)) {
		if plumbing.IsHash(name) {
			commits = append(commits, plumbing.NewHash(name))
		}
	}

	return commits
}

func (m *mirror) note(file string, commits []plumbing.Hash) error {
	var content []byte
	for _, commit := range commits {
		content = fmt.Appendln(content, commit)
	}

	return writeFile(filepath.Join(m.dir, file), content)
}
