package argocd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// fieldChoice is the fields parameter: the paths to send or, after a leading minus, those to leave out.
type fieldChoice struct {
	// paths is true for those that are named, and false for those that only lead to one.
	paths  map[string]bool
	except bool
}

// maxFieldDepth is deeper than any field of an application, and bounds the work that one path makes.
const maxFieldDepth = 32

func chooseFields(parameter string) fieldChoice {
	listed, except := strings.CutPrefix(parameter, "-")
	choice := fieldChoice{map[string]bool{}, except}

	for path := range strings.SplitSeq(listed, ",") {
		if strings.Count(path, ".") > maxFieldDepth {
			continue
		}

		choice.paths[path] = true

		for i, character := range path {
			if character == '.' && !choice.paths[path[:i]] {
				choice.paths[path[:i]] = false
			}
		}
	}

	return choice
}

// Choosing returns what cuts a JSON object down to some dotted paths, or to all except those.
func Choosing(paths []string, except bool) func([]byte) []byte {
	choice := chooseFields("." + strings.Join(paths, ",."))
	choice.except = except

	return func(object []byte) []byte { return choice.appendChosen(nil, "", gjson.ParseBytes(object)) }
}

// appendChosen appends what is chosen of the value at a path. The items of a list are at the list's path.
func (c fieldChoice) appendChosen(out []byte, path string, value gjson.Result) []byte {
	if !value.IsObject() && !value.IsArray() || c.paths[path] && !c.except {
		return append(out, value.Raw...)
	}

	out = append(out, value.Raw[0])
	start := len(out)

	value.ForEach(func(name, inner gjson.Result) bool {
		below := path
		if value.IsObject() {
			below += "." + name.Str
		}

		named, leads := c.paths[below]
		if named && c.except || !leads && !c.except {
			return true
		}

		if len(out) > start {
			out = append(out, ',')
		}

		if value.IsObject() {
			out = append(append(out, name.Raw...), ':')
		}

		if leads {
			out = c.appendChosen(out, below, inner)
		} else {
			out = append(out, inner.Raw...)
		}

		return true
	})

	return append(out, value.Raw[len(value.Raw)-1])
}

// listField is one of the fields that a list can be cut down to.
type listField struct {
	path string
	// absent is sent if the application has no value there. Without it, nothing is.
	absent string
	// from is where the value is, if not at the path.
	from string
}

// listFields are Argo CD's, whose console depends on just these, and on the last being another than it says.
var listFields = []listField{
	{path: "metadata.name"},
	{path: "metadata.namespace"},
	{path: "metadata.creationTimestamp"},
	{path: "metadata.annotations", absent: "null"},
	{path: "metadata.labels", absent: "null"},
	{path: "metadata.deletionTimestamp", absent: "null"},
	{path: "spec.destination"},
	{path: "spec.project"},
	{path: "spec.source", absent: "null"},
	{path: "spec.sources", absent: "null"},
	{path: "spec.sourceHydrator", absent: "null"},
	{path: "spec.syncPolicy", absent: "null"},
	{path: "spec"},
	{path: "operation.sync"},
	{path: "status.sourceHydrator"},
	{path: "status.summary"},
	{path: "status.health"},
	{path: "status.resources", absent: "null"},
	{path: "status.sync.status"},
	{path: "status.sync.revision", absent: `""`},
	{path: "status.operationState.phase"},
	{path: "status.operationState.startedAt"},
	{path: "status.operationState.finishedAt"},
	{path: "status.operationState.operation.sync", from: "status.operationState.syncResult"},
}

// listedFields returns what shows an application in a list with a fields parameter, which may be empty.
func listedFields(parameter string) func(*pipeline.Call, *kinds.Record) application {
	if parameter == "" {
		return shown
	}

	choice := chooseFields(parameter)
	chosen := slices.DeleteFunc(slices.Clone(listFields), func(field listField) bool {
		return choice.paths["items."+field.path] == choice.except
	})

	return func(call *pipeline.Call, record *kinds.Record) application {
		whole, item := string(shown(call, record).Bytes()), document.Tree{}

		for _, field := range chosen {
			if value := cmp.Or(gjson.Get(whole, cmp.Or(field.from, field.path)).Raw, field.absent); value != "" {
				place(item, field.path, jsontext.Value(value))
			}
		}

		encoded, _ := document.Encode(item) // its values are stored JSON

		return application{encoded}
	}
}

func place(tree document.Tree, path string, value jsontext.Value) {
	name, rest, deeper := strings.Cut(path, ".")
	if !deeper {
		tree[name] = value

		return
	}

	if tree[name] == nil {
		tree[name] = document.Tree{}
	}

	place(tree[name].(document.Tree), rest, value)
}
