package cluster

import (
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/services/agent/manifest"
)

// An object is written, deleted and made again. The answers to the writes overtake the watch, or fall behind it.
func TestAnswersAndEventsMayArriveInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			changes = rapid.IntRange(1, 8).Draw(t, "changes")
			history = make([]*manifest.Object, 0, changes)
			deleted = make([]bool, 0, changes)
			unread  []int
			life    int
		)

		for i := range changes {
			object := &manifest.Object{}
			object.SetKind("ConfigMap")
			object.SetName("a")
			object.SetUID(types.UID(strconv.Itoa(life)))
			object.SetResourceVersion(strconv.Itoa(i + 8))

			gone := i > 0 && !deleted[i-1] && rapid.Bool().Draw(t, "deleted")
			if history, deleted = append(history, object), append(deleted, gone); gone {
				life++
			} else {
				unread = append(unread, i)
			}
		}

		key, c := manifest.KeyOf(history[0]), newCache(manifest.Tracker{}, func(string) {})
		watcher := &feed{region: region{kind: key.GroupKind}}
		c.assign(watcher)
		c.replace(watcher, nil, "7", time.Now())

		unread = rapid.Permutation(unread).Draw(t, "answers")

		for watched, newest := 0, 0; watched < len(history) || len(unread) > 0; {
			if len(unread) > 0 && (watched == len(history) || rapid.Bool().Draw(t, "answer")) {
				c.learn(history[unread[0]], true)
				newest, unread = max(newest, unread[0]), unread[1:]
			} else {
				c.observe(watcher, c.entryOf(history[watched]), deleted[watched])
				newest, watched = max(newest, watched), watched+1
			}

			if e := c.entries[key]; (e == nil) != deleted[newest] || e != nil && e.ResourceVersion != history[newest].GetResourceVersion() {
				t.Fatalf("the cache has %+v after change %d", e, newest)
			}
		}
	})
}
