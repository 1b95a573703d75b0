package projector

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// Lag is how far a projection is behind the log.
type Lag struct {
	Projection string
	// Head is the end of the log, and Reached the last event that the projection reflects.
	Head, Reached events.Position
	// Seconds is the age of the first event that it lacks, or zero.
	Seconds float64
}

const selectLags = `
	select projection, coalesce((select max(position) from events), 0), reached,
	       coalesce((select greatest(extract(epoch from clock_timestamp() - time), 0)::float8
	                 from events where position > reached order by position limit 1), 0)
	from (values ('state', coalesce((select checkpoint from state_generations where active), 0)),
	             ('ledger', coalesce((select position from ledger), 0))) as p (projection, reached)`

// Lags reads the lags from Postgres, so any process can report them. A projector that has died could not.
func Lags(ctx context.Context, record *log.Log) ([]Lag, error) {
	rows, _ := record.ForThePast().Pool().Query(ctx, selectLags)
	lags, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Lag])

	return lags, log.Failure("read the projections' lag", err)
}
