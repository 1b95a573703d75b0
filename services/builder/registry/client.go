// Package registry reads images from container registries.
//
// Users name the registries, so nothing that one says is trusted. Every connection passes the guard on addresses, every
// reply is bounded, what is said of an image is checked against its digest, and no error repeats a server's words.
package registry

import (
	"context"
	"crypto/x509"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	imagev1 "github.com/openshift/api/image/v1"

	"github.com/decklog/decklog/services/agent/dial"
)

// Patience is how long one call may take in all. It leaves a request to the API the time to record the result.
const Patience = 25 * time.Second

// Config says how registries are reached. The zero value asks for verified TLS from all.
type Config struct {
	// Insecure lists the registries, as host[:port], that may speak plain HTTP or show any certificate.
	Insecure []string
	// Authorities sign registries' certificates. Nil means the system's.
	Authorities *x509.CertPool
	// Guard makes the connections. Nil means [dial.System].
	Guard *dial.Guard
}

// Client reads from registries. It keeps no connection and no token from one call to the next, so callers share nothing.
type Client struct{ config Config }

// New returns a client.
func New(config Config) *Client {
	if config.Guard == nil {
		config.Guard = new(dial.System())
	}

	return &Client{config: config}
}

// IsInsecure reports whether the operator has listed a registry as one that needs no verified TLS.
func (c *Client) IsInsecure(registry string) bool {
	return slices.ContainsFunc(c.config.Insecure, func(listed string) bool { return strings.EqualFold(listed, registry) })
}

// Describe returns the image that a pull spec stands for, named by its digest. A manifest list keeps its own digest,
// and has the metadata of the image in it that suits this machine. An error is a [*Error].
func (c *Client) Describe(ctx context.Context, keys Keychain, pullSpec string) (*imagev1.Image, error) {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()

	visit := c.visit(keys, Terms{})
	defer visit.end()

	image, err := visit.image(ctx, pullSpec, imagev1.TagImportPolicy{ImportMode: imagev1.ImportModePreserveOriginal})
	if err != nil {
		return nil, explain(pullSpec, err)
	}

	return image, nil
}

// nameOptions has the library try plain HTTP after HTTPS, if that is allowed.
func nameOptions(insecure bool) []name.Option {
	if insecure {
		return []name.Option{name.Insecure}
	}

	return nil
}
