package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/opencontainers/go-digest"
)

func isDigest(revision string) bool { return digest.Digest(revision).Validate() == nil }

// Tags returns those of an OCI repository, in order.
func (f *Fetcher) Tags(ctx context.Context, access Access) ([]string, error) {
	r, err := f.remote(access, ociProtocol)
	if err != nil {
		return nil, err
	}

	all, err := registry{r, r.url.Path}.tags(ctx, time.Now())

	return slices.Sorted(slices.Values(all)), r.blame(err)
}

// artifactStore holds archives of manifests, whose revisions are digests.
type artifactStore struct{ registry }

func (s artifactStore) resolve(ctx context.Context, revision string, notBefore time.Time) (string, error) {
	if isDigest(revision) {
		return revision, nil
	}

	if revision == "HEAD" { // what clients fill in for any source
		revision = ""
	}

	if allowed := rangeOf(revision); allowed != nil {
		all, err := s.tags(ctx, notBefore)
		if err != nil {
			return "", err
		}

		if !slices.Contains(all, revision) {
			version, found := highest(all.versions, "", allowed)
			if !found {
				return "", fmt.Errorf("revision %q %w: no tag is in that range", revision, ErrNotFound)
			}

			revision = version
		}
	}

	return s.digest(ctx, cmp.Or(revision, "latest"), notBefore)
}

func (s artifactStore) locate(_ context.Context, resolved string) (string, unpacker, error) {
	if !isDigest(resolved) {
		return "", nil, fmt.Errorf("%q is not a digest", resolved)
	}

	return s.name + "@" + resolved, s.pull(resolved), nil
}

// chartStore holds a chart, whose revisions are versions.
type chartStore struct{ registry }

func (s chartStore) resolve(ctx context.Context, revision string, notBefore time.Time) (string, error) {
	if isDigest(revision) {
		return revision, nil
	}

	// Some registries let a client pull what it may not list.
	if revision != "" && rangeOf(revision) == nil {
		if _, err := s.digest(ctx, revision, notBefore); !errors.Is(err, ErrNotFound) {
			return revision, err
		}
	}

	all, err := s.tags(ctx, notBefore)
	if err != nil {
		return "", err
	}

	version, found := chartVersion(all.versions, revision)
	if !found {
		return "", fmt.Errorf("version %q of chart %q %w", revision, s.name, ErrNotFound)
	}

	_, err = s.digest(ctx, version, notBefore) // for locate, in case the version has been pushed again

	return version, err
}

func (s chartStore) locate(ctx context.Context, resolved string) (_ string, _ unpacker, err error) {
	if !isDigest(resolved) {
		if resolved, err = s.digest(ctx, resolved, time.Time{}); err != nil {
			return "", nil, err
		}
	}

	return artifactStore(s).locate(ctx, resolved)
}
