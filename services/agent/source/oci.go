package source

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/errdef"
	orasregistry "oras.land/oras-go/v2/registry"
	orasremote "oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"
	"oras.land/oras-go/v2/registry/remote/errcode"
)

const (
	chartLayer  = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	maxManifest = 4 << 20
)

// registry is one repository of an OCI registry.
type registry struct {
	*remote

	name string
}

// openRegistry leaves credentials to the registry's own exchange, in which they go to the token service that it names.
func (c *connection) openRegistry() (*orasremote.Registry, error) {
	settings := &c.Repository

	opened, err := orasremote.NewRegistry(c.url.Host)
	if err != nil {
		return nil, err
	}

	server := &url.URL{Scheme: "https", Host: opened.Reference.Host()}
	if opened.PlainHTTP = settings.InsecureOCIForceHTTP || c.url.Scheme == "http"; opened.PlainHTTP {
		server.Scheme = "http"
	}

	c.authorization, c.trusted = "", []*url.URL{server}
	opened.Client = &auth.Client{
		Client: c.client(), Cache: auth.NewCache(), Header: http.Header{"User-Agent": {"decklog"}},
		Credential: auth.StaticCredential(server.Host, auth.Credential{
			Username: settings.Username, Password: settings.Password, AccessToken: settings.BearerToken,
		}),
	}

	return opened, nil
}

func pingRegistry(ctx context.Context, c *connection) error {
	opened, err := c.openRegistry()
	if err != nil {
		return err
	}

	return registryError(opened.Ping(ctx), "the registry's API")
}

func (r registry) open(ctx context.Context, c *connection) (orasregistry.Repository, error) {
	opened, err := c.openRegistry()
	if err != nil {
		return nil, err
	}

	return opened.Repository(ctx, strings.TrimPrefix(r.name, "/"))
}

func registryError(err error, subject string) error {
	refusal, refused := errors.AsType[*errcode.ErrorResponse](err)

	switch {
	case errors.Is(err, errdef.ErrNotFound) || refused && refusal.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s %w", subject, ErrNotFound)
	case errors.Is(err, auth.ErrBasicCredentialNotFound):
		return fmt.Errorf("%w: the registry wants a username and password", ErrDenied)
	case refused:
		return statusError{refusal.StatusCode, refusal.URL}
	default:
		return err
	}
}

type tags []string

func (t tags) size() int {
	size := 0
	for _, tag := range t {
		size += len(tag) + 16
	}

	return size
}

func (r registry) tags(ctx context.Context, notBefore time.Time) (tags, error) {
	return remember(ctx, r.remote, "tags "+r.name, notBefore, func(ctx context.Context, c *connection) (all tags, err error) {
		repository, err := r.open(ctx, c)
		if err != nil {
			return nil, err
		}

		size := 0

		err = repository.Tags(ctx, "", func(page []string) error {
			if size += tags(page).size(); int64(size) > r.limits.listing {
				return tooLarge("the list of tags", r.limits.listing)
			}

			all = append(all, page...)

			return nil
		})

		return all, registryError(err, fmt.Sprintf("%q", r.name))
	})
}

// versions yields the tags as versions. A tag cannot hold a +, so Helm writes _ for it.
func (t tags) versions(yield func(string) bool) {
	for _, tag := range t {
		if !yield(strings.ReplaceAll(tag, "_", "+")) {
			return
		}
	}
}

func (r registry) digest(ctx context.Context, tag string, notBefore time.Time) (string, error) {
	tag = strings.ReplaceAll(tag, "+", "_")

	found, err := remember(ctx, r.remote, "tag "+r.name+" "+tag, notBefore,
		func(ctx context.Context, c *connection) (text, error) {
			repository, err := r.open(ctx, c)
			if err != nil {
				return "", err
			}

			described, err := repository.Resolve(ctx, tag)

			return text(described.Digest), registryError(err, fmt.Sprintf("tag %q of %q", tag, r.name))
		})

	return string(found), err
}

// pull returns what unpacks the one layer of files in the artifact with this digest.
func (r registry) pull(name string) unpacker {
	return func(ctx context.Context, c *connection, t *tree) error {
		repository, err := r.open(ctx, c)
		if err != nil {
			return err
		}

		layer, err := findLayer(ctx, repository, name)
		if err != nil {
			return registryError(err, "artifact "+name)
		}

		if layer.Size > r.limits.download {
			return tooLarge("the layer", r.limits.download)
		}

		body, err := repository.Blobs().Fetch(ctx, layer)
		if err != nil {
			return registryError(err, "the layer of artifact "+name)
		}
		defer body.Close()

		checked := content.NewVerifyReader(body, layer)
		if err := t.extract(checked, layer.MediaType == chartLayer); err != nil {
			return err
		}

		if _, err := io.Copy(io.Discard, checked); err != nil {
			return err
		}

		return checked.Verify()
	}
}

func findLayer(ctx context.Context, repository orasregistry.Repository, name string) (none ocispec.Descriptor, err error) {
	described, body, err := repository.FetchReference(ctx, name)
	if err != nil {
		return none, err
	}
	defer body.Close()

	if described.Size > maxManifest {
		return none, tooLarge("the manifest", maxManifest)
	}

	encoded, err := content.ReadAll(body, described)
	if err != nil {
		return none, err
	}

	var manifest ocispec.Manifest
	if json.Unmarshal(encoded, &manifest) != nil {
		return none, fmt.Errorf("the manifest of artifact %s is malformed", name)
	}

	// Others, such as a chart's provenance, are passed over.
	archives := slices.DeleteFunc(manifest.Layers, func(layer ocispec.Descriptor) bool {
		return !strings.HasSuffix(strings.TrimRight(strings.TrimSuffix(layer.MediaType, "gzip"), "+."), ".tar")
	})
	if len(archives) != 1 {
		return none, fmt.Errorf("artifact %s must have one tar or tar+gzip layer, and has %d", name, len(archives))
	}

	return archives[0], archives[0].Digest.Validate()
}
