package kube

import (
	"fmt"
	"net/http"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	listvalidation "k8s.io/apimachinery/pkg/apis/meta/internalversion/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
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
