package source

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Charts returns the versions of each chart in a chart repository, in the order of its index.
func (f *Fetcher) Charts(ctx context.Context, access Access) (map[string][]string, error) {
	r, err := f.remote(access, chartProtocol(access))
	if err != nil {
		return nil, err
	}

	if r.protocol == ociProtocol {
		return nil, r.blame(errors.New("an OCI registry has no list of its charts"))
	}

	listed, err := r.index(ctx, time.Now())
	if err != nil {
		return nil, r.blame(err)
	}

	charts := make(map[string][]string, len(listed))
	for name := range listed {
		charts[name] = slices.Collect(listed.versions(name))
	}

	return charts, nil
}

func (r *remote) index(ctx context.Context, notBefore time.Time) (index, error) {
	return remember(ctx, r, "index", notBefore, func(ctx context.Context, c *connection) (index, error) {
		response, err := c.send(ctx, http.MethodGet, r.url.JoinPath("index.yaml"), nil, nil, r.limits.index)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()

		return readIndex(response.Body)
	})
}

func (i index) versions(chart string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for _, release := range i[chart] {
			if !yield(release.Version) {
				return
			}
		}
	}
}

// indexStore is one chart of a repository with an index.yaml.
type indexStore struct {
	*remote

	chart           string
	passCredentials bool
}

func (s indexStore) resolve(ctx context.Context, revision string, notBefore time.Time) (string, error) {
	found, err := s.find(ctx, revision, notBefore)

	return found.Version, err
}

func (s indexStore) find(ctx context.Context, revision string, notBefore time.Time) (release, error) {
	listed, err := s.index(ctx, notBefore)
	if err != nil {
		return release{}, err
	}

	releases := listed[s.chart]
	if len(releases) == 0 {
		return release{}, fmt.Errorf("chart %q %w", s.chart, ErrNotFound)
	}

	version, found := chartVersion(listed.versions(s.chart), revision)
	if !found {
		return release{}, fmt.Errorf("version %q of chart %q %w", revision, s.chart, ErrNotFound)
	}

	return releases[slices.IndexFunc(releases, func(r release) bool { return r.Version == version })], nil
}

func (s indexStore) locate(ctx context.Context, resolved string) (string, unpacker, error) {
	var found release

	err := lookingAgain(time.Time{}, func(notBefore time.Time) (err error) {
		found, err = s.find(ctx, resolved, notBefore)

		return err
	})

	// A version can be published again, and then has another digest.
	name := fmt.Sprintf("%q %q %q %t", s.chart, found.Version, found.Digest, s.passCredentials)

	return name, func(ctx context.Context, c *connection, t *tree) error { return s.download(ctx, c, found, t) }, err
}

func (s indexStore) download(ctx context.Context, c *connection, chart release, t *tree) error {
	if len(chart.URLs) == 0 {
		return fmt.Errorf("the index has no URL for version %q of chart %q", chart.Version, s.chart)
	}

	address, err := s.url.JoinPath("index.yaml").Parse(chart.URLs[0])
	if err != nil {
		return fmt.Errorf("the index has a malformed URL for version %q of chart %q", chart.Version, s.chart)
	}

	if address.Scheme == "oci" {
		return s.downloadFromRegistry(ctx, address, chart, t)
	}

	if s.passCredentials {
		c.trusted = append(c.trusted, address)
	}

	if address.RawQuery == "" && mayFollow(s.url, address) {
		address.RawQuery = s.url.RawQuery // it may be the key to a bucket
	}

	response, err := c.send(ctx, http.MethodGet, address, nil, nil, s.limits.download)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	sum := sha256.New()
	if err := t.extract(io.TeeReader(response.Body, sum), true); err != nil {
		return err
	}

	if _, err := io.Copy(sum, response.Body); err != nil {
		return err
	}

	promised := strings.TrimPrefix(chart.Digest, "sha256:")
	if promised != "" && !strings.EqualFold(promised, hex.EncodeToString(sum.Sum(nil))) {
		return fmt.Errorf("version %q of chart %q does not have the digest that the index gives", chart.Version, s.chart)
	}

	return nil
}

// downloadFromRegistry follows an index that leads to oci://HOST/NAME:TAG.
func (s indexStore) downloadFromRegistry(ctx context.Context, address *url.URL, chart release, t *tree) error {
	access := s.Access
	access.Repository.Repo = ociPrefix + address.Host

	if settings := &access.Repository; !s.passCredentials && hostAndPort(address) != hostAndPort(s.url) {
		settings.Username, settings.Password, settings.BearerToken = "", "", ""
		settings.TLSClientCertData, settings.TLSClientCertKey, settings.SSHPrivateKey = "", "", ""
	}

	r, err := s.Fetcher.remote(access, ociProtocol)
	if err != nil {
		return err
	}

	name, tag, tagged := strings.Cut(address.Path, ":")
	if !tagged {
		tag = chart.Version
	}

	_, unpack, err := chartStore{registry{r, name}}.locate(ctx, tag)
	if err != nil {
		return err
	}

	return r.connect(ctx, s.limits.fetchTime, func(ctx context.Context, c *connection) error { return unpack(ctx, c, t) })
}
