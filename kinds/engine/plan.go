package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
)

var errOtherPlan = refuse.With(http.StatusConflict, metav1.StatusReasonConflict,
	"something has changed since the preview, so nothing was written")

// PlanOf names the writes that put back a position, by what they replace in a view. Their bodies are left out: they
// follow from that, but for what is drawn at random.
func PlanOf(registry *kinds.Registry, before kinds.View, at events.Position, written []events.Event) string {
	plan := sha256.Sum256(fmt.Appendln(nil, at))

	for i := range written {
		var replaced []string
		if live := before.Get(written[i].Key); live != nil {
			replaced = overwritable(registry, live)
		}

		plan = sha256.Sum256(fmt.Appendf(nil, "%x %q %s %q", plan, written[i].Key, written[i].Type, replaced))
	}

	return hex.EncodeToString(plan[:])
}

// overwritable returns an object less its status, which a restore keeps, and less what a report of status moves. One that
// holds a secret is known by its position instead, since a digest would confirm a guess.
func overwritable(registry *kinds.Registry, live *kinds.Record) (parts []string) {
	if registry.IsSealed(live) {
		return []string{live.Position.String()}
	}

	collect := func(object gjson.Result, less ...string) {
		for name, value := range object.ForEach {
			if !slices.Contains(less, name.Str) {
				parts = append(parts, name.Str, value.Raw)
			}
		}
	}

	collect(live.Get("metadata"), "resourceVersion", "generation", "managedFields")
	collect(gjson.ParseBytes(live.JSON), "metadata", "status")

	return parts
}
