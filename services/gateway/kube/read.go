package kube

import (
	"encoding/base64"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// futureWait is how long a request for a version that does not exist yet waits for it.
const futureWait = 3 * time.Second

func (r *request) get() error {
	if err := r.authorizeRead("get", r.key.Name); err != nil {
		return err
	}

	form, err := r.negotiate(false)
	if err != nil {
		return err
	}

	if r.kind.Action(events.Get, r.subresource) != nil {
		return r.workOut(form)
	}

	if _, err := r.awaitVersion(r.QueryParam("resourceVersion")); err != nil {
		return err
	}

	state, err := r.StateAt(r.Request().Context(), r.Position(), r.kind, r.access)
	if err != nil {
		return err
	}

	reader := kinds.ReadAs(r.Subject(), state)

	record := r.kind.View(reader).Get(r.key)
	if r.key.Name == "~" && r.kind.Self != nil {
		record = r.kind.Self(reader, r.kind)
	}

	if err := state.Err(); err != nil {
		return err
	}

	if record == nil {
		return r.kind.Missing(reader, r.key)
	}

	return r.sendObject(form, http.StatusOK, record)
}

// workOut has the kind itself answer a get.
func (r *request) workOut(form *form) error {
	if r.Travels() {
		return apierrors.NewBadRequest(r.kind.Plural + " are worked out on request, and have no past")
	}

	result, err := r.submit(events.Command{Action: events.Get, Target: r.key})
	if err != nil {
		return err
	}

	return r.sendAnswer(form, http.StatusOK, result.Records[0].JSON)
}

// awaitVersion parses a resourceVersion, and makes sure that the request's snapshot is not older. "0" and no
// version both give zero, and both are served consistently.
func (r *request) awaitVersion(text string) (events.Position, error) {
	if text == "" {
		return 0, nil
	}

	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("invalid resource version %q: expected a whole number", text))
	}

	version := events.Position(number)

	if r.Travels() && version > r.Position() {
		return 0, apierrors.NewBadRequest(
			fmt.Sprintf("resource version %d is later than this moment, which is %d", version, r.Position()))
	}

	for deadline := time.Now().Add(futureWait); r.Snapshot.Position < version; {
		select {
		case <-r.Snapshot.Superseded():
		case <-time.After(time.Until(deadline)):
			tooLarge := apierrors.NewTimeoutError(
				fmt.Sprintf("Too large resource version: %d, current: %d", version, r.Snapshot.Position), 1)
			tooLarge.ErrStatus.Details.Causes = []metav1.StatusCause{
				{Type: metav1.CauseTypeResourceVersionTooLarge, Message: "Too large resource version"},
			}

			return 0, tooLarge
		}

		// What was waited for may include the caller's revocation.
		if err := r.MoveTo(r.Store.Current()); err != nil {
			return 0, err
		}

		if err := r.Authorize(r.access); err != nil {
			return 0, err
		}
	}

	return version, nil
}

func (r *request) asksToWatch() bool {
	var watch bool

	values := r.QueryParams()["watch"]
	_ = runtime.Convert_Slice_string_To_bool(&values, &watch, nil) // anything but "false" and "0" is true

	return watch || r.watchPath
}

func (r *request) listOrWatch() error {
	var options metav1.ListOptions

	query := r.QueryParams()
	if err := metav1.Convert_url_Values_To_v1_ListOptions(&query, &options, nil); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}

	options.Watch = r.asksToWatch()

	if err := invalidOptions("ListOptions", listvalidation.ValidateListOptions(&internalversion.ListOptions{
		Watch: options.Watch, Continue: options.Continue, SendInitialEvents: options.SendInitialEvents,
		ResourceVersion: options.ResourceVersion, ResourceVersionMatch: options.ResourceVersionMatch,
	}, true)); err != nil {
		return err
	}

	if r.key.Name != "" {
		options.FieldSelector += "," + fields.OneTermEqualSelector("metadata.name", r.key.Name).String()
	}

	selection, err := r.kind.Select(r.key.Namespace, options.LabelSelector, options.FieldSelector)
	if err != nil {
		return err
	}

	verb := "list"
	if options.Watch {
		verb = "watch"
	}

	if err := r.authorizeRead(verb, selection.Name()); err != nil {
		return err
	}

	form, err := r.negotiate(!options.Watch)
	if err != nil {
		return err
	}

	if r.kind.Unstored {
		return r.sayIfCreatable(form)
	}

	version, err := r.awaitVersion(options.ResourceVersion)
	if err != nil {
		return err
	}

	if options.Watch {
		return r.watch(form, selection, &options, version)
	}

	return r.list(form, selection, &options, version)
}

func (r *request) sayIfCreatable(form *form) error {
	if err := r.Authorize(r.kind.Access("create", r.key, "")); err != nil {
		return err
	}

	return r.sendSuccess(form, nil)
}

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
