package engine

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/document"
)

func TestUnmergingListsAndMissingMaps(t *testing.T) {
	t.Parallel()

	for _, c := range []struct{ before, after, live, want, conflicts string }{
		{`{}`, `{m: {a: 1}}`, `{m: {a: 1, b: 1}}`, `{m: {b: 1}}`, ""},
		{`{m: {b: 1}}`, `{m: {a: 1, b: 1}}`, `{}`, `{}`, ""},
		{`{a: null}`, `{}`, `{b: 1}`, `{a: null, b: 1}`, ""},
		{`{l: [1]}`, `{l: [1, 2]}`, `{l: [1, 2, 3]}`, "", "l"},
		{`{m: {a: 1}}`, `{m: {a: 2}}`, `{m: 3}`, "", "m"},
		{
			`{l: [{name: a, v: 1}, {name: b}, {name: c}]}`, `{l: [{name: a, v: 2}, {name: c}]}`,
			`{l: [{name: z}, {name: a, v: 2, w: 1}, {name: c}]}`, `{l: [{name: z}, {name: a, v: 1, w: 1}, {name: b}, {name: c}]}`, "",
		},
		{`{l: [{name: a, v: 1}]}`, `{l: [{name: a, v: 2}]}`, `{l: [{name: a, v: 3}]}`, "", "l[name=a].v"},
		{`{}`, `{l: [{name: a}]}`, `{l: [{name: a, v: 1}]}`, "", "l[name=a]"},
		{`{l: [{name: a}, {name: b}]}`, `{l: [{name: b}, {name: a}]}`, `{l: [{name: b}, {name: a, v: 1}]}`, "", "l"},
	} {
		tree := func(text string) document.Tree {
			parsed, err := document.ParseYAML([]byte("x: " + text))
			if err != nil {
				t.Fatal(err)
			}

			return parsed.Value.(document.Tree)["x"].(document.Tree)
		}

		var merger unmerger

		got := merger.members("", tree(c.before), tree(c.after), tree(c.live))
		if strings.Join(merger.conflicts, " ") != c.conflicts || c.want != "" && !document.Equal(got, tree(c.want)) {
			t.Errorf("%+v: got %v with the conflicts %q", c, got, merger.conflicts)
		}
	}
}

func TestUnmergingGivesWhatTheLaterChangeAloneWould(t *testing.T) {
	t.Parallel()

	random, serial := rand.New(rand.NewPCG(3, 3)), int64(0)

	// Every value is new, so two changes overlap exactly where they touch the same leaf.
	change := func() map[[2]int]int64 {
		leaves := map[[2]int]int64{}
		for range 1 + random.IntN(4) {
			serial++
			leaves[[2]int{random.IntN(3), random.IntN(3)}] = serial
		}

		return leaves
	}
	fold := func(changes ...map[[2]int]int64) document.Tree {
		tree := document.Tree{}

		for _, leaves := range changes {
			for at, value := range leaves {
				tree = document.Merge(tree, document.Tree{strconv.Itoa(at[0]): document.Tree{strconv.Itoa(at[1]): value}}).(document.Tree)
			}
		}

		return tree
	}

	for range 2000 {
		var (
			start, reverted, later = change(), change(), change()
			merger                 unmerger
			shared                 []string
		)

		for at := range maps.Keys(reverted) {
			if later[at] != 0 {
				shared = append(shared, fmt.Sprintf("%d.%d", at[0], at[1]))
			}
		}

		slices.Sort(shared)

		got := merger.members("", fold(start), fold(start, reverted), fold(start, reverted, later))
		if !document.Equal(got, fold(start, later)) || !slices.Equal(merger.conflicts, shared) {
			t.Fatalf("taking %v out from between %v and %v gives %v, with the conflicts %q", reverted, start, later, got, merger.conflicts)
		}
	}
}
