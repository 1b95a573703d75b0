package source

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/decklog/decklog/kinds/argocd/message"
)

// Files is a folder with the files of a revision. It must not be changed, and no link in it leads out of it.
// For a chart, it is the folder that holds Chart.yaml.
type Files struct {
	Dir string
	// Submodules has the URL of each that is in it.
	Submodules []string

	release func()
}

// Close lets the cache remove the folder.
func (f *Files) Close() { f.release() }

// Open gives the files of a resolved revision. It fails if src.Path takes in something that is not fetched, which
// is a submodule or a file in Git LFS. Elsewhere in the folder, those are absent.
func (f *Fetcher) Open(ctx context.Context, access Access, src *message.Source, resolved string) (*Files, error) {
	held, err := f.unpack(ctx, access, src, resolved)
	if err != nil {
		return nil, err
	}

	files := f.filesIn(held)

	if err := held.omitted.Load().refuse(src); err != nil {
		files.Close()

		return nil, err
	}

	return files, nil
}

func (f *Fetcher) filesIn(held *folder) *Files {
	return &Files{Dir: held.dir, release: sync.OnceFunc(func() { f.cache.release(held) })}
}

// unpack returns the folder of a revision, which the caller must release.
func (f *Fetcher) unpack(ctx context.Context, access Access, src *message.Source, resolved string) (*folder, error) {
	r, store, err := f.storeOf(access, src)
	if err != nil {
		return nil, err
	}

	name, unpack, err := store.locate(ctx, resolved)
	if err != nil {
		return nil, r.blame(err)
	}

	held := f.cache.hold(filesPrefix + digestOf(r.key, name))

	if held.omitted.Load() == nil {
		select {
		case result := <-f.unpacks.DoChan(held.name, func() (any, error) { return nil, r.fill(held.name, unpack) }):
			err = result.Err
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}

	if err != nil {
		f.cache.release(held)

		return nil, r.blame(err)
	}

	return held, nil
}

// fill makes the files of a revision, unless that has been done.
func (r *remote) fill(name string, unpack unpacker) error {
	return r.connect(r.life, r.limits.fetchTime, func(ctx context.Context, c *connection) error {
		held := r.cache.hold(name)
		defer r.cache.release(held)

		if held.omitted.Load() != nil {
			return nil
		}

		if last := held.oversized.Load(); last != nil && time.Now().Before(last.until) {
			return last.err
		}

		err := writeTree(held, r.limits, func(t *tree) error { return unpack(ctx, c, t) })
		if errors.Is(err, ErrTooLarge) {
			held.oversized.Store(&verdict{c.censor(err), time.Now().Add(verdictTime)})
		}

		return err
	})
}

// verdict spares each application of a revision that is too large from finding that out at full cost.
type verdict struct {
	err   error
	until time.Time
}

const verdictTime = 10 * time.Minute
