package demo

import (
	"bytes"
	"embed"
	"errors"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"path"
	"slices"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/storage/memory"
)

const repositoryPath = "/demo.git"

//go:embed source
var source embed.FS

// repository is a git repository of two commits, in memory. Applications name a commit in full, and an agent keeps the
// commits that it has fetched, so they can be compared and synced after the demo has stopped serving them.
type repository struct {
	objects *memory.Storage
	// first is the folder source as it is. second switches gift cards on.
	first, second plumbing.Hash
	// failure is the first error in making it.
	failure error
}

func newRepository() (*repository, error) {
	r := &repository{objects: memory.NewStorage()}
	r.first = r.commit("Describe the shop", bytes.Clone)
	r.second = r.commit("Offer gift cards", func(file []byte) []byte {
		return bytes.ReplaceAll(file, []byte(`giftCards: "off"`), []byte(`giftCards: "on"`))
	}, r.first)
	return r, r.failure
}

func (r *repository) commit(message string, edit func([]byte) []byte, parents ...plumbing.Hash) plumbing.Hash {
	author := object.Signature{Name: "decklog demo", Email: "demo@example.com", When: time.Now()}
	commit := object.Commit{
		Author: author, Committer: author, Message: message + "\n", TreeHash: r.folder("source", edit), ParentHashes: parents,
	}
	return r.store(commit.Encode)
}

func (r *repository) folder(name string, edit func([]byte) []byte) plumbing.Hash {
	var tree object.Tree
	entries, err := fs.ReadDir(source, name)
	r.failure = errors.Join(r.failure, err)

	for _, entry := range entries {
		mode, store := filemode.Regular, r.file
		if entry.IsDir() {
			mode, store = filemode.Dir, r.folder
		}
		id := store(path.Join(name, entry.Name()), edit)
		tree.Entries = append(tree.Entries, object.TreeEntry{Name: entry.Name(), Mode: mode, Hash: id})
	}
	return r.store(tree.Encode)
}

func (r *repository) file(name string, edit func([]byte) []byte) plumbing.Hash {
	return r.store(func(blob plumbing.EncodedObject) error {
		content, unread := source.ReadFile(name)
		blob.SetType(plumbing.BlobObject)
		writer, err := blob.Writer()
		if err == nil {
			_, err = writer.Write(edit(content))
		}
		return errors.Join(unread, err)
	})
}

func (r *repository) store(encode func(plumbing.EncodedObject) error) plumbing.Hash {
	var encoded plumbing.MemoryObject
	unencoded := encode(&encoded)
	id, err := r.objects.SetEncodedObject(&encoded)
	r.failure = errors.Join(r.failure, unencoded, err)
	return id
}

// routes speak git's smart HTTP with no capability, and answer every fetch with the whole repository. A reply that
// breaks off is for the client to report.
func (r *repository) routes() http.Handler {
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+repositoryPath+"/info/refs", func(w http.ResponseWriter, _ *http.Request) {
		refs := packp.NewAdvRefs()
		refs.Prefix = [][]byte{[]byte("# service=git-upload-pack"), pktline.Flush}
		refs.Head, refs.References["refs/heads/main"] = &r.second, r.second
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		_ = refs.Encode(w)
	})
	routes.HandleFunc("POST "+repositoryPath+"/git-upload-pack", func(w http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
		_ = pktline.NewEncoder(w).EncodeString("NAK\n")
		_, _ = packfile.NewEncoder(w, r.objects, false).Encode(slices.Collect(maps.Keys(r.objects.Objects)), 0)
	})
	return routes
}
