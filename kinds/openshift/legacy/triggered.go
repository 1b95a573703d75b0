package legacy

import (
	"cmp"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// The image that a BuildConfig's trigger last saw has moved from the trigger into the status.
const (
	buildConfig   = "BuildConfig"
	lastTriggered = "lastTriggeredImageID"
)

// triggeredImages returns the edits that show each of those images in its trigger, in order.
func triggeredImages(record *kinds.Record) (edits []edit) {
	recorded := map[string]string{}
	tagOf := func(from gjson.Result) string {
		return cmp.Or(from.Get("namespace").Str, record.Get("metadata.namespace").Str) + "/" + from.Get("name").Str
	}

	for _, entry := range record.Get("status.imageChangeTriggers").Array() {
		recorded[tagOf(entry.Get("from"))] = entry.Get(lastTriggered).Raw
	}

	record.Get("spec.triggers").ForEach(func(_, trigger gjson.Result) bool {
		change := trigger.Get("imageChange")

		from := change.Get("from")
		if !from.Exists() {
			from = record.Get("spec.strategy.*Strategy.from")
		}

		switch image, written := recorded[tagOf(from)], change.Get(lastTriggered); {
		case image == "" || !change.IsObject():
		case written.Exists():
			edits = append(edits, edit{at: written.Index, removed: len(written.Raw), added: image})
		case change.Raw == "{}":
			edits = append(edits, edit{at: change.Index + 1, added: `"` + lastTriggered + `":` + image})
		default:
			edits = append(edits, addMember(change, lastTriggered, image))
		}

		return true
	})

	return edits
}

// readTriggers takes out the images that were only shown, so that putting back a config changes nothing.
func readTriggers(object *kinds.Object, before *kinds.Record) {
	if before == nil {
		return
	}

	shown := kinds.Strings(before.Get("status.imageChangeTriggers.#." + lastTriggered))
	written := kinds.Strings(before.Get("spec.triggers.#.imageChange." + lastTriggered))
	spec, _ := object.Content["spec"].(document.Tree)

	for _, trigger := range treesIn(spec["triggers"]) {
		change, _ := trigger["imageChange"].(document.Tree)

		if image, _ := change[lastTriggered].(string); slices.Contains(shown, image) && !slices.Contains(written, image) {
			delete(change, lastTriggered)
		}
	}
}
