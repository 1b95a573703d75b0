package harness

import (
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/document"
)

// Ksonnet holds the member of that name, which Argo CD no longer has, of spec.source and of each of spec.sources.
type Ksonnet struct {
	Source *ksonnetOptions `json:"source,omitzero"`
	// Sources has an entry for every source, if any has the member.
	Sources []ksonnetSource `json:"sources,omitzero"`
}

// ksonnetSource says which source it is, since a write through another API may reorder them.
type ksonnetSource struct {
	Place   sourcePlace     `json:"place"`
	Options *ksonnetOptions `json:"options,omitzero"`
}

// sourcePlace is a source's URL and path.
type sourcePlace [2]string

type ksonnetOptions struct {
	Environment string `json:"environment,omitzero"`
	Parameters  []struct {
		Component string `json:"component,omitzero"`
		Name      string `json:"name,omitzero"`
		Value     string `json:"value,omitzero"`
	} `json:"parameters,omitempty"`
}

var errBadKsonnet = badRequestf(
	"ksonnet must be an object with an environment and a list of parameters, each with a component, a name and a value")

// KsonnetIn returns those members of the JSON of a spec.
func KsonnetIn(spec gjson.Result) (found Ksonnet, err error) {
	read := func(source gjson.Result) (options *ksonnetOptions) {
		if member := source.Get("ksonnet"); member.Exists() && json.Unmarshal([]byte(member.Raw), &options) != nil {
			err = errBadKsonnet
		}

		return options
	}

	if found.Source = read(spec.Get("source")); !spec.Get("sources.#.ksonnet|0").Exists() {
		return found, err
	}

	for _, source := range spec.Get("sources").Array() {
		place := sourcePlace{source.Get("repoURL").Str, source.Get("path").Str}
		found.Sources = append(found.Sources, ksonnetSource{place, read(source)})
	}

	return found, err
}

// addTo puts the members back in a spec. It changes nothing below that.
func (k *Ksonnet) addTo(spec document.Tree) {
	if spec["source"] != nil {
		spec["source"] = k.Source.addedTo(spec["source"])
	}

	sources, listed := spec["sources"].([]document.Value)
	if !listed {
		return
	}

	sources = slices.Clone(sources)
	for i, earlier := range k.originsOf(sources) {
		sources[i] = k.Sources[earlier].Options.addedTo(sources[i])
	}

	spec["sources"] = sources
}

// originsOf returns the position that each source had. One is known by its place or, if it has been edited and the
// number of sources is the same, by being where a source was that is nowhere else now.
func (k *Ksonnet) originsOf(sources []document.Value) map[int]int {
	origins, taken, positions := map[int]int{}, map[int]bool{}, map[sourcePlace][]int{}

	for i, source := range k.Sources {
		positions[source.Place] = append(positions[source.Place], i)
	}

	for i, source := range sources {
		tree, _ := source.(document.Tree)
		url, _ := tree["repoURL"].(string)
		path, _ := tree["path"].(string)

		if place := (sourcePlace{url, path}); len(positions[place]) > 0 {
			origins[i], positions[place] = positions[place][0], positions[place][1:]
			taken[origins[i]] = true
		}
	}

	for i := range sources {
		if _, known := origins[i]; !known && !taken[i] && len(sources) == len(k.Sources) {
			origins[i] = i
		}
	}

	return origins
}

func (o *ksonnetOptions) addedTo(source document.Value) document.Value {
	if o == nil {
		return source
	}

	tree, _ := document.TreeOf(o) // it holds only strings

	return document.Merge(source, document.Tree{"ksonnet": tree})
}
