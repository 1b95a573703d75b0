package render

import (
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"k8s.io/utils/lru"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	cacheBytes = 48 << 20
	// entryBytes is about what an entry takes besides its manifests.
	entryBytes = 512
	// failureTime keeps a runaway source from holding a worker again at each change in its cluster.
	failureTime = 3 * time.Minute
)

type cacheKey [sha256.Size]byte

// rendering is what came of one source. It never changes.
type rendering struct {
	tool    string
	packed  []byte // a JSON object for each manifest, compressed
	remotes []remote

	failure error
	at      time.Time
}

func newRendering(tool string, manifests []byte, used []fetched, failure error) *rendering {
	// The encoder's buffer is as large as its input.
	made := &rendering{tool: tool, packed: append([]byte(nil), s2.Encode(nil, manifests)...), failure: failure, at: time.Now()}
	for _, one := range used {
		made.remotes = append(made.remotes, one.Remote)
	}

	return made
}

func (r *rendering) size() int {
	size := entryBytes*(1+len(r.remotes)) + len(r.packed)
	if r.failure != nil {
		size += len(r.failure.Error())
	}

	return size
}

func (r *rendering) objects() (objects []*manifest.Object, err error) {
	manifests, err := s2.Decode(nil, r.packed)
	if err != nil {
		return nil, fmt.Errorf("unpacking the manifests: %w", err)
	}

	reader := document.NewReader(manifests)
	defer reader.Close()

	for reader.PeekKind() == '{' {
		value, err := reader.Value()
		if err != nil {
			return nil, fmt.Errorf("unpacking the manifests: %w", err)
		}

		fields, _ := value.(document.Tree)
		objects = append(objects, &manifest.Object{Object: fields})
	}

	return objects, nil
}

// cache holds the renderings that were last used, up to a number of bytes.
type cache struct {
	mutex   sync.Mutex
	entries *lru.Cache
	room    int
}

func newCache(room int) *cache {
	c := &cache{room: room}
	c.entries = lru.NewWithEvictionFunc(0, func(_ lru.Key, entry any) { c.room += entry.(*rendering).size() })

	return c
}

func (c *cache) get(key cacheKey) *rendering {
	entry, _ := c.entries.Get(key)

	known, _ := entry.(*rendering)
	if known != nil && known.failure != nil && time.Since(known.at) > failureTime {
		return nil
	}

	return known
}

// keep returns the rendering that stands. Of two that were made side by side it is the first, so that all callers
// see the same random values.
func (c *cache) keep(key cacheKey, made *rendering, replace bool) *rendering {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if known := c.get(key); known != nil && known.failure == nil && !replace {
		return known
	}

	c.entries.Remove(key)
	c.entries.Add(key, made)

	for c.room -= made.size(); c.room < 0; {
		c.entries.RemoveOldest()
	}

	return made
}
