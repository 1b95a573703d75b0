package source

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

var gzipMagic = []byte{0x1f, 0x8b}

// extract writes the files of a tar archive, compressed or not. A chart's lie in one folder, which is left out.
func (t *tree) extract(archive io.Reader, chart bool) error {
	buffered := bufio.NewReader(archive)
	archive = buffered

	if start, _ := buffered.Peek(len(gzipMagic)); bytes.Equal(start, gzipMagic) {
		var err error
		if archive, err = gzip.NewReader(buffered); err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}
	}

	entries := tar.NewReader(limited(archive, "the unpacked archive", t.limits.expanded))

	for {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return fmt.Errorf("reading the archive: %w", err)
		}

		if err := t.extractEntry(header, entries, chart); err != nil {
			return err
		}
	}

	if _, err := t.root.Stat("Chart.yaml"); chart && err != nil {
		return errors.New("the archive is not a chart: it has no Chart.yaml")
	}

	return nil
}

func (t *tree) extractEntry(header *tar.Header, content io.Reader, chart bool) error {
	if header.Typeflag == tar.TypeXGlobalHeader {
		return nil
	}

	name := path.Clean(header.Name)
	if !filepath.IsLocal(name) {
		return fmt.Errorf("the file name %q is not allowed", header.Name)
	}

	if chart {
		_, name, _ = strings.Cut(name, "/")
	}

	if name == "" || name == "." || slices.ContainsFunc(strings.Split(name, "/"), isGitDir) {
		return nil
	}

	switch header.Typeflag {
	case tar.TypeDir:
		return t.folder(name)
	case tar.TypeReg:
		return t.file(name, header.Mode&0o100 != 0, header.Size, content)
	case tar.TypeSymlink:
		return t.link(name, header.Linkname)
	default:
		return fmt.Errorf("%q in the archive is not a file, a folder or a symbolic link", header.Name)
	}
}
