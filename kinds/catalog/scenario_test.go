package catalog_test

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

// scenario is a run of requests against a fresh world. Each file of testdata holds a list of them. What they
// expect of Kubernetes kinds is what kube-apiserver 1.34 answers, except in differences.yaml.
type scenario struct {
	Name string `json:"name"`
	// Resource is the default for the steps.
	Resource string `json:"resource"`
	Steps    []step `json:"steps"`
}

// step is at most one write, and what must then hold.
type step struct {
	Resource string `json:"resource"`
	Version  string `json:"version"`
	// Name defaults to "a".
	Name        string `json:"name"`
	Subresource string `json:"subresource"`

	Create  document.Tree `json:"create"`
	Replace document.Tree `json:"replace"`
	Patch   document.Tree `json:"patch"`
	Apply   document.Tree `json:"apply"`

	// Refused lists the causes of a 422, each as a field and a reason.
	Refused []string `json:"refused"`
	// Unchanged means that the write is accepted and is no event.
	Unchanged bool     `json:"unchanged"`
	Warnings  []string `json:"warnings"`
	// Want is part of the stored object. Null stands for a field that is absent.
	Want document.Tree `json:"want"`
	// Row is the object's cells by column name, an hour after the write.
	Row document.Tree `json:"row"`
	// Selects maps field selectors to the names that they find.
	Selects map[string][]string `json:"selects"`
}

func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.yaml")
	if err != nil || len(files) == 0 {
		t.Fatalf("found no scenarios: %v", err)
	}

	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}

		var scenarios []scenario
		if err := yaml.UnmarshalStrict(text, &scenarios); err != nil {
			t.Fatalf("%s: %v", file, err)
		}

		for _, scenario := range scenarios {
			t.Run(strings.TrimSuffix(filepath.Base(file), ".yaml")+"/"+scenario.Name, func(t *testing.T) {
				world := enginetest.New(t, catalog.New())

				for i, step := range scenario.Steps {
					step.Resource, step.Name = cmp.Or(step.Resource, scenario.Resource), cmp.Or(step.Name, "a")

					if diff := gocmp.Diff(step.expected(), step.run(t, world), cmpopts.EquateEmpty()); diff != "" {
						t.Errorf("step %d (-want +got):\n%s", i+1, diff)
					}
				}
			})
		}
	}
}

// observation is what a step expects, or what it saw.
type observation struct {
	Refused, Warnings []string
	Unchanged         bool
	Object, Row       document.Value
	Selects           map[string][]string
}

func (s step) expected() observation {
	return observation{slices.Sorted(slices.Values(s.Refused)), s.Warnings, s.Unchanged, s.Want, s.Row, s.Selects}
}

func (s step) run(t *testing.T, world *enginetest.World) observation {
	t.Helper()

	kind, err := world.Registry.Find(world, s.Resource, s.Version)
	if kind == nil {
		t.Fatalf("%s %s is not served: %v", s.Resource, s.Version, err)
	}

	key := kind.Key("", s.Name)
	if kind.Namespaced {
		key.Namespace = "default"
	}

	seen := s.write(t, world, kind, key)
	seen.Object, seen.Row = document.Tree(nil), document.Tree(nil)

	if record := world.Get(key); record != nil {
		seen.Object = partLike(s.Want, generic(t, json.RawMessage(record.JSON)))

		row := document.Tree{}
		for _, column := range kind.Columns {
			row[column.Name] = column.Cell(record, time.Now().Add(time.Hour))
		}

		seen.Row = partLike(s.Row, generic(t, row))
	}

	seen.Selects = map[string][]string{}

	for selector := range s.Selects {
		selection, err := kind.Select(key.Namespace, "", selector)
		if err != nil {
			t.Fatal(err)
		}

		seen.Selects[selector] = nil
		for record := range selection.In(world, events.Key{}) {
			seen.Selects[selector] = append(seen.Selects[selector], record.Key.Name)
		}
	}

	return seen
}

func (s step) write(t *testing.T, world *enginetest.World, kind *kinds.Kind, key events.Key) (seen observation) {
	t.Helper()

	command := events.Command{Target: key, Version: kind.Version, Subresource: s.Subresource}
	whole := document.Tree{"apiVersion": kind.APIVersion(), "kind": kind.Kind, "metadata": document.Tree{"name": s.Name}}

	var body document.Value

	switch {
	case s.Create != nil:
		command.Action, command.Target.Name, body = events.Create, "", document.Merge(whole, s.Create)
	case s.Replace != nil:
		command.Action, body = events.Replace, document.Merge(whole, s.Replace)
	case s.Apply != nil:
		command.Action, command.MediaType, body = events.Patch, string(types.ApplyYAMLPatchType), document.Merge(whole, s.Apply)
	case s.Patch != nil:
		command.Action, command.MediaType, body = events.Patch, string(types.MergePatchType), s.Patch
	default:
		return seen
	}

	var err error
	if command.Payload, err = json.Marshal(body); err != nil {
		t.Fatal(err)
	}

	before := len(world.Log)
	result := world.Do(command)

	if result.Err != nil {
		t.Log(result.Err)

		if result.Refusal.Code != 422 {
			t.FailNow()
		}

		for _, cause := range result.Refusal.Details.Causes {
			seen.Refused = append(seen.Refused, cause.Field+" "+strings.TrimPrefix(string(cause.Type), "FieldValue"))
		}

		slices.Sort(seen.Refused)
	}

	return observation{
		Refused: slices.Compact(seen.Refused), Warnings: result.Warnings,
		Unchanged: result.Err == nil && len(world.Log) == before,
	}
}

// generic returns a value in the form that the expectations were decoded to.
func generic[T any](t *testing.T, value T) (decoded document.Value) {
	t.Helper()

	encoded, err := json.Marshal(value)
	if err == nil {
		err = json.Unmarshal(encoded, &decoded)
	}

	if err != nil {
		t.Fatal(err)
	}

	return decoded
}

// partLike returns the part of value that pattern speaks of.
func partLike(pattern, value document.Value) document.Value {
	switch pattern := pattern.(type) {
	case document.Tree:
		if tree, ok := value.(document.Tree); ok {
			part := document.Tree{}
			for name := range pattern {
				part[name] = partLike(pattern[name], tree[name])
			}

			return part
		}
	case []document.Value:
		if list, ok := value.([]document.Value); ok && len(list) == len(pattern) {
			part := make([]document.Value, len(list))
			for i := range list {
				part[i] = partLike(pattern[i], list[i])
			}

			return part
		}
	}

	return value
}
