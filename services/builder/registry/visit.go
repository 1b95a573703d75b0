package registry

import (
	"cmp"
	"context"
	"net/http"
	"runtime"
	"sync"

	"github.com/distribution/reference"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	imagev1 "github.com/openshift/api/image/v1"
)

// maxAttempts is how many of the keys that fit a repository are tried.
const maxAttempts = 5

// A visit is one call's connections and tokens.
type visit struct {
	*Client

	keys       Keychain
	terms      Terms
	transports map[bool]*guarded // by whether they are insecure

	mutex   sync.Mutex
	pullers map[approach]*remote.Puller
}

// approach is one way to ask a registry.
type approach struct {
	insecure bool
	auth     authn.AuthConfig
}

func (c *Client) visit(keys Keychain, terms Terms) *visit {
	return &visit{
		Client: c, keys: keys, terms: terms, pullers: map[approach]*remote.Puller{},
		transports: map[bool]*guarded{
			false: newGuarded(c.config, terms.Fence, false), true: newGuarded(c.config, terms.Fence, true),
		},
	}
}

func (v *visit) end() {
	for _, transport := range v.transports {
		transport.inner.CloseIdleConnections()
	}
}

// place is a pull spec, read.
type place struct {
	name.Reference

	// repository is spelled in full, as in "docker.io/library/ruby".
	repository string
	insecure   bool
}

func (v *visit) locate(pullSpec string, policy imagev1.TagImportPolicy) (*place, error) {
	named, err := reference.ParseDockerRef(pullSpec)
	if err != nil {
		return nil, errPullSpec
	}

	found := &place{repository: named.Name()}
	found.insecure = policy.Insecure || v.terms.Insecure || v.IsInsecure(reference.Domain(named))

	if found.Reference, err = name.ParseReference(named.String(), nameOptions(found.insecure)...); err != nil {
		return nil, errPullSpec
	}

	return found, nil
}

// try reads with each key that fits, until one is let in, and then with none: a stale key is refused even for an image
// that is public.
func (v *visit) try(at *place, read func(*remote.Puller) error) (err error) {
	keys := v.keys.For(at.Context())

	for _, key := range append(keys[:min(len(keys), maxAttempts)], Key{}) {
		var puller *remote.Puller
		if puller, err = v.puller(approach{at.insecure, key.Auth}); err != nil {
			return err
		}

		if err = read(puller); err == nil || explain("", err).Code != http.StatusUnauthorized {
			break
		}
	}

	return err
}

func (v *visit) puller(way approach) (puller *remote.Puller, err error) {
	v.mutex.Lock()
	defer v.mutex.Unlock()

	if v.pullers[way] != nil {
		return v.pullers[way], nil
	}

	auth := authn.Anonymous
	if way.auth != (authn.AuthConfig{}) {
		auth = authn.FromConfig(way.auth)
	}

	// Whoever asked tries again, and knows better when.
	v.pullers[way], err = remote.NewPuller(remote.WithTransport(v.transports[way.insecure]), remote.WithAuth(auth),
		remote.WithRetryBackoff(remote.Backoff{Steps: 1}), remote.WithUserAgent("decklog"))

	return v.pullers[way], err
}

// image reads the image that a pull spec stands for.
func (v *visit) image(
	ctx context.Context, pullSpec string, policy imagev1.TagImportPolicy,
) (image *imagev1.Image, err error) {
	at, err := v.locate(pullSpec, policy)
	if err != nil {
		return nil, err
	}

	platform := v1.Platform{OS: cmp.Or(v.terms.OS, "linux"), Architecture: cmp.Or(v.terms.Architecture, runtime.GOARCH)}

	err = v.try(at, func(puller *remote.Puller) error {
		image, err = (&reader{puller, at, platform}).read(ctx, policy.ImportMode)

		return err
	})

	return image, err
}
