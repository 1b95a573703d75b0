package pipeline

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/state"
)

const momentKey = "moment"

// travelling lists the first segments of the paths that have a past. Logins, probes and the history do not.
var travelling = []string{"api", "apis", "oapi", "openapi", "version"}

// Travel takes /at/MOMENT off the front of a path before it is routed, and leaves the moment for the [Call].
func Travel(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		target := c.Request().URL

		if rest, ok := strings.CutPrefix(target.Path, "/at/"); ok {
			moment, path, _ := strings.Cut(rest, "/")

			if root, _, _ := strings.Cut(path, "/"); slices.Contains(travelling, root) {
				c.Set(momentKey, moment)
				target.Path = "/" + path

				// An escaped slash, as in a repository's URL, stays within its segment.
				if _, escaped, ok := strings.Cut(strings.TrimPrefix(target.RawPath, "/at/"), "/"); ok {
					target.RawPath = "/" + escaped
				} else {
					target.RawPath = ""
				}
			}
		}

		return next(c)
	}
}

// arrive resolves the moment of a call that is made under /at/.
func (c *Call) arrive() error {
	moment, travels := c.Get(momentKey).(string)
	if !travels {
		return nil
	}

	if method := c.Request().Method; method != http.MethodGet && method != http.MethodHead {
		return refuse.With(http.StatusMethodNotAllowed, metav1.StatusReasonMethodNotAllowed,
			"the past is read-only: take /at/ and its moment off the server's address to write")
	}

	return c.TravelTo(moment)
}

// TravelTo has a call that only reads look at a moment, as if it had been made under /at/.
func (c *Call) TravelTo(moment string) error {
	position, err := c.Moment(moment)
	if apierrors.IsBadRequest(err) {
		// kubectl begins with discovery, where it drops the message of an error and shows only warnings.
		c.Warn(err.Error())
	}

	c.at = &position

	return err
}

// Travels reports whether the call is made under /at/. Its Snapshot is the present all the same, since today's
// policy decides what it may see.
func (c *Call) Travels() bool { return c.at != nil }

// Position returns the position that the call takes for the latest.
func (c *Call) Position() events.Position {
	if c.Travels() {
		return *c.at
	}

	return c.Snapshot.Position
}

// State is a view that may read the log as it is used, so check Err afterwards.
type State interface {
	kinds.View
	Err() error
	// Overlook leaves out the erased versions for which a function returns true, and does not fail for them.
	Overlook(erased func(*events.ErasedError) bool)
}

type present struct{ kinds.View }

func (present) Err() error { return nil }

func (present) Overlook(func(*events.ErasedError) bool) {}

// Bound is [state.Then.Bound] for any State. One that is in memory passes no name without an object, and needs none.
func Bound(view State, stop func(last events.Key)) {
	switch view := view.(type) {
	case *state.Then:
		view.Bound(stop)
	case withoutSecrets:
		Bound(view.State, stop)
	}
}

// StateAt returns what a read of a kind may look at, as of a position no later than [Call.Position]. It
// guards the past only: the present is the dialect's to authorize.
func (c *Call) StateAt(ctx context.Context, position events.Position, kind *kinds.Kind, read kinds.Access) (State, error) {
	if position == c.Snapshot.Position {
		return present{c.Snapshot}, nil
	}

	switch err := c.AdmitToPast(ctx, kind, read, position); {
	case err == nil:
	case !c.Travels() || !apierrors.IsResourceExpired(err):
		return nil, err
	case c.hasHistory(read, position):
		c.Warn("the secrets in " + kind.Plural + " are left out: seeing those of the past takes history on secrets")

		return withoutSecrets{c.Store.At(ctx, c.Snapshot, position), kind}, nil
	default:
		// Starting again, which a 410 asks for, would lead to the same moment.
		return nil, refuse.With(http.StatusForbidden, metav1.StatusReasonForbidden, err.Error())
	}

	// A virtual kind asks many small questions, which are best answered from memory.
	if c.Travels() && kind.Virtual == nil {
		return c.Store.At(ctx, c.Snapshot, position), nil
	}

	namespace := read.Namespace
	if !kind.Namespaced {
		namespace = "" // a namespace is authorized as if it were inside itself
	}

	return c.Store.Past(ctx, c.Snapshot, position, kind.Sources(namespace)...)
}

// Kinds asks the registry about the definitions that the call sees. These pass no gate: discovery shows every
// definition to every user, and a client cannot read the past without those of the past.
func Kinds[T any](c *Call, ask func(*kinds.Registry, State) (T, error)) (T, error) {
	if !c.Travels() {
		return ask(c.Store.Registry(), present{c.Snapshot})
	}

	then := c.Store.At(c.Request().Context(), c.Snapshot, *c.at)

	answer, err := ask(c.Store.Registry().ForThePast(), then)
	if then.Err() != nil {
		err = then.Err()
	}

	return answer, err
}
