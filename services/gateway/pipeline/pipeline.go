// Package pipeline is what every dialect stands on: a consistent view of the state for each request, and the
// one way to change it.
package pipeline

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/state"
)

const (
	reasonHeader   = "Decklog-Reason"
	maxReasonBytes = 1024
	bodyTimeout    = time.Minute
)

// Pipeline admits requests, and carries their writes.
type Pipeline struct {
	Store *state.Store
	Bus   *bus.Bus
	// Authenticate says who sent a request, or refuses it.
	Authenticate func(*http.Request) (events.Actor, error)
}

// Call is an authenticated request.
type Call struct {
	echo.Context

	Actor events.Actor
	// Snapshot holds every write that was acknowledged before the request arrived.
	Snapshot *state.Snapshot
	Store    *state.Store

	bus *bus.Bus
}

// Handle adapts a dialect's handler to Echo. There is no other way to make a [Call].
func (p *Pipeline) Handle(handle func(*Call) error) echo.HandlerFunc {
	return func(c echo.Context) error {
		actor, err := p.Authenticate(c.Request())
		if err != nil {
			return err
		}

		snapshot, err := p.Store.Latest(c.Request().Context())
		if err != nil {
			return err
		}

		if snapshot.Position == 0 {
			return ErrStarting
		}

		return handle(&Call{Context: c, Actor: actor, Snapshot: snapshot, Store: p.Store, bus: p.Bus})
	}
}

// Body reads the request's body, and returns it with its media type. No Content-Type means JSON.
func (c *Call) Body() (mediaType string, body []byte, err error) {
	request := c.Request()

	mediaType = document.JSON
	if header := request.Header.Get("Content-Type"); header != "" && header != mediaType {
		if mediaType, _, err = mime.ParseMediaType(header); err != nil {
			mediaType = header
		}
	}

	if request.ContentLength > document.MaxBytes {
		return "", nil, errTooLarge
	}

	// Not every connection can take a deadline, and then there is nothing better to do.
	connection := http.NewResponseController(c.Response().Writer)
	_ = connection.SetReadDeadline(time.Now().Add(bodyTimeout))

	buffer := bytes.NewBuffer(make([]byte, 0, max(request.ContentLength, 0)+bytes.MinRead))

	_, err = buffer.ReadFrom(http.MaxBytesReader(c.Response().Writer, request.Body, document.MaxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return "", nil, errTooLarge
	} else if err != nil {
		return "", nil, apierrors.NewBadRequest("cannot read the request body: " + err.Error())
	}

	// Left in place, the deadline would cancel a request that is still being worked on.
	_ = connection.SetReadDeadline(time.Time{})

	return mediaType, buffer.Bytes(), nil
}

// Result is a command's outcome, with the objects that it refers to.
type Result struct {
	*events.Outcome

	Records []*kinds.Record
}

// Submit sends a command as the caller, and waits for it. A refusal is returned as an API error, together with
// the result, which may hold warnings.
func (c *Call) Submit(command events.Command) (Result, error) {
	ctx := c.Request().Context()

	command.Actor, command.Reason = c.Actor, c.Request().Header.Get(reasonHeader)
	if len(command.Reason) > maxReasonBytes || !utf8.ValidString(command.Reason) {
		return Result{Outcome: &events.Outcome{}}, apierrors.NewBadRequest(
			fmt.Sprintf("the %s header must be UTF-8 text of at most %d bytes", reasonHeader, maxReasonBytes))
	}

	if command.Options.FieldManager == "" {
		command.Options.FieldManager = managerOf(c.Request().UserAgent())
	}

	outcome, err := c.bus.Submit(ctx, command.Issued(time.Now()))
	if err != nil {
		return Result{Outcome: &events.Outcome{}}, err
	}

	result := Result{Outcome: outcome}

	switch {
	case outcome.Refusal != nil:
		return result, &apierrors.StatusError{ErrStatus: *outcome.Refusal}
	case outcome.Preview != nil:
		preview := &kinds.Record{Key: outcome.Objects[0].Key, JSON: outcome.Preview}
		result.Records = []*kinds.Record{preview}

		return result, nil
	}

	for _, version := range outcome.Objects {
		record, err := c.Store.Version(ctx, version)
		if err != nil {
			return result, errUnreadable
		}

		result.Records = append(result.Records, record)
	}

	return result, nil
}

// managerOf names a field manager after the program in a User-Agent.
func managerOf(userAgent string) string {
	program, _, _ := strings.Cut(userAgent, "/")
	program = strings.ToValidUTF8(program[:min(len(program), metav1validation.FieldManagerMaxLength)], "")

	return strings.Map(func(character rune) rune {
		if unicode.IsPrint(character) {
			return character
		}

		return -1
	}, program)
}
