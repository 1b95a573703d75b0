package sourcetest

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/filemode"
	"github.com/go-git/go-git/v5/plumbing/format/packfile"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/object"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
)

func (g *Git) serveRefs(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
	_ = g.advertise(w, []byte("# service=git-upload-pack"), pktline.Flush) // the client reports what it missed
}

func (g *Git) servePack(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/x-git-upload-pack-result")
	_ = g.uploadPack(w, r.Body) // as above
}

func (g *Git) advertise(w io.Writer, prefix ...[]byte) error {
	said := packp.NewAdvRefs()
	said.Prefix = prefix

	g.mu.Lock()
	g.listings++

	for name, id := range g.refs {
		said.References[name] = id
		if tag, err := object.GetTag(g.objects, id); err == nil {
			said.Peeled[name] = tag.Target
		}
	}

	g.mu.Unlock()

	if head, found := said.References[mainBranch]; found {
		said.Head = &head
	}

	return errors.Join(said.Capabilities.Set(capability.Shallow), said.Capabilities.Set(capability.OFSDelta), said.Encode(w))
}

// uploadPack answers a request of one round, for whole histories or for a depth of one.
func (g *Git) uploadPack(w io.Writer, r io.Reader) error {
	said := map[string][]plumbing.Hash{}

	for lines := pktline.NewScanner(r); said["done"] == nil; {
		if !lines.Scan() {
			return lines.Err()
		}

		words := append(strings.Fields(string(lines.Bytes())), "", "")
		said[words[0]] = append(said[words[0]], plumbing.NewHash(words[1]))
	}

	g.mu.Lock()
	defer g.mu.Unlock()

	reply, shallow := pktline.NewEncoder(w), said["deepen"] != nil
	seen, tips := map[plumbing.Hash]bool{}, slices.Collect(maps.Values(g.refs))

	var missing []plumbing.Hash

	for _, id := range said["have"] {
		g.walk(id, shallow, seen, nil)
	}

	for _, id := range said["want"] {
		if !slices.Contains(tips, id) {
			return reply.Encodef("ERR upload-pack: not our ref %s", id)
		}

		missing = g.walk(id, shallow, seen, missing)
	}

	g.fetches++
	g.sent += len(missing)

	if shallow {
		if err := (&packp.ShallowUpdate{Shallows: said["want"]}).Encode(w); err != nil {
			return err
		}
	}

	if err := reply.EncodeString("NAK\n"); err != nil {
		return err
	}

	_, err := packfile.NewEncoder(w, g.objects, false).Encode(missing, 0)

	return err
}

// walk appends to found the objects that one leads to, but for those seen.
func (g *Git) walk(id plumbing.Hash, shallow bool, seen map[plumbing.Hash]bool, found []plumbing.Hash) []plumbing.Hash {
	decoded, err := object.GetObject(g.objects, id)
	if seen[id] || err != nil {
		return found
	}

	var next []plumbing.Hash

	switch decoded := decoded.(type) {
	case *object.Tag:
		next = append(next, decoded.Target)
	case *object.Commit:
		if next = append(next, decoded.TreeHash); !shallow {
			next = append(next, decoded.ParentHashes...)
		}
	case *object.Tree:
		for _, entry := range decoded.Entries {
			if entry.Mode != filemode.Submodule {
				next = append(next, entry.Hash)
			}
		}
	}

	seen[id], found = true, append(found, id)
	for _, id := range next {
		found = g.walk(id, shallow, seen, found)
	}

	return found
}
