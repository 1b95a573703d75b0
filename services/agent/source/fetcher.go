// Package source fetches what applications are made from: git commits, Helm charts and OCI artifacts.
//
// Whoever writes an Application chooses the server, so neither is trusted. Nothing here reads the files, keys or git
// and Docker settings of the user that the process runs as. Every connection is made by [network], every file is
// written by [tree], and every error leaves through [connection.censor].
//
// What is fetched is shared by all who ask with the same [Access], and with nobody else.
package source

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/dial"
)

var (
	// ErrNotFound means that the repository answered, and has no such revision or chart.
	ErrNotFound = errors.New("not found")
	// ErrDenied means that the repository refused the credentials, or wants some.
	ErrDenied = errors.New("access denied")
	// ErrTooLarge means that a repository sent more than the limits allow.
	ErrTooLarge = errors.New("too large")
	// ErrForbiddenAddress means that a host is at a link-local or cloud metadata address.
	ErrForbiddenAddress = dial.ErrForbiddenAddress
)

// limits are what one repository may cost. Sizes are in bytes.
type limits struct {
	listTime, fetchTime time.Duration

	listing  int64 // a list of refs or tags
	index    int64 // a chart repository's index
	download int64 // a pack or an archive, as sent
	expanded int64 // the objects of a pack, or the files of a revision
	file     int64 // one of those
	files    int   // files and folders of a revision
	objects  int   // objects of a pack
	disk     int64 // everything that is kept and not in use
}

var defaultLimits = limits{
	listTime: time.Minute, fetchTime: 5 * time.Minute,
	listing: 32 << 20, index: 128 << 20, download: 1 << 30, expanded: 2 << 30, file: 100 << 20,
	files: 200_000, objects: 500_000, disk: 4 << 30,
}

func tooLarge(what string, limit int64) error {
	return fmt.Errorf("%w: %s exceeds the limit of %d bytes", ErrTooLarge, what, limit)
}

// Fetcher reaches repositories and keeps what they sent. It is safe for concurrent use.
type Fetcher struct {
	limits   limits
	network  network
	cache    *cache
	listings listings
	unpacks  singleflight.Group

	// Shared work belongs to no one caller, and so lives as long as the Fetcher does.
	life    context.Context //nolint:containedctx // see above
	end     context.CancelFunc
	ending  sync.Mutex
	working sync.WaitGroup
}

// NewFetcher returns a Fetcher that keeps its cache under dir.
func NewFetcher(dir string) (*Fetcher, error) {
	cache, err := openCache(dir, defaultLimits.disk)
	if err != nil {
		return nil, fmt.Errorf("opening the repository cache: %w", err)
	}

	life, end := context.WithCancel(context.Background())

	return &Fetcher{limits: defaultLimits, network: systemNetwork(), cache: cache, life: life, end: end}, nil
}

// Close ends the fetches that are under way, and leaves the cache to the next Fetcher.
func (f *Fetcher) Close() error {
	f.ending.Lock()
	f.end()
	f.ending.Unlock()
	f.working.Wait()

	return f.cache.lock.Unlock()
}

// A store is one kind of repository.
type store interface {
	resolve(ctx context.Context, revision string, notBefore time.Time) (string, error)
	// locate names the content of a revision, which never changes under that name, and says how to get it.
	locate(ctx context.Context, resolved string) (name string, unpack unpacker, err error)
}

type unpacker func(context.Context, *connection, *tree) error

func (f *Fetcher) storeOf(access Access, src *message.Source) (*remote, store, error) {
	if src.Chart == "" && !strings.HasPrefix(access.Repository.Repo, ociPrefix) {
		r, err := f.remote(access, gitProtocol)

		return r, gitStore{r, src.TagPrefix}, err
	}

	r, err := f.remote(access, chartProtocol(access))

	switch {
	case err != nil:
		return nil, nil, err
	case r.protocol == helmProtocol:
		return r, indexStore{r, src.Chart, src.Helm != nil && src.Helm.PassCredentials}, nil
	case src.Chart == "" || src.Path != "" && strings.HasPrefix(access.Repository.Repo, ociPrefix):
		return r, artifactStore{registry{r, r.url.Path}}, nil
	default:
		return r, chartStore{registry{r, r.url.Path + "/" + src.Chart}}, nil
	}
}

// Resolve turns a revision as named into a commit, a chart version or a digest. An answer from a listing that began
// at or after notBefore is reused, and concurrent callers share one listing.
func (f *Fetcher) Resolve(
	ctx context.Context, access Access, src *message.Source, revision string, notBefore time.Time,
) (string, error) {
	r, store, err := f.storeOf(access, src)
	if err != nil {
		return "", err
	}

	var resolved string

	err = lookingAgain(notBefore, func(notBefore time.Time) (err error) {
		resolved, err = store.resolve(ctx, revision, notBefore)

		return err
	})

	return resolved, r.blame(err)
}

// Check reports whether the repository can be reached with these credentials. It always asks.
func (f *Fetcher) Check(ctx context.Context, access Access) error {
	protocol, settings := gitProtocol, access.Repository
	if settings.Type == "helm" || settings.Type == "oci" || settings.EnableOCI || strings.HasPrefix(settings.Repo, ociPrefix) {
		protocol = chartProtocol(access)
	}

	r, err := f.remote(access, protocol)
	if err != nil {
		return err
	}

	switch protocol {
	case gitProtocol:
		_, err = r.refs(ctx, time.Now())
	case helmProtocol:
		_, err = r.index(ctx, time.Now())
	case ociProtocol:
		err = r.connect(ctx, f.limits.listTime, pingRegistry)
	}

	return r.blame(err)
}
