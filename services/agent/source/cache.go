package source

import (
	"container/list"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
)

const (
	// Folders of git objects outlive the process: each object is checked against its name when it is read.
	mirrorPrefix = "git-"
	// Unpacked files do not, since nothing would show that a crash had cut them short.
	filesPrefix = "files-"

	blockSize = 4096
)

// onDisk is roughly the room that a file takes.
func onDisk(size int64) int64 { return (size/blockSize + 1) * blockSize }

// cache is a set of folders. Past its budget it removes those that nobody holds, the longest unused first.
type cache struct {
	dir    string
	budget int64
	lock   *flock.Flock

	mu       sync.Mutex
	folders  map[string]*folder
	idle     list.List // of *folder
	idleSize int64
}

type folder struct {
	name, dir string
	size      atomic.Int64
	turn      chan struct{}             // full while a mirror is in use
	omitted   atomic.Pointer[omissions] // set once unpacked files are complete
	oversized atomic.Pointer[verdict]   // why they could not be, if it was their size

	holders int
	place   *list.Element
}

// openCache takes the first numbered folder under dir that is not in use, so that two agents may be given one dir.
func openCache(dir string, budget int64) (*cache, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}

	for number := 0; ; number++ {
		own := filepath.Join(dir, "repositories-"+strconv.Itoa(number))
		if err := os.MkdirAll(own, 0o700); err != nil {
			return nil, err
		}

		c := &cache{dir: own, budget: budget, lock: flock.New(own + ".lock"), folders: map[string]*folder{}}

		if locked, err := c.lock.TryLock(); err != nil {
			return nil, err
		} else if locked {
			return c, c.takeOver()
		}
	}
}

// takeOver counts the mirrors that an earlier process left, and removes all else.
func (c *cache) takeOver() error {
	left, err := os.ReadDir(c.dir)
	if err != nil {
		return err
	}

	for _, entry := range left {
		if !strings.HasPrefix(entry.Name(), mirrorPrefix) {
			if err := os.RemoveAll(filepath.Join(c.dir, entry.Name())); err != nil {
				return err
			}

			continue
		}

		held := c.hold(entry.Name())

		err := filepath.Walk(held.dir, func(_ string, info fs.FileInfo, err error) error {
			if err == nil {
				held.size.Add(onDisk(info.Size()))
			}

			return err
		})
		if err != nil {
			return err
		}

		c.release(held)
	}

	return nil
}

// hold keeps a folder, which need not exist yet, from being removed until it is released.
func (c *cache) hold(name string) *folder {
	c.mu.Lock()
	defer c.mu.Unlock()

	held := c.folders[name]
	if held == nil {
		held = &folder{name: name, dir: filepath.Join(c.dir, name), turn: make(chan struct{}, 1)}
		c.folders[name] = held
	} else if held.holders == 0 {
		c.wake(held)
	}

	held.holders++

	return held
}

func (c *cache) wake(f *folder) {
	c.idle.Remove(f.place)
	c.idleSize -= onDisk(f.size.Load())
}

func (c *cache) release(held *folder) {
	var trash []string

	c.mu.Lock()

	if held.holders--; held.holders == 0 {
		held.place = c.idle.PushBack(held)
		c.idleSize += onDisk(held.size.Load())
	}

	for c.idleSize > c.budget {
		oldest, _ := c.idle.Front().Value.(*folder)
		c.wake(oldest)
		delete(c.folders, oldest.name)

		// Its name is free at once, and the slow part happens outside the lock.
		if aside := filepath.Join(c.dir, rand.Text()); os.Rename(oldest.dir, aside) == nil {
			trash = append(trash, aside)
		}
	}

	c.mu.Unlock()

	for _, dir := range trash {
		_ = os.RemoveAll(dir) // what stays is removed at the next start
	}
}

// empty removes all that is in a folder.
func (f *folder) empty() error {
	f.size.Store(0)

	return os.RemoveAll(f.dir)
}
