package state

import (
	"context"
	"fmt"
	"path"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// The fold is done a second way, by Postgres, so that one snapshot covers both sides and no process holds either.
const selectDifferences = `
	with active as (
		select generation, checkpoint from state_generations where active
	), latest as (
		select resource collate "C" as resource, namespace collate "C" as namespace, name collate "C" as name,
		       max(position) as position, max(position) filter (where type = $1) as deleted
		from events where position <= (select checkpoint from active) group by 1, 2, 3
	), replayed as (
		select * from latest where deleted is distinct from position
	), stored as (
		select * from state_objects where generation = (select generation from active)
	)
	select resource, namespace, name, coalesce(s.position, 0), coalesce(r.position, 0)
	from stored s full join replayed r using (resource, namespace, name)
	where s.position is distinct from r.position order by 1, 2, 3 limit $2`

// Audit compares the active read model with a replay of the log up to its checkpoint, and describes the first
// differences.
func Audit(ctx context.Context, record *log.Log, limit int) ([]string, error) {
	rows, _ := record.Pool().Query(ctx, selectDifferences, pgx.QueryExecModeCacheDescribe, events.Deleted, limit)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (string, error) {
		var (
			key              events.Key
			stored, replayed events.Position
		)

		err := row.Scan(&key.Resource, &key.Namespace, &key.Name, &stored, &replayed)

		return fmt.Sprintf("%s is %s in the read model, but %s in a replay",
			path.Join(key.Resource, key.Namespace, key.Name), standing(stored), standing(replayed)), err
	})

	return found, log.Failure("compare the read model with the log", err)
}

func standing(position events.Position) string {
	if position == 0 {
		return "absent"
	}

	return "at event " + position.String()
}
