package pipeline

import (
	"fmt"
	"regexp"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
)

// age is a duration that may begin with days, as kubectl prints one.
var age = regexp.MustCompile(`^(?:(\d{1,4})d)?(\d.*)?$`)

// Moment resolves a position, an RFC 3339 time, a date or an age to the end of the last whole command at or
// before it. That is never later than the call's snapshot.
func (c *Call) Moment(text string) (events.Position, error) {
	ctx := c.Request().Context()

	if number, err := strconv.ParseUint(text, 10, 63); err == nil {
		if events.Position(number) > c.Snapshot.Position {
			return 0, apierrors.NewBadRequest(
				fmt.Sprintf("position %d is yet to come: the log ends at %d", number, c.Snapshot.Position))
		}

		if err := c.Snapshot.Lost(events.Position(number)); err != nil {
			return 0, err
		}

		return c.Store.LastWholeCommand(ctx, events.Position(number))
	}

	when, ok := TimeOf(text, time.Now())
	if !ok {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%.64q is no moment: expected a position (1042), "+
			"an RFC 3339 time (2027-01-02T15:04:05Z), a date (2027-01-02) or an age (90m, 2h, 3d)", text))
	}

	return c.Store.PositionAt(ctx, c.Snapshot, when)
}

// TimeOf reads a moment that is not a position. A date is its first instant in UTC.
func TimeOf(text string, now time.Time) (time.Time, bool) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if when, err := time.Parse(layout, text); err == nil {
			return when, true
		}
	}

	parts := age.FindStringSubmatch(text)
	if parts == nil || text == "" {
		return time.Time{}, false
	}

	days, _ := strconv.Atoi(parts[1]) // none is zero
	rest, err := time.ParseDuration("0s" + parts[2])

	return now.Add(-time.Duration(days) * 24 * time.Hour).Add(-rest), err == nil
}
