package source

import (
	"archive/tar"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

// asGitAndArchive serves some files in both ways.
func asGitAndArchive(t *testing.T, content files) []Access {
	t.Helper()

	git, registry := sourcetest.NewGit(t), sourcetest.NewRegistry(t)
	git.Commit(content)
	registry.Push("app", "latest", content)

	artifact := at(registry.URL + "/app")
	artifact.Repository.InsecureOCIForceHTTP = true

	return []Access{at(git.URL), artifact}
}

func TestLinksThatStayInsideAreKept(t *testing.T) {
	link := sourcetest.Link

	for _, access := range asGitAndArchive(t, files{"base/a": "1", "web/a": link("../base/a"), "b": link("base"), "c": link("gone")}) {
		holds(t, newFetcher(t), access, whole, "", files{"base/a": "1", "web/a": "-> ../base/a", "b": "-> base", "c": "-> gone"})
	}
}

func TestNothingLeadsOutOfARevision(t *testing.T) {
	link, f := sourcetest.Link, newFetcher(t)

	for _, c := range []struct {
		content files
		want    string
	}{
		{files{"a": link("/etc/passwd")}, "leads out"},
		{files{"dir/a": link("../../outside")}, "leads out"},
		{files{"dir/up": link(".."), "a": link("dir/up/../outside")}, "leads out"},
		{files{"a": link("b"), "b": link("a")}, "in a circle"},
		{files{"a": link("."), "a/b": "1"}, "file exists"},
		{files{"../outside": "1"}, "is not allowed"},
		{files{"dir/../../outside": "1"}, "is not allowed"},
		{files{strings.Repeat("a/", maxDepth) + "a": "1"}, "deeper than"},
	} {
		for _, access := range asGitAndArchive(t, c.content) {
			says(t, failure(t, f, access, whole, ""), c.want)
		}
	}

	left, err := filepath.Glob(filepath.Join(f.cache.dir, "[^g]*"))
	check(t, err)
	same(t, left, nil)

	withSettings := asGitAndArchive(t, files{".GIT/config": "1", "a": "1"})
	says(t, failure(t, f, withSettings[0], whole, ""), "is not allowed")
	holds(t, f, withSettings[1], whole, "", files{"a": "1"})
}

func TestLimitsAreKept(t *testing.T) {
	// In git these are one object, so only the checkout sees their number and their size.
	content := files{}
	for i := range 50 {
		content[fmt.Sprint(i, "/a")] = strings.Repeat("0", 10_000)
	}

	for _, access := range asGitAndArchive(t, content) {
		for _, lower := range []func(*limits){
			func(l *limits) { l.file = 9_999 },
			func(l *limits) { l.files = 99 },
			func(l *limits) { l.expanded = 400_000 },
			func(l *limits) { l.download = 100 },
		} {
			f := newFetcher(t)
			lower(&f.limits)
			is(t, failure(t, f, access, whole, ""), ErrTooLarge)
		}
	}
}

var smallLimits = limits{expanded: 1 << 20, file: 1 << 16, files: 100, objects: 100}

// packed is one entry of a pack. A delta names its base by hash.
type packed struct {
	base    plumbing.Hash
	content []byte
}

func packOf(entries ...packed) []byte {
	pack := bytes.NewBuffer(binary.BigEndian.AppendUint32([]byte("PACK\x00\x00\x00\x02"), uint32(len(entries))))

	for _, entry := range entries {
		kind, base := plumbing.BlobObject, []byte(nil)
		if !entry.base.IsZero() {
			kind, base = plumbing.REFDeltaObject, entry.base[:]
		}

		size := len(entry.content)
		pack.Write(append(binary.AppendUvarint([]byte{0x80 | byte(kind)<<4 | byte(size&15)}, uint64(size>>4)), base...))

		compressor := zlib.NewWriter(pack)
		_, _ = compressor.Write(entry.content)
		compressor.Close()
	}

	sum := sha1.Sum(pack.Bytes())

	return append(pack.Bytes(), sum[:]...)
}

func receive(t *testing.T, pack []byte) (*mirror, error) {
	t.Helper()

	m := &mirror{&folder{dir: t.TempDir()}, smallLimits.file}

	return m, m.receive(t.Context(), bytes.NewReader(pack), smallLimits)
}

func blob(content []byte) plumbing.Hash { return plumbing.ComputeHash(plumbing.BlobObject, content) }

func TestADeltaMayComeBeforeItsBase(t *testing.T) {
	first, second, third := []byte("one"), []byte("one two"), []byte("one two three")
	deltas := []packed{{blob(second), packfile.DiffDelta(second, third)}, {blob(first), packfile.DiffDelta(first, second)}}

	m, err := receive(t, packOf(append(deltas, packed{content: first})...))
	check(t, err)
	_, got, err := m.read(blob(third))
	check(t, err)
	same(t, got, third)

	_, err = receive(t, packOf(deltas...))
	is(t, err, errMissing)
}

func TestASmallPackCannotStandForALargeOne(t *testing.T) {
	base := bytes.Repeat([]byte("a"), 1<<16)
	copyAll := func(times int) packed {
		sizes := binary.AppendUvarint(binary.AppendUvarint(nil, 1<<16), uint64(times)<<16)

		return packed{blob(base), append(sizes, bytes.Repeat([]byte{0x80}, times)...)}
	}

	oneByte := packed{blob(base), append(binary.AppendUvarint(nil, 1<<16), 1, 1, 'b')}

	for _, entries := range [][]packed{
		{{content: base}, copyAll(60_000)},
		append([]packed{{content: base}}, slices.Repeat([]packed{copyAll(1)}, 20)...),
		slices.Repeat([]packed{oneByte}, 101),
	} {
		_, err := receive(t, packOf(entries...))
		is(t, err, ErrTooLarge)
	}
}

func FuzzPack(f *testing.F) {
	f.Add(packOf(packed{content: []byte("one")}, packed{blob([]byte("one")), packfile.DiffDelta([]byte("one"), []byte("two"))}))

	f.Fuzz(func(t *testing.T, pack []byte) {
		if m, _ := receive(t, pack); m.size.Load() > 2*smallLimits.expanded {
			t.Errorf("%d bytes were stored", m.size.Load())
		}
	})
}

func FuzzArchive(f *testing.F) {
	f.Add("a", "b", "c", "d", byte(tar.TypeReg))
	f.Add("a", ".", "a/b", "..", byte(tar.TypeSymlink))
	f.Add("a", "b", "c", "../outside", byte(tar.TypeLink))
	f.Add("a", "b", "/c", "", byte(tar.TypeChar))

	f.Fuzz(func(t *testing.T, link, target, name, otherTarget string, kind byte) {
		var archive bytes.Buffer

		entries := tar.NewWriter(&archive)
		if entries.WriteHeader(&tar.Header{Typeflag: tar.TypeSymlink, Name: link, Linkname: target}) != nil ||
			entries.WriteHeader(&tar.Header{Typeflag: kind, Name: name, Linkname: otherTarget}) != nil {
			return
		}

		parent, err := filepath.EvalSymlinks(t.TempDir())
		check(t, err)
		check(t, os.WriteFile(filepath.Join(parent, "outside"), nil, 0o600))

		into := &folder{dir: filepath.Join(parent, "inside")}
		if writeTree(into, smallLimits, func(t *tree) error { return t.extract(&archive, false) }) != nil {
			return
		}

		check(t, filepath.WalkDir(into.dir, func(name string, entry fs.DirEntry, err error) error {
			if reached, err := filepath.EvalSymlinks(name); err == nil && !strings.HasPrefix(reached, into.dir) {
				t.Errorf("%s leads to %s", name, reached)
			}

			if entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				t.Errorf("%s is a %s", name, entry.Type())
			}

			return err
		}))
	})
}
