package history

import (
	"context"
	"errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/projections/ledger"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const maxDifferences = 100

// findings is what an audit answers.
type findings struct {
	Problems []string `json:"problems"`
}

// audit checks what an export does not show: the stored tree, the read model and, if the export broke off, why.
func (n *notary) audit(call *pipeline.Call) error {
	var (
		ctx      = call.Request().Context()
		found    = findings{Problems: []string{}}
		failures []error
	)

	if call.QueryParam("after") != "" {
		after, err := wholeNumber(call, "after")
		if err != nil {
			return err
		}

		failures = append(failures, n.readAll(ctx, log.Span{After: events.Position(after), Through: call.Snapshot.Position}))
	}

	head, err := n.head(call)
	if err == nil {
		err = n.tree.CheckTree(ctx, head)
	}

	for _, failure := range append(failures, err, n.tree.CheckRows(ctx)) {
		// Only an outage can name a host or an account, and it is no finding.
		if errors.Is(failure, log.ErrUnavailable) {
			return failure
		} else if failure != nil {
			found.Problems = append(found.Problems, failure.Error())
		}
	}

	differences, err := state.Audit(ctx, n.record, maxDifferences)
	if err != nil {
		return err
	}

	found.Problems = append(found.Problems, differences...)

	return pipeline.SendValue(call, found)
}

func (n *notary) readAll(ctx context.Context, span log.Span) error {
	for {
		page, err := n.record.Page(ctx, span)
		if err != nil || len(page) == 0 {
			return err
		}

		for i := range page {
			if err := ledger.Exportable(&page[i]); err != nil {
				return err
			}
		}

		span.After = page[len(page)-1].Position
	}
}
