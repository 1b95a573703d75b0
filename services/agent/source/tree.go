package source

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
)

const (
	maxDepth      = 100
	maxPathLength = 1024
)

// tree writes the files of one revision. Links are made last, so that nothing is written through one.
type tree struct {
	root    *os.Root
	limits  limits
	folders map[string]bool
	links   []link
	omitted omissions
	count   int
	size    int64
}

type link struct{ name, target string }

// writeTree fills a folder of the cache completely, or leaves it empty.
func writeTree(into *folder, limits limits, write func(*tree) error) (err error) {
	defer func() {
		if err != nil {
			err = errors.Join(err, into.empty())
		}
	}()

	if err := os.Mkdir(into.dir, 0o700); err != nil {
		return err
	}

	root, err := os.OpenRoot(into.dir)
	if err != nil {
		return err
	}
	defer root.Close()

	t := &tree{root: root, limits: limits, folders: map[string]bool{".": true}}
	if err := write(t); err != nil {
		return err
	}

	if err := t.makeLinks(); err != nil {
		return err
	}

	into.size.Store(t.size)
	into.omitted.Store(t.omitted.withLinks(t.links))

	return nil
}

// clear undoes what has been written, for another try.
func (t *tree) clear() error {
	written, err := fs.ReadDir(t.root.FS(), ".")
	for _, entry := range written {
		err = errors.Join(err, t.root.RemoveAll(entry.Name()))
	}

	*t = tree{root: t.root, limits: t.limits, folders: map[string]bool{".": true}}

	return err
}

// isGitDir matches a folder that git, run by a plugin, would take settings and hooks from.
func isGitDir(name string) bool { return strings.EqualFold(name, ".git") }

// admit checks a name, counts it against the limits, and makes the folders that lead to it.
func (t *tree) admit(name string, size int64) error {
	parts := strings.Split(name, "/")
	t.count++
	t.size += onDisk(size)

	switch {
	case len(name) > maxPathLength || len(parts) > maxDepth:
		return fmt.Errorf("%w: a path is longer than %d bytes or deeper than %d folders", ErrTooLarge, maxPathLength, maxDepth)
	case path.Clean(name) != name || name == "." || !filepath.IsLocal(name) || slices.ContainsFunc(parts, isGitDir):
		return fmt.Errorf("the file name %q is not allowed", name)
	case size > t.limits.file:
		return tooLarge(fmt.Sprintf("%q", name), t.limits.file)
	case t.size > t.limits.expanded:
		return tooLarge("the size of all files", t.limits.expanded)
	case t.count > t.limits.files:
		return fmt.Errorf("%w: there are more than %d files and folders", ErrTooLarge, t.limits.files)
	}

	if parent := path.Dir(name); !t.folders[parent] {
		return t.folder(parent)
	}

	return nil
}

func (t *tree) folder(name string) error {
	if err := t.admit(name, 0); err != nil || t.folders[name] {
		return err
	}

	t.folders[name] = true

	return t.root.Mkdir(name, 0o755)
}

func (t *tree) file(name string, executable bool, size int64, content io.Reader) error {
	if err := t.admit(name, size); err != nil {
		return err
	}

	mode := fs.FileMode(0o644)
	if executable {
		mode = 0o755
	}

	file, err := t.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, mode)
	if err != nil {
		return err
	}

	_, err = io.CopyN(file, content, size)

	return errors.Join(err, file.Close())
}

func (t *tree) link(name, target string) error {
	if len(target) > maxPathLength || path.IsAbs(target) || !filepath.IsLocal(path.Join(path.Dir(name), target)) {
		return fmt.Errorf("the link %q leads out of the repository", name)
	}

	t.links = append(t.links, link{name, target})

	return t.admit(name, 0)
}

func (t *tree) omit(omitted omission) error {
	t.omitted = append(t.omitted, omitted)

	return t.admit(omitted.name, 0)
}

func (t *tree) makeLinks() error {
	for _, l := range t.links {
		if err := t.root.Symlink(l.target, l.name); err != nil {
			return err
		}
	}

	// Links that each look harmless can lead out together, which shows only when they are followed.
	for _, l := range t.links {
		if _, err := t.root.Stat(l.name); err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.ENOTDIR) {
			return fmt.Errorf("the link %q leads out of the repository, or in a circle", l.name)
		}
	}

	return nil
}
