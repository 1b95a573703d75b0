package registry

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
	imagev1 "github.com/openshift/api/image/v1"

	"github.com/decklog/decklog/services/agent/dial"
)

// bulk marks the context of a layer's download, which has a bound of its own.
type bulk struct{}

var errFalseLayer = invalid("a layer is not the one that the image's configuration names")

// Transfer moves whole images for one build. An error is a [*Error].
type Transfer struct{ visit *visit }

// Transfer returns one that shows these keys. The caller closes it.
func (c *Client) Transfer(keys Keychain, fence Fence) *Transfer {
	return &Transfer{c.visit(keys, Terms{Fence: fence})}
}

// Close ends its connections.
func (t *Transfer) Close() { t.visit.end() }

// Describe is [Client.Describe], within the fence.
func (t *Transfer) Describe(ctx context.Context, pullSpec string) (*imagev1.Image, error) {
	image, err := t.visit.image(ctx, pullSpec, imagev1.TagImportPolicy{ImportMode: imagev1.ImportModePreserveOriginal})
	if err != nil {
		return nil, explainToBuild(pullSpec, err)
	}

	return image, nil
}

// Remote is an image whose layers are still in its registry.
type Remote struct {
	PullSpec string // by digest
	Digest   v1.Hash
	Config   *v1.ConfigFile
	// Layers can be pushed as they are, and are mounted if the registry is the same.
	Layers []v1.Layer
}

// Open reads an image's manifest and configuration. Its layers can be read as long as ctx lasts.
func (t *Transfer) Open(ctx context.Context, pullSpec string, platform v1.Platform) (found *Remote, err error) {
	at, err := t.visit.locate(pullSpec, imagev1.TagImportPolicy{})
	if err == nil {
		err = t.visit.try(at, func(puller *remote.Puller) error {
			found, err = (&reader{puller, at, platform}).open(ctx)

			return err
		})
	}

	if err != nil {
		return nil, explainToBuild(pullSpec, err)
	}

	return found, nil
}

func (r *reader) open(ctx context.Context) (*Remote, error) {
	single, err := r.manifest(ctx, r.at.Identifier())
	if err == nil && single.MediaType.IsIndex() {
		single, err = r.manifest(ctx, r.choose(single.Manifests).Digest.String())
	}

	if err != nil {
		return nil, err
	} else if single.Config == nil {
		return nil, errNoImage
	}

	config, err := configurationOf[v1.ConfigFile](ctx, r, single.Config.Digest)

	switch {
	case err != nil:
		return nil, err
	case len(config.RootFS.DiffIDs) != len(single.Layers):
		return nil, errNoImage
	case config.OS != r.platform.OS || config.Architecture != r.platform.Architecture:
		return nil, invalid("there is no image for " + r.platform.String())
	}

	found := &Remote{PullSpec: r.at.repository + "@" + single.digest.String(), Digest: single.digest, Config: config}

	for i, descriptor := range single.Layers {
		source := r.at.Context().Digest(descriptor.Digest.String())

		blob, err := r.puller.Layer(context.WithValue(ctx, bulk{}, true), source)
		if err != nil {
			return nil, err
		}

		layer, err := partial.CompressedToLayer(listedLayer{blob, descriptor, config.RootFS.DiffIDs[i]})
		if err != nil {
			return nil, err
		}

		found.Layers = append(found.Layers, &remote.MountableLayer{Layer: layer, Reference: source})
	}

	return found, nil
}

// listedLayer answers from the manifest and the configuration what the library would download the layer for.
type listedLayer struct {
	partial.CompressedLayer

	descriptor v1.Descriptor
	diffID     v1.Hash
}

func (l listedLayer) DiffID() (v1.Hash, error)            { return l.diffID, nil }
func (l listedLayer) Size() (int64, error)                { return l.descriptor.Size, nil }
func (l listedLayer) MediaType() (types.MediaType, error) { return l.descriptor.MediaType, nil }

// Download writes a layer uncompressed, and fails unless it has at most limit bytes and is what the image claims.
func (r *Remote) Download(index int, w io.Writer, limit int64) (int64, error) {
	content, err := r.Layers[index].Uncompressed()
	if err != nil {
		return 0, explainToBuild(r.PullSpec, err)
	}
	defer content.Close()

	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(w, sum), io.LimitReader(content, limit+1))

	switch {
	case has[*fs.PathError](err):
		return size, unavailable(fmt.Sprint("the builder cannot keep a layer: ", errors.Unwrap(err)))
	case err != nil:
	case size > limit:
		err = tooLarge("the image is larger than this builder allows")
	case hex.EncodeToString(sum.Sum(nil)) != r.Config.RootFS.DiffIDs[index].Hex:
		err = errFalseLayer
	default:
		return size, nil
	}

	return size, explainToBuild(r.PullSpec, err)
}

// Push writes an image under a tag, and returns its pull spec by digest.
func (t *Transfer) Push(ctx context.Context, pullSpec string, image v1.Image) (string, error) {
	at, err := t.visit.locate(pullSpec, imagev1.TagImportPolicy{})
	if err != nil {
		return "", explainToBuild(pullSpec, err)
	}

	// Each try takes the first key that is left, and the last has none.
	keys := t.visit.keys.For(at.Context())

	for i := range min(len(keys), maxAttempts) + 1 {
		err = remote.Write(at.Reference, image, remote.WithContext(ctx), remote.WithAuthFromKeychain(keys[i:]),
			remote.WithTransport(t.visit.transports[at.insecure]), remote.WithUserAgent("decklog"))
		if err == nil || classify(err).Code != http.StatusUnauthorized {
			break
		}
	}

	switch {
	case err != nil && classify(err).Code == http.StatusUnauthorized:
		return "", forbidden(pullSpec + ": the registry denies access: no push secret of the build may write there")
	case err != nil:
		return "", explainToBuild(pullSpec, err)
	}

	digest, err := image.Digest()

	return at.repository + "@" + digest.String(), err
}

// Download sends a request for a file to any server but those on loopback, under the guard and the fence: a layer has a
// URL too. Plain HTTP is allowed, certificates are verified, and the caller bounds the reply.
func (c *Client) Download(request *http.Request, fence Fence) (*http.Response, error) {
	transport := newGuarded(c.config, fence, false)
	transport.insecure, transport.outward, transport.inner.DisableKeepAlives = true, true, true
	request = request.WithContext(context.WithValue(request.Context(), bulk{}, true))

	response, err := (&http.Client{Transport: transport}).Do(request) //nolint:gosec // the transport is the guard
	if errors.Is(err, dial.ErrForbiddenAddress) || has[*Error](err) {
		return nil, classify(err)
	} else if err != nil {
		return nil, unavailable("the server cannot be reached, or its certificate cannot be verified")
	}

	return response, nil
}
