package source

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/capability"
	"github.com/go-git/go-git/v5/plumbing/protocol/packp/sideband"
)

// go-git's codecs are used here without its transports. Those are global, dial for themselves, and turn to ~/.ssh
// and the ssh-agent.

const (
	uploadPack = "git-upload-pack"
	// Some hosts speak git only to a client that calls itself so.
	gitAgent = "git/decklog"
)

// refs is what a git server says first.
type refs struct {
	commits   map[string]plumbing.Hash // by full name, and HEAD
	annotated map[string]plumbing.Hash // the tag objects, for the names that have one
	offers    *capability.List
	base      *url.URL // where a redirect led
}

func (r *refs) size() int {
	size := 0
	for name := range r.commits {
		size += len(name) + 64
	}

	return size + 64*len(r.annotated)
}

// under returns the names that have a prefix, without it and in order.
func (r *refs) under(prefix string) []string {
	var names []string

	for name := range r.commits {
		if short, found := strings.CutPrefix(name, prefix); found {
			names = append(names, short)
		}
	}

	slices.Sort(names)

	return names
}

// advertised returns the object that a ref itself names, which is all that a strict server may be asked for.
func (r *refs) advertised(name string) plumbing.Hash {
	if tag, found := r.annotated[name]; found {
		return tag
	}

	return r.commits[name]
}

func (r *remote) refs(ctx context.Context, notBefore time.Time) (*refs, error) {
	return remember(ctx, r, "refs", notBefore, func(ctx context.Context, c *connection) (listed *refs, err error) {
		if r.url.Scheme != "ssh" {
			return c.refsOverHTTP(ctx)
		}

		err = c.overSSH(ctx, func(in io.Writer, out io.Reader) error {
			if listed, err = c.readRefs(out); err == nil {
				_, _ = in.Write(pktline.FlushPkt) // a polite end, which the server may not have waited for
			}

			return err
		})

		return listed, err
	})
}

func (c *connection) refsOverHTTP(ctx context.Context) (*refs, error) {
	if err := c.actAsGitHubApp(ctx); err != nil {
		return nil, err
	}

	address := c.url.JoinPath("info/refs")
	address.RawQuery = "service=" + uploadPack

	response, err := c.send(ctx, http.MethodGet, address, http.Header{"User-Agent": {gitAgent}}, nil, c.limits.listing)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	if !strings.HasPrefix(response.Header.Get("Content-Type"), "application/x-"+uploadPack+"-advertisement") {
		return nil, errors.New("the reply is not that of a git server with the smart HTTP protocol")
	}

	listed, err := c.readRefs(response.Body)
	if err != nil {
		return nil, err
	}

	listed.base = response.Request.URL.JoinPath("../..")
	listed.base.RawQuery = ""

	return listed, nil
}

func (c *connection) readRefs(from io.Reader) (*refs, error) {
	said := packp.NewAdvRefs()

	err := said.Decode(limited(from, "the list of refs", c.limits.listing))
	if slices.Contains(said.Capabilities.Get(capability.ObjectFormat), "sha256") {
		return nil, errors.New("repositories in the SHA-256 format are not supported")
	}

	if err != nil && !errors.Is(err, packp.ErrEmptyAdvRefs) {
		return nil, fmt.Errorf("reading the list of refs: %w", err)
	}

	listed := &refs{commits: said.References, annotated: map[string]plumbing.Hash{}, offers: said.Capabilities}
	for name, commit := range said.Peeled {
		listed.annotated[name], listed.commits[name] = listed.commits[name], commit
	}

	if said.Head != nil {
		listed.commits["HEAD"] = *said.Head
	}

	return listed, nil
}

// wish is a request for a pack. If it is shallow, neither the wanted commits nor those at hand come with ancestors.
type wish struct {
	wants, haves []plumbing.Hash
	shallow      bool
}

// Azure DevOps insists on multi_ack. Only with a thin pack does git leave out what a shallow client has.
var wantedCapabilities = []capability.Capability{
	capability.MultiACKDetailed, capability.Sideband64k, capability.OFSDelta, capability.ThinPack, capability.Shallow,
	capability.NoProgress,
}

func (w wish) encode(offers *capability.List) (*bytes.Buffer, error) {
	var encoded bytes.Buffer

	request := packp.NewUploadRequest()
	request.Wants = slices.Clone(w.wants)

	if w.shallow {
		request.Depth, request.Shallows = packp.DepthCommits(1), slices.Clone(w.haves)
	}

	for _, wanted := range wantedCapabilities {
		if offers.Supports(wanted) {
			if err := request.Capabilities.Set(wanted); err != nil {
				return nil, err
			}
		}
	}

	haves := packp.UploadHaves{Haves: slices.Clone(w.haves)}

	return &encoded, errors.Join(
		request.Encode(&encoded), haves.Encode(&encoded, false), pktline.NewEncoder(&encoded).EncodeString("done\n"))
}

// fetchPack adds to a mirror what a wish brings.
func (c *connection) fetchPack(ctx context.Context, m *mirror, listed *refs, w wish) error {
	request, err := w.encode(listed.offers)
	if err != nil {
		return err
	}

	receive := func(reply io.Reader) error {
		pack, err := findPack(bufio.NewReader(limited(reply, "the pack", c.limits.download)))
		if err != nil {
			return err
		}

		return m.receive(ctx, pack, c.limits)
	}

	if c.url.Scheme == "ssh" {
		return c.overSSH(ctx, func(in io.Writer, out io.Reader) error {
			if _, err := c.readRefs(out); err != nil {
				return err
			}

			if _, err := request.WriteTo(in); err != nil {
				return err
			}

			return receive(out)
		})
	}

	if err := c.actAsGitHubApp(ctx); err != nil {
		return err
	}

	response, err := c.send(ctx, http.MethodPost, listed.base.JoinPath(uploadPack), http.Header{
		"User-Agent":   {gitAgent},
		"Content-Type": {"application/x-" + uploadPack + "-request"},
		"Accept":       {"application/x-" + uploadPack + "-result"},
	}, request, c.limits.download)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	return receive(response.Body)
}

// findPack passes over the lines in which a server says what it has in common with us, and returns what follows.
func findPack(reply *bufio.Reader) (io.Reader, error) {
	for lines := pktline.NewScanner(reply); ; {
		next, err := reply.Peek(5)

		switch {
		case err != nil:
			return nil, fmt.Errorf("the server sent no pack: %w", err)
		case bytes.HasPrefix(next, []byte("PACK")):
			return reply, nil
		case !bytes.HasPrefix(next, pktline.FlushPkt) && next[4] <= byte(sideband.ErrorMessage):
			return sideband.NewDemuxer(sideband.Sideband64k, reply), nil
		case !lines.Scan():
			return nil, fmt.Errorf("the server sent no pack: %w", lines.Err())
		}
	}
}
