package artifact

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/log"
)

// StagingTime is how long an artifact may stay staged. One that is older was left by a gateway that died.
const StagingTime = time.Hour

// Remove removes all the artifacts of the objects that had these uids.
func (s *Store) Remove(ctx context.Context, uids []string) error {
	if len(uids) == 0 {
		return nil
	}

	_, err := s.pool.Exec(ctx, `delete from artifacts where uid = any($1)`, uids)

	return log.Failure("remove artifacts", err)
}

// RemoveAbandoned removes what has been staged for longer than [StagingTime].
func (s *Store) RemoveAbandoned(ctx context.Context) error {
	_, err := s.pool.Exec(ctx, `delete from artifacts where name is null and created < now() - $1::interval`, StagingTime)

	return log.Failure("remove abandoned artifacts", err)
}

// Owners returns the next of the objects that have artifacts, in the order of their uids, and none after the last.
func (s *Store) Owners(ctx context.Context, afterUID string) ([]Owner, error) {
	const owners = `
		select distinct on (uid) resource, namespace, object, uid from artifacts where uid > $1 order by uid limit 1000`

	rows, _ := s.pool.Query(ctx, owners, afterUID) // rows has the error

	found, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Owner])

	return found, log.Failure("list the owners of artifacts", err)
}
