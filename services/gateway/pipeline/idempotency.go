package pipeline

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/uuid"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/refuse"
)

const (
	keyHeader = "Idempotency-Key"
	// replayedHeader marks a reply that tells of an earlier request's outcome.
	replayedHeader = "Idempotent-Replayed"
	maxKeyBytes    = 255
)

var (
	errBadKey = apierrors.NewBadRequest(
		fmt.Sprintf("give one %s header, of 1 to %d printable ASCII characters", keyHeader, maxKeyBytes))

	// errRepeatErased is final, whereas a 5xx would have the client repeat the request until its key lapsed.
	errRepeatErased = apierrors.NewResourceExpired(
		"an earlier request with this " + keyHeader + " took effect, and the version that it made has been erased")

	// ErrShownOnce answers the repeat of a request for a token, which is stored only as a hash.
	ErrShownOnce = refuse.With(http.StatusConflict, metav1.StatusReasonConflict,
		"an earlier request with this "+keyHeader+" made a token, which cannot be shown again: revoke it, and use a new key")
)

// HasKey reports whether the call may be the repeat of an earlier one. If so, a dialect must leave it to the handler
// to find that an object is missing, since that may be the earlier call's doing.
func (c *Call) HasKey() bool { return c.Request().Header[keyHeader] != nil }

// IgnoreKey is for a request that holds a password, of which no quick digest may be kept.
func (c *Call) IgnoreKey() {
	if c.HasKey() {
		c.Request().Header.Del(keyHeader)
		c.Warn("the " + keyHeader + " is ignored on a request that holds a password")
	}
}

// receiptFor returns the receipt of the call's next command, or nil if it needs none. A request that is several
// commands numbers them, so that its repeat is told the outcomes of those that were decided, and goes on from there.
func (c *Call) receiptFor(command *events.Command) (*events.Receipt, error) {
	request := c.Request()

	keys := request.Header[keyHeader]
	if keys == nil || command.Options.DryRun {
		return nil, nil //nolint:nilnil // most commands have none
	}

	if len(keys) > 1 || keys[0] == "" || len(keys[0]) > maxKeyBytes ||
		strings.ContainsFunc(keys[0], func(character rune) bool { return character < ' ' || character > '~' }) {
		return nil, errBadKey
	}

	owner := []string{c.subject.Name, c.subject.UID, c.subject.Impersonator}
	if c.subject.Actor == anonymous {
		// Whoever has a webhook's secret is one user, and those of other webhooks are others.
		owner = append(owner, command.Target.Resource, command.Target.Namespace, command.Target.Name)
	}

	var body []byte
	if c.ticket.digest != nil {
		body = c.ticket.digest.Sum(nil)
	}

	c.commands++

	return &events.Receipt{
		ID: uuid.NewHash(sha256.New(), uuid.Nil, fmt.Appendf(nil, "%q %q %d", owner, keys[0], c.commands), customUUID),
		Request: sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q %q %x", keys[0],
			request.Method, request.URL.Path, c.QueryParams().Encode(), request.Header.Get("Content-Type"), body)),
	}, nil
}

// customUUID is a version that no command's own id has.
const customUUID = 8
