package local

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	embedded "github.com/fergusstrange/embedded-postgres/v2"
)

const (
	// downloadedMajor is the version fetched for a new directory.
	downloadedMajor = 17
	downloadTimeout = 10 * time.Minute
	// rootCache is used in place of root's own cache, which a borrowed account cannot enter.
	rootCache = "/var/cache/decklog"
)

// pinnedBuilds are the builds whose SHA-256 is compiled in, so a mirror needs
// no trust.
var pinnedBuilds = map[int]embedded.PostgresVersion{
	15: embedded.V15,
	16: embedded.V16,
	17: embedded.V17,
	18: embedded.V18,
}

// downloadSource says where builds come from and where they are kept. Empty
// fields mean the publisher's releases and the user's cache.
type downloadSource struct {
	mirror string
	cache  string
}

// download fetches a pinned build, unless it is already in the cache.
func (s downloadSource) download(ctx context.Context, as account, major int) (installation, error) {
	version, pinned := pinnedBuilds[cmp.Or(major, downloadedMajor)]
	if !pinned {
		return installation{}, fmt.Errorf("there is no pinned build of version %d", major)
	}
	cache, err := s.cacheFor(as)
	if err != nil {
		return installation{}, err
	}

	slog.Info("no suitable Postgres is installed; using a pinned build, downloaded on first use",
		"version", version, "cache", cache)
	provider := embedded.DownloadProvider{
		CacheDir: cache,
		BaseURL:  s.mirror,
		Client:   &http.Client{Timeout: downloadTimeout},
	}
	build, err := provider.Acquire(ctx, embedded.BinaryRequest{Version: version, GOOS: runtime.GOOS, GOARCH: runtime.GOARCH})
	if err != nil {
		return installation{}, fmt.Errorf("fetch Postgres %s: %w", version, err)
	}
	// The lease only guards against pruning, and nothing prunes this cache.
	if err := build.Release(); err != nil {
		return installation{}, fmt.Errorf("release the cached build: %w", err)
	}

	if as.borrowed() {
		// The provider keeps these two private. They hold programs, no data.
		for _, dir := range []string{cache, filepath.Dir(build.Dir)} {
			if err := os.Chmod(dir, 0o755); err != nil { //nolint:gosec // The borrowed account must enter it.
				return installation{}, fmt.Errorf("open the cached build to the Postgres account: %w", err)
			}
		}
	}
	return inspect(ctx, as, filepath.Join(build.Dir, "bin"))
}

func (s downloadSource) cacheFor(as account) (string, error) {
	if s.cache != "" {
		return s.cache, nil
	}
	if as.borrowed() {
		return rootCache, nil
	}
	base, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("find the cache directory: %w", err)
	}
	return filepath.Join(base, "decklog"), nil
}
