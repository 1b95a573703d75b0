package bundle

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
)

const maxPatterns = 1000

// Ignore removes what a file such as .dockerignore excludes, if there is such a file.
func (f Folder) Ignore(list string) error {
	text, err := f.ReadText(list)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}

	patterns, err := ignorefile.ReadAll(strings.NewReader(text))
	if err != nil {
		return fmt.Errorf("%s: %w", list, err)
	} else if len(patterns) > maxPatterns {
		return fmt.Errorf("%s has more than %d patterns", list, maxPatterns)
	}

	matcher, err := patternmatcher.New(patterns)
	if err == nil {
		err = f.root.prune("", matcher, patternmatcher.MatchInfo{})
	}

	if err != nil {
		return fmt.Errorf("%s: %w", list, err)
	}

	return nil
}

// prune keeps an excluded folder for the sake of what an exception keeps in it.
func (n *node) prune(dir string, matcher *patternmatcher.PatternMatcher, above patternmatcher.MatchInfo) error {
	for name, child := range n.children {
		excluded, here, err := matcher.MatchesUsingParentResults(path.Join(dir, name), above)
		if err != nil {
			return err
		}

		if excluded && !matcher.Exclusions() {
			clear(child.children)
		}

		if err := child.prune(path.Join(dir, name), matcher, here); err != nil {
			return err
		}

		if excluded && len(child.children) == 0 {
			delete(n.children, name)
		}
	}

	return nil
}

// Placement is a folder's place in an archive. The folder itself gets no entry, so one that exists there keeps its mode.
type Placement struct {
	Folder Folder
	At     string
	Owner  int
	// FilesOnly leaves out the entries of the folders within it too.
	FilesOnly bool
}

// Archive returns a tar archive of a folder, which is written as it is read. The caller closes it.
func Archive(placed Placement) io.ReadCloser {
	reader, writer := io.Pipe()

	go func() {
		archive := tar.NewWriter(writer)

		err := placed.Folder.root.write(archive, path.Join("/", placed.At)[1:], &placed)
		if err == nil {
			err = archive.Close()
		}

		writer.CloseWithError(err)
	}()

	return reader
}

func (n *node) write(archive *tar.Writer, dir string, placed *Placement) error {
	for _, name := range slices.Sorted(maps.Keys(n.children)) {
		child := n.children[name]
		header := &tar.Header{
			Name: path.Join(dir, name), Mode: int64(child.mode.Perm()), ModTime: child.modified, Uid: placed.Owner,
		}

		switch child.mode.Type() {
		case fs.ModeDir:
			header.Typeflag = tar.TypeDir
		case fs.ModeSymlink:
			header.Typeflag, header.Linkname = tar.TypeSymlink, child.target
		default:
			header.Typeflag, header.Size = tar.TypeReg, child.size
		}

		var err error
		if !placed.FilesOnly || !child.mode.IsDir() {
			err = archive.WriteHeader(header)
		}

		if err == nil && child.mode.IsRegular() {
			err = child.copyTo(archive)
		}

		if err != nil {
			return fmt.Errorf("%q: %w", header.Name, err)
		}

		if err := child.write(archive, header.Name, placed); err != nil {
			return err
		}
	}

	return nil
}
