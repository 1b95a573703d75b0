package console

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errNoPage = refuse.NotFoundf("there is no such page")

const maxParameterBytes = 1024

// visit is a user's request for one page.
type visit struct {
	*pipeline.Call
	*server

	token string
	frame *frame
	// form is nil unless the request writes.
	form url.Values
}

func (v *visit) begin(call *pipeline.Call, show func(*visit) error) (err error) {
	v.Call = call
	v.frame.User, v.frame.Proof, v.frame.Head = call.Subject().Name, formProof(v.token), call.Snapshot.Position

	for name, values := range v.QueryParams() {
		if text := name + strings.Join(values, ""); len(text) > maxParameterBytes || !events.IsText(text) {
			return apierrors.NewBadRequest("each part of the address must be text of at most 1024 bytes")
		}
	}

	switch {
	case !events.IsText(v.Request().URL.Path):
		return errNoPage
	case v.Request().Method == http.MethodPost:
		v.form, err = v.readForm()
	case v.Request().Header.Get(scriptHeader) == call.Snapshot.Position.String():
		return v.NoContent(http.StatusNoContent)
	case v.param("at") != "":
		err = v.travel(v.param("at"))
	}

	if err != nil {
		return err
	}

	return show(v)
}

func (v *visit) ctx() context.Context { return v.Request().Context() }

func (v *visit) param(name string) string { return strings.TrimSpace(v.QueryParam(name)) }

// positionIn reads a position from the address, and gives zero for none.
func positionIn(text string) (events.Position, error) {
	if text == "" {
		return 0, nil
	}

	number, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest(strconv.Quote(text) + " is not a position in the log")
	}

	return events.Position(number), nil
}

// momentOf also takes a time as the pages show it, which is in UTC.
func momentOf(typed string) string {
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04"} {
		if when, err := time.Parse(layout, strings.Replace(strings.TrimSuffix(typed, " UTC"), "T", " ", 1)); err == nil {
			return when.Format(time.RFC3339)
		}
	}

	return typed
}

// travel has the page show a moment. Its links name that as a position or a time, so an age does not move on.
func (v *visit) travel(typed string) (err error) {
	at := momentOf(typed)

	when, isTime := pipeline.TimeOf(at, time.Now().Truncate(time.Second))
	if isTime = isTime && at != "0"; isTime {
		at = when.UTC().Format(time.RFC3339Nano)
	}

	if err := v.TravelTo(at); err != nil {
		return err
	}

	if !isTime && v.Position() > 0 {
		if when, err = v.record.TimeAfter(v.ctx(), v.Position()-1); err != nil {
			return err
		}
	}

	v.frame.Moment = &moment{At: at, Position: v.Position(), Time: when}

	return nil
}

// now is the time that the page shows.
func (v *visit) now() time.Time {
	if v.Travels() {
		return v.frame.Moment.Time
	}

	return time.Now()
}

// link returns the address of a page at the same moment.
func (v *visit) link(path string, pairs ...string) string { return v.frame.Link(path, pairs...) }

// relink returns the page's own address with some parameters replaced.
func (v *visit) relink(pairs ...string) string { return v.frame.relink(v.frame.Path, pairs...) }

// excuse words a refusal for a page that goes on without that part. Any other error is the page's own.
func (v *visit) excuse(err error) (string, error) {
	if err == nil {
		return "", nil
	}

	status := pipeline.Status(v.ctx(), err)
	if status.Code >= http.StatusInternalServerError || status.Code == http.StatusUnauthorized {
		return "", err
	}

	return sentence(status.Message), nil
}
