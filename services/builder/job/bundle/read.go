package bundle

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
)

var (
	gzipMagic = []byte{0x1f, 0x8b}
	zipMagic  = []byte("PK\x03\x04")
)

// AddAll adds the files of a checkout, which must not change while the folder is in use. They are not copied. Git
// knows only whether a file is executable, so the rest of a mode is this process's umask, and is not taken.
func (f Folder) AddAll(files fs.FS) error {
	return fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		info, err := entry.Info()
		if err != nil {
			return err
		}

		added := nodeOf(info)
		added.open = func() (io.ReadCloser, error) { return files.Open(name) }

		if added.mode |= 0o644; added.mode&0o100 != 0 {
			added.mode |= 0o111
		}

		if info.Mode()&fs.ModeSymlink != 0 {
			if added.target, err = fs.ReadLink(files, name); err != nil {
				return err
			}
		}

		return f.refer(name, added)
	})
}

// nodeOf keeps the kind and the permissions, without setuid and the like.
func nodeOf(info fs.FileInfo) *node {
	made := &node{mode: info.Mode() & (fs.ModeType | fs.ModePerm), modified: info.ModTime()}

	if info.IsDir() {
		made.children = map[string]*node{}
	} else if made.mode.IsRegular() {
		made.size = info.Size()
	}

	return made
}

// refer adds a node whose content, if it has any, is already somewhere.
func (f Folder) refer(name string, added *node) error {
	if kind := added.mode.Type(); kind != 0 && kind != fs.ModeDir && kind != fs.ModeSymlink {
		return fmt.Errorf("%q is not a file, a folder or a link", name)
	}

	if err := f.store.charge(added.size); err != nil {
		return err
	}

	return f.put(name, added)
}

// Unpack adds the files of a tar, a gzipped tar or a zip archive, below a folder that it makes.
func (f Folder) Unpack(below string, archive io.Reader) (err error) {
	if err := f.put(below, newFolder()); err != nil {
		return err
	}

	if f, err = f.Sub(below); err != nil {
		return err
	}

	buffered := bufio.NewReader(archive)
	start, _ := buffered.Peek(len(zipMagic))

	switch {
	case bytes.Equal(start, zipMagic):
		return f.unzip(buffered)
	case bytes.HasPrefix(start, gzipMagic):
		expanded, err := gzip.NewReader(buffered)
		if err != nil {
			return malformed(err)
		}

		return f.untar(expanded)
	default:
		return f.untar(buffered)
	}
}

func malformed(cause error) error {
	return fmt.Errorf("this is not a whole tar, gzipped tar or zip archive: %w", cause)
}

func (f Folder) untar(archive io.Reader) error {
	// Headers that add nothing would otherwise cost nothing, however many there are.
	entries := tar.NewReader(io.LimitReader(archive, f.store.limit+maxEntries*2048))

	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return malformed(err)
		}

		added := nodeOf(header.FileInfo())

		switch header.Typeflag {
		case tar.TypeXGlobalHeader:
		case tar.TypeReg, tar.TypeGNUSparse:
			added.mode = added.mode.Perm()
			err = f.add(header.Name, added, entries)
		case tar.TypeLink:
			err = f.duplicate(header.Name, header.Linkname)
		case tar.TypeDir:
			added.mode, added.children = fs.ModeDir|added.mode.Perm(), map[string]*node{}
			err = f.put(header.Name, added)
		case tar.TypeSymlink:
			err = f.put(header.Name, &node{mode: fs.ModeSymlink | 0o777, modified: header.ModTime, target: header.Linkname})
		default:
			err = fmt.Errorf("%q is not a file, a folder or a link", header.Name)
		}

		if err != nil {
			return err
		}
	}
}

// duplicate stands in for a hard link.
func (f Folder) duplicate(name, original string) error {
	found, err := f.find(original)
	if err != nil || !found.mode.IsRegular() {
		return fmt.Errorf("the hard link %q leads to no file in the archive", name)
	}

	return f.refer(name, found)
}

func (f Folder) unzip(archive io.Reader) error {
	kept, err := f.store.keep(archive)
	if err != nil {
		return err
	}

	entries, err := zip.NewReader(kept, kept.Size())
	if err != nil {
		return malformed(err)
	}

	for _, entry := range entries.File {
		// The library fails an entry that holds more than it declares.
		added := nodeOf(entry.FileInfo())
		added.open = entry.Open

		if added.mode.Type() == fs.ModeSymlink {
			if entry.UncompressedSize64 > maxPathLength {
				return fmt.Errorf("a path is longer than %d bytes", maxPathLength)
			}

			var target strings.Builder
			if err := added.copyTo(&target); err != nil {
				return malformed(err)
			}

			added.target = target.String()
		}

		if added.mode.IsDir() {
			added.mode |= 0o111 // archives from Windows have no such bits
		}

		if err := f.refer(path.Clean(entry.Name), added); err != nil {
			return err
		}
	}

	return nil
}
