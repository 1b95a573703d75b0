package history

import (
	"bufio"
	"cmp"
	"errors"
	"math"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// throughHeader gives the position that a stream reaches. A follower asks again after it, or after a later line.
const throughHeader = "Decklog-Through"

// replay streams events as JSON lines. Unless told to stop sooner, it ends with a checkpoint that covers every
// write acknowledged before the request.
func (n *notary) replay(call *pipeline.Call) error {
	span, err := requestedSpan(call)
	if err != nil {
		return err
	}

	head, err := n.endWithCheckpoint(call, &span)
	if err != nil {
		return err
	}

	call.Response().Header().Set(throughHeader, span.Through.String())

	return pipeline.Stream(call, "application/x-ndjson", math.MaxInt, func(out *bufio.Writer) error {
		return n.export(call, out, head, span)
	})
}

// export writes a span. One that is to be the whole log goes on to take in any erasure that overtakes it, without
// which it would not verify.
func (n *notary) export(call *pipeline.Call, out *bufio.Writer, head *ledger.Head, span log.Span) error {
	for whole := span.After == 0 && call.QueryParam("to") == ""; ; {
		erasure, err := n.tree.Export(call.Request().Context(), out, head, span)
		if err != nil || !whole || erasure <= span.Through {
			return err
		}

		if err := n.authorizeAgain(call); err != nil {
			return err
		}

		span.After, span.Through = span.Through, call.Snapshot.Position

		if head, err = n.endWithCheckpoint(call, &span); err != nil {
			return err
		}
	}
}

// endWithCheckpoint returns the head that covers a span, if there is one, and extends to it a span that has no set end.
func (n *notary) endWithCheckpoint(call *pipeline.Call, span *log.Span) (*ledger.Head, error) {
	head, err := n.head(call)
	if err != nil && !errors.Is(err, log.ErrUnavailable) {
		// A log that cannot be signed is the one that most needs reading. The audit says what is wrong.
		head, err = n.tree.Head(call.Request().Context())
	}

	if err != nil && !errors.Is(err, ledger.ErrInconsistent) {
		return nil, err
	}

	if head != nil && head.Position > span.Through && call.QueryParam("to") == "" {
		// What came after the call's snapshot may have taken the caller's access away.
		if err := n.authorizeAgain(call); err != nil {
			return nil, err
		}

		span.Through = min(head.Position, call.Snapshot.Position)
	}

	return head, nil
}

func (n *notary) authorizeAgain(call *pipeline.Call) error {
	snapshot, err := n.front.Latest(call.Request().Context())
	if err != nil {
		return err
	}

	if err := call.MoveTo(snapshot); err != nil {
		return err
	}

	return call.Authorize(WholeLog)
}

// requestedSpan lets after narrow from, so that a request can be resumed by adding to it.
func requestedSpan(call *pipeline.Call) (span log.Span, err error) {
	span.Through = call.Snapshot.Position

	if to := call.QueryParam("to"); to != "" {
		if span.Through, err = call.Moment(to); err != nil {
			return span, err
		}
	}

	if from := call.QueryParam("from"); from != "" {
		if span.After, err = call.Moment(from); err != nil {
			return span, err
		}
	}

	if span.After > span.Through {
		return span, apierrors.NewBadRequest("from is later than to")
	}

	if call.QueryParam("after") == "" {
		return span, nil
	}

	after, err := wholeNumber(call, "after")
	span.After = max(span.After, events.Position(after))

	return span, cmp.Or(err, call.Snapshot.Lost(events.Position(after)))
}
