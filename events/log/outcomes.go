package log

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// OutcomeRetention is how long after its deadline a command's outcome is kept. The command cannot be admitted
// by then; the margin answers late redeliveries, and allows for a clock that steps back.
const OutcomeRetention = time.Minute

const (
	// pruneStep keeps each transaction short, however much has lapsed while no handler ran.
	pruneStep = 10_000

	// Handlers that prune at the same time pass each other. No index can serve clock_timestamp().
	deleteOldOutcomes = `
		delete from outcomes where ctid = any(array(
			select ctid from outcomes where deadline < now() - $1::interval order by deadline limit $2 for update skip locked))`

	emptyQuoting = `update outcomes set outcome = '', quotes = null where quotes is not null and position($1 in quotes) > 0`

	quoteBytes = 8
)

var errOutcomeErased = apierrors.NewResourceExpired(
	"an earlier request with this Idempotency-Key was decided, and nothing was done again; " +
		"its outcome has been erased, along with the past of an object that it could have quoted")

// PruneOutcomes forgets the outcomes of commands that can no longer be admitted. It reads no others.
func (l *Log) PruneOutcomes(ctx context.Context) error {
	for more := true; more; {
		var batch pgx.Batch

		batch.Queue(PreferIndexes)
		batch.Queue(deleteOldOutcomes, OutcomeRetention, pruneStep).Exec(func(deleted pgconn.CommandTag) error {
			more = deleted.RowsAffected() == pruneStep

			return nil
		})

		if err := l.pool.SendBatch(ctx, &batch).Close(); err != nil {
			return Failure("prune outcomes", err)
		}
	}

	return nil
}

// openOutcome returns a refusal, with no receipt, for an outcome that an erasure has emptied.
func (l *Log) openOutcome(command uuid.UUID, sealed []byte) (*events.Outcome, error) {
	if len(sealed) == 0 {
		return &events.Outcome{Command: command, Refusal: new(errOutcomeErased.Status())}, nil
	}

	return seal.Unmarshal[*events.Outcome](l.key, sealed, outcomeContext(command))
}

func outcomeContext(command uuid.UUID) []byte { return append([]byte("outcome\x00"), command[:]...) }

// quotesOf returns the keys as outcomes.quotes holds them, which is nil for none.
func quotesOf(keys ...events.Key) (quotes []byte) {
	for _, key := range keys {
		hash := sha256.Sum256(fmt.Append(nil, key.Resource, "\x00", key.Namespace, "\x00", key.Name))
		quotes = append(quotes, hash[:quoteBytes]...)
	}

	return quotes
}
