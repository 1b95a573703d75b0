package syncer

import (
	"slices"

	"github.com/decklog/decklog/services/agent/manifest"
)

// A chart that draws a hook's name at random draws another for the next agent. So that the hook does not run again, its task
// is given back the name under which it has run.

// adoptRenamed goes by the objects that this attempt has marked, and so needs no result. Each is taken for the hook of its
// kind, phase and wave whose name is most like its own.
func (s *step) adoptRenamed(tasks []*task) {
	hooks, _ := split(tasks, func(t *task) bool { return t.hook })

	for _, resource := range s.Resources {
		stray, key := resource.Live, resource.Key
		if s.markedPhase(stray) == "" || slices.ContainsFunc(hooks, func(t *task) bool { return t.key == key }) {
			continue
		}

		candidates, _ := split(hooks, func(t *task) bool {
			return t.key.GroupKind == key.GroupKind && t.key.Namespace == key.Namespace && t.wave == manifest.Wave(stray) &&
				s.isMarked(stray, t.hookType()) && !s.isMarked(t.live, t.hookType()) && s.find(t) == nil
		})
		if len(candidates) == 0 {
			continue
		}

		t := slices.MaxFunc(candidates, func(a, b *task) int {
			return sharedEnds(a.key.Name, key.Name) - sharedEnds(b.key.Name, key.Name)
		})
		t.key, t.live = key, stray
		t.desired.SetName(key.Name)
	}
}

// sharedEnds counts the characters on either side of the part in which two names differ.
func sharedEnds(a, b string) int {
	start, end, most := 0, 0, min(len(a), len(b))

	for start < most && a[start] == b[start] {
		start++
	}

	for start+end < most && a[len(a)-1-end] == b[len(b)-1-end] {
		end++
	}

	return start + end
}

// recogniseRenamed goes by the results, for hooks whose objects are gone. A wave is reported whole, so they are the first of
// their kind and phase that have no result.
func (s *step) recogniseRenamed(sorted []*task) {
	strays := map[resultID][]string{}
	familyOf := func(key manifest.Key, hookType string) resultID {
		key.Name = ""

		return resultID{key, hookType}
	}

	hooks, _ := split(sorted, func(t *task) bool { return t.hook })
	known := resultsFrom(s.of(hooks))

	for _, result := range s.list {
		if _, isKnown := known.places[resultID{keyOf(&result), result.HookType}]; isHook(result) && !isKnown {
			family := familyOf(keyOf(&result), result.HookType)
			strays[family] = append(strays[family], result.Name)
		}
	}

	for _, t := range hooks {
		if family := familyOf(t.key, t.hookType()); s.find(t) == nil && len(strays[family]) > 0 {
			t.key.Name, strays[family] = strays[family][0], strays[family][1:]
		}
	}
}
