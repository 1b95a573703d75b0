// Package bundle holds the files that go into a build.
//
// Their names and links are a user's, so they never reach a file system: the tree is in memory, and the content in one
// spool file. A link is only text here, and cannot lead to a file of the builder's.
package bundle

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxEntries    = 500_000
	maxPathLength = 1024
	maxHops       = 40
)

// Store is the spool and the allowance that one build's folders share. It is for one goroutine.
type Store struct {
	spool   *os.File
	end     int64 // of the spool
	limit   int64
	size    int64
	entries int
}

// NewStore returns a store in dir for this many bytes.
func NewStore(dir string, limit int64) (*Store, error) {
	spool, err := os.CreateTemp(dir, "sources-")

	return &Store{spool: spool, limit: limit}, err
}

// Close ends the use of the store's folders.
func (s *Store) Close() error { return s.spool.Close() }

func (s *Store) charge(size int64) error {
	if size < 0 || size > s.limit-s.size {
		return fmt.Errorf("the build's inputs exceed the limit of %d bytes", s.limit)
	}

	s.size += size

	return nil
}

// keep spools all that a reader has.
func (s *Store) keep(content io.Reader) (*io.SectionReader, error) {
	start := s.end
	size, err := io.Copy(s.spool, io.LimitReader(content, s.limit-s.size+1))
	s.end += size

	return io.NewSectionReader(s.spool, start, size), errors.Join(err, s.charge(size))
}

// node is a folder, a regular file or a symbolic link.
type node struct {
	mode     fs.FileMode
	modified time.Time
	children map[string]*node
	size     int64
	open     func() (io.ReadCloser, error)
	target   string
}

func newFolder() *node {
	return &node{mode: fs.ModeDir | 0o755, modified: time.Now(), children: map[string]*node{}}
}

// Folder is a tree of files. What is added to it replaces what had that name, except that folders merge.
type Folder struct {
	store *Store
	root  *node
}

// Folder returns an empty one.
func (s *Store) Folder() Folder { return Folder{s, newFolder()} }

// put places a node, and makes the folders that lead to it.
func (f Folder) put(name string, added *node) error {
	clean := path.Clean(name)

	switch {
	case len(name) > maxPathLength || len(added.target) > maxPathLength:
		return fmt.Errorf("a path is longer than %d bytes", maxPathLength)
	case clean == "." && added.mode.IsDir():
		return nil
	case clean == "." || !filepath.IsLocal(clean) || strings.ContainsRune(clean, 0):
		return fmt.Errorf("the file name %q is not allowed", name)
	}

	at, parts := f.root, strings.Split(clean, "/")

	for i, part := range parts {
		next, isLast := at.children[part], i == len(parts)-1

		switch {
		case isLast && (next == nil || !next.mode.IsDir() || !added.mode.IsDir()):
			next = added
		case next == nil:
			next = newFolder()
		case !next.mode.IsDir():
			return fmt.Errorf("%q lies below %q, which is not a folder", name, part)
		default:
			at = next

			continue
		}

		if f.store.entries++; f.store.entries > maxEntries {
			return fmt.Errorf("the build's inputs have more than %d files and folders", maxEntries)
		}

		at.children[part], at = next, next
	}

	return nil
}

// Add adds a regular file.
func (f Folder) Add(name string, mode fs.FileMode, content io.Reader) error {
	return f.add(name, &node{mode: mode.Perm(), modified: time.Now()}, content)
}

func (f Folder) add(name string, file *node, content io.Reader) error {
	kept, err := f.store.keep(content)
	if err != nil {
		return err
	}

	file.size = kept.Size()
	file.open = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(kept, 0, kept.Size())), nil }

	return f.put(name, file)
}

// Graft places another folder under a name that is free.
func (f Folder) Graft(name string, other Folder) error { return f.put(name, other.root) }

// find follows links as far as they stay inside.
func (f Folder) find(name string) (*node, error) {
	trail, parts := []*node{f.root}, strings.Split(name, "/")

	for hops := 0; len(parts) > 0; {
		part := parts[0]
		parts = parts[1:]
		next := trail[len(trail)-1].children[part]

		switch {
		case part == "" || part == ".":
		case part == ".." && len(trail) > 1:
			trail = trail[:len(trail)-1]
		case part == ".." || next != nil && (path.IsAbs(next.target) || hops > maxHops):
			return nil, fmt.Errorf("%q leads out of the source, or in a circle", name)
		case next == nil:
			return nil, fmt.Errorf("%q: %w", name, fs.ErrNotExist)
		case next.mode&fs.ModeSymlink != 0:
			parts = append(strings.Split(next.target, "/"), parts...)
			hops++
		default:
			trail = append(trail, next)
		}
	}

	return trail[len(trail)-1], nil
}

// Sub returns a folder within, which shares its files.
func (f Folder) Sub(name string) (Folder, error) {
	found, err := f.find(name)
	if err == nil && !found.mode.IsDir() {
		err = fmt.Errorf("%q is not a folder", name)
	}

	return Folder{f.store, found}, err
}

// MaxText is the size of the largest file that [Folder.Read] reads.
const MaxText = 1 << 20

// ReadText is [Folder.Read] for text as editors save it: a byte order mark is dropped, and may say that it is UTF-16.
func (f Folder) ReadText(name string) (string, error) {
	content, err := f.Read(name)
	if err != nil {
		return "", err
	}

	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)

	return text, err
}

// Read returns the content of a file. If there is none, the error is [fs.ErrNotExist].
func (f Folder) Read(name string) (string, error) {
	found, err := f.find(name)

	switch {
	case err != nil:
		return "", err
	case !found.mode.IsRegular():
		return "", fmt.Errorf("%q is not a file", name)
	case found.size > MaxText:
		return "", fmt.Errorf("%q is larger than %d bytes", name, MaxText)
	}

	var text strings.Builder

	err = found.copyTo(&text)

	return text.String(), err
}

func (n *node) copyTo(w io.Writer) error {
	content, err := n.open()
	if err != nil {
		return err
	}
	defer content.Close()

	_, err = io.Copy(w, content)

	return err
}
