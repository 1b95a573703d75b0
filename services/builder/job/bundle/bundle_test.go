package bundle_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/services/builder/job/bundle"
)

func must(tb testing.TB, err error) {
	tb.Helper()

	if err != nil {
		tb.Fatal(err)
	}
}

func newFolder(tb testing.TB, limit int64) bundle.Folder {
	tb.Helper()

	store, err := bundle.NewStore(tb.TempDir(), limit)
	must(tb, err)
	tb.Cleanup(func() { must(tb, store.Close()) })

	return store.Folder()
}

// tarOf takes "name=content", "name/", "name->target" for a link, "name=>original" for a hard one, and "name|" for a pipe.
func tarOf(tb testing.TB, entries ...string) *bytes.Buffer {
	tb.Helper()

	var packed bytes.Buffer

	archive := tar.NewWriter(&packed)

	for _, entry := range entries {
		name, content, _ := strings.Cut(entry, "=")
		header := &tar.Header{Name: name, Mode: 0o4755, Size: int64(len(content))}

		if name, target, found := strings.Cut(entry, "->"); found {
			header = &tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, original, found := strings.Cut(entry, "=>"); found {
			header = &tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: original}
		} else if strings.HasSuffix(entry, "|") {
			header.Typeflag = tar.TypeFifo
		}

		must(tb, archive.WriteHeader(header))
		_, err := io.WriteString(archive, content[:header.Size])
		must(tb, err)
	}

	must(tb, archive.Close())

	return &packed
}

// listing is the inverse of tarOf.
func listing(tb testing.TB, placed bundle.Placement) (entries []string, err error) {
	tb.Helper()

	archive := bundle.Archive(placed)
	defer archive.Close()

	for reader := tar.NewReader(archive); ; {
		header, err := reader.Next()
		if errors.Is(err, io.EOF) {
			return entries, nil
		} else if err != nil {
			return nil, err
		}

		if header.Uid != placed.Owner || header.Mode&^0o777 != 0 || !filepath.IsLocal(header.Name) {
			tb.Errorf("the archive has %+v", header)
		}

		content, _ := io.ReadAll(reader)
		entries = append(entries, header.Name+map[byte]string{
			tar.TypeDir: "/", tar.TypeSymlink: "->" + header.Linkname, tar.TypeReg: "=" + string(content),
		}[header.Typeflag])
	}
}

func holds(t *testing.T, placed bundle.Placement, want ...string) {
	t.Helper()

	got, err := listing(t, placed)
	must(t, err)

	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func zipOf(tb testing.TB, content string) *bytes.Buffer {
	tb.Helper()

	var packed bytes.Buffer

	archive := zip.NewWriter(&packed)

	for _, file := range []struct {
		name, content string
		mode          fs.FileMode
	}{{"a/", "", fs.ModeDir | 0o644}, {"a/b", content, 0o644}, {"c", "a/b", fs.ModeSymlink}, {"d", content, 0o755}} {
		header := &zip.FileHeader{Name: file.name, Method: zip.Deflate}
		header.SetMode(file.mode)
		w, err := archive.CreateHeader(header)
		must(tb, err)
		_, err = io.WriteString(w, file.content)
		must(tb, err)
	}

	must(tb, archive.Close())

	return &packed
}

func TestEachFormatIsUnpacked(t *testing.T) {
	entries := []string{"./", "./a/b=old", "a/", "a/b=one", "c->a/b", "d=>a/b"}

	var zipped bytes.Buffer

	compressor := gzip.NewWriter(&zipped)
	_, err := io.Copy(compressor, tarOf(t, entries...))
	must(t, errors.Join(err, compressor.Close()))

	for _, archive := range []io.Reader{tarOf(t, entries...), &zipped, zipOf(t, "one")} {
		folder := newFolder(t, 10_000)
		must(t, folder.Unpack("in", archive))
		holds(t, bundle.Placement{Folder: folder, At: "/tmp", Owner: 7}, "tmp/in/", "tmp/in/a/", "tmp/in/a/b=one", "tmp/in/c->a/b", "tmp/in/d=one")
		holds(t, bundle.Placement{Folder: folder, FilesOnly: true}, "in/a/b=one", "in/c->a/b", "in/d=one")
	}
}

func TestBadArchivesAreRefused(t *testing.T) {
	for want, archive := range map[string]io.Reader{
		`"../a" is not allowed`:      tarOf(t, "../a=1"),
		`"/etc/a" is not allowed`:    tarOf(t, "/etc/a=1"),
		"which is not a folder":      tarOf(t, "link->/etc", "link/passwd=1"),
		"leads to no file":           tarOf(t, "a=>/etc/passwd"),
		"not a file, a folder":       tarOf(t, "pipe|"),
		"a path is longer":           tarOf(t, strings.Repeat("a/", 600)+"b=1"),
		"not a whole tar":            strings.NewReader("plain text"),
		"exceed the limit":           tarOf(t, "a="+strings.Repeat("x", 6000), "b=>a"),
		"the limit of 10000 bytes":   zipOf(t, strings.Repeat("x", 1<<20)),
		"the build's inputs exceed ": tarOf(t, "a="+strings.Repeat("x", 10_001)),
	} {
		if err := newFolder(t, 10_000).Unpack(".", archive); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLinksAreFollowedOnlyInside(t *testing.T) {
	checkout, outside := t.TempDir(), filepath.Join(t.TempDir(), "private")
	must(t, errors.Join(os.WriteFile(outside, []byte("private"), 0o600), os.Mkdir(filepath.Join(checkout, "web"), 0o700),
		os.WriteFile(filepath.Join(checkout, "file"), []byte("text"), 0o600)))

	relative, err := filepath.Rel(checkout, outside)
	must(t, err)

	for name, target := range map[string]string{"web/up": "../file", "app": "web", "absolute": outside, "relative": relative, "loop": "loop"} {
		must(t, os.Symlink(target, filepath.Join(checkout, name)))
	}

	folder := newFolder(t, 100)
	must(t, folder.AddAll(os.DirFS(checkout)))

	if text, err := folder.Read("app/up"); text != "text" {
		t.Errorf("got %q, %v", text, err)
	}

	for _, name := range []string{"absolute", "relative", "loop", relative, "web/../../file"} {
		if text, err := folder.Read(name); err == nil || !strings.Contains(err.Error(), "leads out") {
			t.Errorf("%s: got %q, %v", name, text, err)
		}
	}

	if _, err := folder.Sub("file"); err == nil {
		t.Error("a file passed for a folder")
	}

	holds(t, bundle.Placement{Folder: folder},
		"absolute->"+outside, "app->web", "file=text", "loop->loop", "relative->"+relative, "web/", "web/up->../file")
}

func TestIgnoreKeepsExceptions(t *testing.T) {
	for patterns, want := range map[string][]string{
		"# none":                     {"a.md=", "docs/", "docs/b.md=", "docs/keep/", "docs/keep/c.md="},
		"*.md":                       {"docs/", "docs/b.md=", "docs/keep/", "docs/keep/c.md="},
		"**/*.md":                    {"docs/", "docs/keep/"},
		"/docs":                      {"a.md="},
		"docs\n!docs/keep/c.md\na.*": {"docs/", "docs/keep/", "docs/keep/c.md="},
	} {
		folder := newFolder(t, 1000)
		must(t, folder.Unpack(".", tarOf(t, "a.md=", "docs/b.md=", "docs/keep/c.md=", ".dockerignore=.dockerignore\n"+patterns)))
		must(t, folder.Ignore(".dockerignore"))
		holds(t, bundle.Placement{Folder: folder}, want...)
	}
}

// Whatever is taken in comes out with each entry below a folder, so that unpacking it follows no link.
func FuzzUnpack(f *testing.F) {
	f.Add(tarOf(f, "a/b=1", "a->/etc", "c=>a/b").Bytes())
	f.Add(tarOf(f, "a->b", "a/", "a/c=1", "d=>a/c").Bytes())
	f.Add(zipOf(f, "one").Bytes())
	f.Fuzz(func(t *testing.T, archive []byte) {
		folder := newFolder(t, 1<<20)
		if folder.Unpack(".", bytes.NewReader(archive)) != nil {
			return
		}

		written := bundle.Archive(bundle.Placement{Folder: folder})
		defer written.Close()

		folders, reader := map[string]bool{".": true}, tar.NewReader(written)

		for header, err := reader.Next(); err == nil; header, err = reader.Next() {
			if folders[header.Name] = header.Typeflag == tar.TypeDir; !folders[path.Dir(header.Name)] {
				t.Errorf("%q is below no folder", header.Name)
			}
		}
	})
}

func TestACheckoutsModesDoNotDependOnTheUmask(t *testing.T) {
	folder := newFolder(t, 100)
	must(t, folder.AddAll(fstest.MapFS{"bin": {Mode: fs.ModeDir | 0o700}, "bin/run": {Mode: 0o700}, "page": {Mode: 0o600}}))

	archive := bundle.Archive(bundle.Placement{Folder: folder})
	defer archive.Close()

	entries := tar.NewReader(archive)

	for _, want := range []int64{0o755, 0o755, 0o644} {
		if header, err := entries.Next(); err != nil || header.Mode != want {
			t.Errorf("got %+v (%v), want the mode %o", header, err, want)
		}
	}
}
