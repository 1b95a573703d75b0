package kube

import (
	"encoding/base64"
	"fmt"
	"iter"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// page is where a list goes on. It is all that a continue token holds, so any gateway can serve the next page.
type page struct {
	Position events.Position `json:"position"`
	After    events.Key      `json:"after"`
}

func (r *request) list(form *form, selection *kinds.Selection, options *metav1.ListOptions, version events.Position) error {
	from, err := r.firstPage(options, version)
	if err != nil {
		return err
	}

	past, err := r.StateAt(r.Request().Context(), from.Position, r.kind, r.access)
	if err != nil {
		return err
	}

	var (
		items     []*kinds.Record
		remaining int64
		// unshared is the size of what was read from the log for this request alone.
		unshared int
	)

	for record := range r.visible(selection, past, from) {
		if options.Limit <= 0 || int64(len(items)) < options.Limit {
			items = append(items, record)
		} else if remaining++; !selection.Everything() {
			break // counting the rest would mean matching it
		}

		if r.Travels() && remaining == 0 {
			unshared += len(record.JSON)

			if err := pipeline.Reserve(r, unshared); err != nil {
				return err
			}
		}
	}

	if err := past.Err(); err != nil {
		return offerTheRest(err, selection)
	}

	meta := metav1.ListMeta{ResourceVersion: from.Position.String()}

	if remaining > 0 {
		token, err := json.Marshal(page{Position: from.Position, After: items[len(items)-1].Key})
		if err != nil {
			return err
		}

		if meta.Continue = base64.RawURLEncoding.EncodeToString(token); selection.Everything() {
			meta.RemainingItemCount = &remaining
		}
	}

	return r.sendList(form, meta, items)
}

// offerTheRest names an erased object that a list may have held, and the way round it. To leave it out unasked would
// be to say that it did not exist.
func offerTheRest(err error, selection *kinds.Selection) error {
	erased := events.AsErased(err)
	if erased == nil || erased.Key.Resource != selection.Resource || selection.Name() != "" {
		return err
	}

	return apierrors.NewResourceExpired(fmt.Sprintf("%s; the field selector %s lists the rest",
		erased.Named(), fields.OneTermNotEqualSelector("metadata.name", erased.Key.Name)))
}

// visible yields what a selection holds in the state of a page, less what today's policy hides.
func (r *request) visible(selection *kinds.Selection, state pipeline.State, from page) iter.Seq[*kinds.Record] {
	state.Overlook(func(erased *events.ErasedError) bool { return selection.RulesOut(erased.Key) })

	return func(yield func(*kinds.Record) bool) {
		for record := range selection.In(r.kind.View(kinds.ReadAs(r.Subject(), state)), from.After) {
			if hidden := from.Position < r.Snapshot.Position && r.kind.Hides(r.Reader(), record); !hidden && !yield(record) {
				return
			}
		}
	}
}

func (r *request) firstPage(options *metav1.ListOptions, version events.Position) (from page, err error) {
	exact := options.ResourceVersionMatch == metav1.ResourceVersionMatchExact ||
		options.ResourceVersionMatch == "" && options.Limit > 0 && version > 0

	switch {
	case options.Continue == "" && exact:
		return page{Position: version}, nil
	case options.Continue == "":
		return page{Position: r.Position()}, nil
	case version > 0:
		return from, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
	}

	token, err := base64.RawURLEncoding.DecodeString(options.Continue)
	if err != nil || json.Unmarshal(token, &from) != nil || from.Position <= 0 || from.After.Resource != r.key.Resource {
		return from, apierrors.NewBadRequest("the continue token is not one that was issued for this list")
	}

	if from.Position > r.Position() {
		return from, apierrors.NewResourceExpired("the continue token is from a part of the log that is gone; list again")
	}

	return from, nil
}
