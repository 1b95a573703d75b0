package sourcetest

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/storage/memory"
)

// Submodule is the content that makes a path a submodule, at the commit that follows it.
const Submodule = "\x00submodule"

const mainBranch = "refs/heads/main"

// Git is a git repository whose HEAD is the branch main. Like git over SSH, it hands out only the tips of its refs.
type Git struct {
	Server

	// Signer signs the commits that are made from here on.
	Signer *openpgp.Entity

	mu      sync.Mutex
	objects *memory.Storage
	refs    map[string]plumbing.Hash
	files   map[plumbing.Hash]map[string]string // by commit

	listings, fetches, sent int
}

// NewGit serves an empty repository.
func NewGit(tb Owner, options ...Option) *Git {
	tb.Helper()

	g := &Git{objects: memory.NewStorage(), refs: map[string]plumbing.Hash{}, files: map[plumbing.Hash]map[string]string{}}

	routes := http.NewServeMux()
	routes.HandleFunc("GET /repository.git/info/refs", g.serveRefs)
	routes.HandleFunc("POST /repository.git/git-upload-pack", g.servePack)
	g.start(tb, g.guard(routes), options)
	g.URL += "/repository.git"

	return g
}

// Commit adds a commit to main and returns its name. It changes these files, by path, and keeps the others.
// Empty content removes a file.
func (g *Git) Commit(files map[string]string) string {
	g.tb.Helper()

	return g.CommitOn("main", files)
}

// CommitOn is [Git.Commit] on a branch, which starts from main if it is new.
func (g *Git) CommitOn(branch string, files map[string]string) string {
	g.tb.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()

	ref := "refs/heads/" + branch
	parent := cmp.Or(g.refs[ref], g.refs[mainBranch])

	all := map[string]string{}
	maps.Copy(all, g.files[parent])
	maps.Copy(all, files)
	maps.DeleteFunc(all, func(_, content string) bool { return content == "" })

	commit := &object.Commit{
		Author: g.author(), Committer: g.author(), TreeHash: g.storeTree(all),
		Message: "Change " + strings.Join(slices.Sorted(maps.Keys(files)), ", ") + "\n",
	}
	if !parent.IsZero() {
		commit.ParentHashes = []plumbing.Hash{parent}
	}

	if g.Signer != nil {
		g.sign(commit)
	}

	id := g.store(commit)
	g.refs[ref], g.files[id] = id, all

	return id.String()
}

func (g *Git) author() object.Signature {
	when := time.Unix(1_700_000_000+int64(len(g.files)), 0).UTC()

	return object.Signature{Name: "Test", Email: "test@example.com", When: when}
}

func (g *Git) sign(commit *object.Commit) {
	var (
		unsigned  plumbing.MemoryObject
		signature strings.Builder
	)

	g.check(commit.Encode(&unsigned))
	content, err := unsigned.Reader()
	g.check(err)
	g.check(openpgp.ArmoredDetachSign(&signature, g.Signer, content, nil))
	commit.PGPSignature = signature.String()
}

// Tag points a lightweight tag at a commit.
func (g *Git) Tag(name, commit string) { g.Ref("refs/tags/"+name, commit) }

// Ref points any ref, by its full name, at a commit.
func (g *Git) Ref(name, commit string) {
	g.mu.Lock()
	defer g.mu.Unlock()

	g.refs[name] = plumbing.NewHash(commit)
}

// AnnotatedTag points an annotated tag at a commit, and returns the name of the tag object.
func (g *Git) AnnotatedTag(name, commit string) string {
	g.tb.Helper()
	g.mu.Lock()
	defer g.mu.Unlock()

	id := g.store(&object.Tag{
		Name: name, Tagger: g.author(), Message: name + "\n", TargetType: plumbing.CommitObject, Target: plumbing.NewHash(commit),
	})
	g.refs["refs/tags/"+name] = id

	return id.String()
}

// Listings is how often the refs have been sent.
func (g *Git) Listings() int { return g.count(&g.listings) }

// Fetches is how many packs have been sent.
func (g *Git) Fetches() int { return g.count(&g.fetches) }

// ObjectsSent is how many objects those held.
func (g *Git) ObjectsSent() int { return g.count(&g.sent) }

func (g *Git) count(counter *int) int {
	g.mu.Lock()
	defer g.mu.Unlock()

	return *counter
}

func (g *Git) store(decoded object.Object) plumbing.Hash {
	var encoded plumbing.MemoryObject

	g.check(decoded.Encode(&encoded))

	return g.keep(&encoded)
}

func (g *Git) storeBlob(content string) plumbing.Hash {
	var encoded plumbing.MemoryObject

	encoded.SetType(plumbing.BlobObject)
	_, err := io.WriteString(&encoded, content)
	g.check(err)

	return g.keep(&encoded)
}

func (g *Git) keep(encoded plumbing.EncodedObject) plumbing.Hash {
	id, err := g.objects.SetEncodedObject(encoded)
	g.check(err)

	return id
}

// storeTree encodes the tree itself, so that a test can serve names that go-git would refuse to write.
func (g *Git) storeTree(files map[string]string) plumbing.Hash {
	var entries []object.TreeEntry

	folders := map[string]map[string]string{}

	for path, content := range files {
		name, rest, nested := strings.Cut(path, "/")
		target, isLink := strings.CutPrefix(content, linkMark)
		commit, isSubmodule := strings.CutPrefix(content, Submodule)

		switch {
		case nested && folders[name] == nil:
			folders[name] = map[string]string{rest: content}
		case nested:
			folders[name][rest] = content
		case isLink:
			entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Symlink, Hash: g.storeBlob(target)})
		case isSubmodule:
			entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Submodule, Hash: plumbing.NewHash(commit)})
		default:
			entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Regular, Hash: g.storeBlob(content)})
		}
	}

	for name, inside := range folders {
		entries = append(entries, object.TreeEntry{Name: name, Mode: filemode.Dir, Hash: g.storeTree(inside)})
	}

	sort.Sort(object.TreeEntrySorter(entries))

	var encoded plumbing.MemoryObject

	encoded.SetType(plumbing.TreeObject)

	for _, entry := range entries {
		fmt.Fprintf(&encoded, "%o %s\x00%s", uint32(entry.Mode), entry.Name, entry.Hash[:])
	}

	return g.keep(&encoded)
}
