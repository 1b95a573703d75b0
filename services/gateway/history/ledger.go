package history

import (
	"net/http"
	"strconv"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const plainText = "text/plain; charset=utf-8"

// WholeLog is what it takes to see any event: the log holds every object of every project there has ever been.
var WholeLog = kinds.Access{Verb: kinds.HistoryVerb, Group: "*", Resource: "*"}

// notary serves the whole log, and what proves it.
type notary struct {
	front  *pipeline.Pipeline
	record *log.Log
	tree   *ledger.Ledger
}

func registerLedger(router *echo.Echo, front *pipeline.Pipeline, record *log.Log) {
	n := &notary{front: front, record: record, tree: ledger.New(record)}

	route := func(path string, onlyHashes bool, handle func(*pipeline.Call) error) {
		router.GET(path, front.Handle(func(call *pipeline.Call) error {
			// Whoever keeps checkpoints need not be able to read anything, so a rule for the path will do.
			if !onlyHashes || !rbac.Allows(call.Reader(), kinds.Access{Verb: "get", Path: path}) {
				if err := call.Authorize(WholeLog); err != nil {
					return err
				}
			}

			return handle(call)
		}))
	}

	route("/history/v1/ledger/checkpoint", true, n.checkpoint)
	route("/history/v1/ledger/key", true, n.publicKey)
	route("/history/v1/ledger/consistency", true, n.consistency)
	route("/history/v1/ledger/inclusion", false, n.inclusion)
	route("/history/v1/ledger/audit", false, n.audit)
	route("/history/v1/events", false, n.replay)
}

// head covers every write that was acknowledged before the call.
func (n *notary) head(call *pipeline.Call) (*ledger.Head, error) {
	return n.tree.Advance(call.Request().Context(), call.Snapshot.Position)
}

func (n *notary) checkpoint(call *pipeline.Call) error {
	head, err := n.head(call)
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, plainText, []byte(head.Signed))
}

func (n *notary) publicKey(call *pipeline.Call) error {
	head, err := n.tree.Head(call.Request().Context())
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, plainText, []byte(head.PublicKey().String()+"\n"))
}

func (n *notary) inclusion(call *pipeline.Call) error {
	return prove(n, call, "position", func(head *ledger.Head, position, size int64) (*ledger.Inclusion, error) {
		return n.tree.ProveInclusion(call.Request().Context(), head, events.Position(position), size)
	})
}

func (n *notary) consistency(call *pipeline.Call) error {
	return prove(n, call, "from", func(head *ledger.Head, from, size int64) (*ledger.Consistency, error) {
		return n.tree.ProveConsistency(call.Request().Context(), head, from, size)
	})
}

// prove answers with a proof about the number in one parameter, for the tree of the checkpoint that the caller holds.
func prove[Proof ledger.Inclusion | ledger.Consistency](
	n *notary, call *pipeline.Call, parameter string, build func(head *ledger.Head, subject, size int64) (*Proof, error),
) error {
	subject, err := wholeNumber(call, parameter)
	if err != nil {
		return err
	}

	size, err := wholeNumber(call, "size")
	if err != nil {
		return err
	}

	// Any checkpoint that the caller can hold is on record, so nothing need be signed.
	head, err := n.tree.Head(call.Request().Context())
	if err != nil {
		return err
	}

	proof, err := build(head, subject, size)
	if err != nil {
		return err
	}

	return pipeline.SendValue(call, proof)
}

func wholeNumber(call *pipeline.Call, parameter string) (int64, error) {
	number, err := strconv.ParseUint(call.QueryParam(parameter), 10, 63)
	if err != nil {
		return 0, apierrors.NewBadRequest(parameter + " must be a whole number, 0 or more")
	}

	return int64(number), nil
}
