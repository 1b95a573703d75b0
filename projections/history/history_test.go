package history

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
)

func written(body string) *events.Event {
	return &events.Event{Type: events.Patched, Body: []byte(body)}
}

func compared(before, after string) []Change {
	return Compare(Filter{}.VersionOf(written(before)), Filter{}.VersionOf(written(after)))
}

func spelled(changes []Change) (lines []string) {
	for _, change := range changes {
		lines = append(lines, fmt.Sprintf("%s %s %s>%s", change.Op, change.Path, []byte(change.Before), []byte(change.After)))
	}

	return lines
}

func TestChangesAreNamedAsAPersonWould(t *testing.T) {
	t.Parallel()

	for _, test := range []struct {
		before, after string
		want          []string
	}{
		{`{"a":{"b":1,"c":1}}`, `{"a":{"b":2,"d":null}}`, []string{"changed a.b 1>2", "removed a.c 1>", "added a.d >null"}},
		{`{"data":{}}`, `{"data":{"tls.crt":""}}`, []string{`added data["tls.crt"] >""`}},
		{`{"a":[{"b":1}]}`, `{"a":[]}`, []string{"removed a[0].b 1>"}},
		{`{}`, `{"automated":{}}`, []string{"added automated >{}"}},
		{`{"args":["a"]}`, `{"args":["a","b"]}`, []string{`changed args ["a"]>["a","b"]`}},
		{`{"a":1}`, `{"a":{"b":1}}`, []string{"removed a 1>", "added a.b >1"}},
		{`{"env":[{"name":"b"}]}`, `{"env":[{"name":"a a"},{"name":"b"}]}`, []string{`added env[name="a a"].name >"a a"`}},
		{`{"env":[{"name":"a"},{"name":"b"}]}`, `{"env":[{"name":"b"},{"name":"a"}]}`, []string{`reordered env ["a","b"]>["b","a"]`}},
		{`{"env":[{"name":"a","v":1},{"name":"a"}]}`, `{"env":[{"name":"a","v":2},{"name":"a"}]}`, []string{"changed env[0].v 1>2"}},
		{`{"metadata":{"generation":1,"managedFields":[{"a":1}]}}`, `{"metadata":{"generation":2}}`, nil},
	} {
		if diff := cmp.Diff(test.want, spelled(compared(test.before, test.after))); diff != "" {
			t.Errorf("%s to %s:\n%s", test.before, test.after, diff)
		}
	}
}

func TestAHugeKeyIsNotRepeatedForEachFieldBelowIt(t *testing.T) {
	t.Parallel()

	if changes := compared(`{}`, `{"`+strings.Repeat("k", 1000)+`":{"a":1,"b":2}}`); len(changes) != 1 {
		t.Errorf("got %d changes, want one", len(changes))
	}
}

func TestPatternsSelectFields(t *testing.T) {
	t.Parallel()

	const object = `{"args":["x"],"data":{"tls":1,"tls.crt":2},"pods":[{"image":3,"name":"a"},{"image":4,"name":"b"}]}`

	for text, want := range map[string]string{
		"data": "1 2", ".data.tls": "1", "data.tls.crt": "2", `data.tls\.crt`: "2", `data["tls.crt"]`: "2", `data['tls.crt']`: "2",
		"pods.image": "3 4", "pods[*].image": "3 4", "pods[1].image": "4", "pods[name=a].image": "3", `pods[name="b"].image`: "4",
		"args[0]": `["x"]`, "dat": "", "data.tls.key": "", "pods[name=c]": "",
	} {
		pattern, err := ParsePattern(text)
		if err != nil {
			t.Fatal(err)
		}

		var got []string
		for _, change := range (Filter{Fields: []Pattern{pattern}}).Apply(compared(`{"args":[],"data":{}}`, object)) {
			got = append(got, string(change.After))
		}

		if slices.Sort(got); strings.Join(got, " ") != want {
			t.Errorf("%s selects %q, want %s", text, got, want)
		}
	}

	for _, text := range []string{"", ".", "a..b", "a.", "a[", "a[]", "a[-1]", `a["b]`, "a[0]b", `a["\q"]`} {
		if _, err := ParsePattern(text); err == nil {
			t.Errorf("%q was taken for a path", text)
		}
	}
}

// FuzzPattern also checks that any path that is printed can be asked for.
func FuzzPattern(f *testing.F) {
	for _, seed := range []string{"", "a.b", `a["b.c"][0]`, "a[name=b]", "\\", "é\x1b]\"", "[*]"} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, text string) {
		_, _ = ParsePattern(text)

		body, err := document.Encode(document.Tree{text: []document.Value{document.Tree{"name": text, text: true}}})
		if err != nil {
			t.Fatal(err)
		}

		for _, field := range (Filter{}).VersionOf(written(string(body))).fields {
			if pattern, err := ParsePattern(field.path); err != nil || !pattern.selects(field.steps) {
				t.Errorf("%s does not select itself: %v", field.path, err)
			}
		}
	})
}

func TestNothingOfASealedBodyButItsKeysIsShown(t *testing.T) {
	t.Parallel()

	version := func(value string) *events.Event {
		event := written(strings.ReplaceAll(`{"metadata":{"annotations":{"kubernetes.io/change-cause":"X","copy":"X",`+
			`"kubectl.kubernetes.io/last-applied-configuration":"X"}},"data":{"key":"X"},"list":[{"name":"X"}],"more":["X"]}`, "X", value))
		event.Sealed = true

		return event
	}

	first, second := version("hunter1"), version("hunter2")
	entry, _ := Filter{}.Entry(first, second)
	difference, _ := Filter{}.Difference(first, second)
	blame := Filter{}.Blame(second)
	blame.Step(first)

	for _, result := range []any{entry, difference, blame.Fields} {
		if shown, _ := document.Encode(result); strings.Contains(string(shown), "hunter") || !strings.Contains(string(shown), "data.key") {
			t.Errorf("got %s, want keys and no values", shown)
		}
	}
}

func fold(t *rapid.T, values map[string]string, changes []Change) {
	for _, change := range changes {
		if values[change.Path] != string(change.Before) {
			t.Fatalf("%s was %s, not %s", change.Path, values[change.Path], change.Before)
		}

		values[change.Path] = string(change.After)
	}
}

// The model is a flat map, with who last gave each key a new value.
func TestBlameAndChangesAgreeWithAModel(t *testing.T) {
	t.Parallel()

	rapid.Check(t, func(t *rapid.T) {
		var (
			log    = make([]*events.Event, 1, 13)
			model  = map[string]int{}
			setBy  = map[string]events.Position{}
			folded = map[string]string{}
		)

		states := rapid.MapOfN(rapid.SampledFrom([]string{"a", "b", "c"}), rapid.IntRange(0, 2), 1, 3)
		for _, next := range rapid.SliceOfN(states, 1, 12).Draw(t, "states") {
			body, _ := document.Encode(map[string]any{"spec": next})
			event := &events.Event{Position: events.Position(len(log)), Body: body}

			maps.DeleteFunc(setBy, func(path string, _ events.Position) bool {
				_, kept := next[strings.TrimPrefix(path, "spec.")]

				return !kept
			})

			for key, value := range next {
				if old, had := model[key]; !had || old != value {
					setBy["spec."+key] = event.Position
				}
			}

			entry, _ := Filter{}.Entry(log[len(log)-1], event)
			fold(t, folded, entry.Changes)

			log, model = append(log, event), next
		}

		blame := Filter{}.Blame(log[len(log)-1])
		for blame.Pending() != nil {
			blame.Step(log[blame.Pending().Position-1])
		}

		got := map[string]events.Position{}

		for _, field := range blame.Fields {
			if got[field.Path] = field.SetBy.Position; folded[field.Path] != string(field.Value) {
				t.Fatalf("the changes make %s %s, and it is %s", field.Path, folded[field.Path], field.Value)
			}
		}

		if diff := cmp.Diff(setBy, got); diff != "" {
			t.Fatal(diff)
		}
	})
}
