package ledger

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

const (
	// Each is a look-up of its own, so that a plan made while the table was small cannot come to scan it.
	selectHashes = `
		select (select hashes from ledger_leaves where leaf = wanted)
		from unnest($1::bigint[]) with ordinality as w (wanted, place) order by place`

	selectByPosition = `select leaf, position, hashes from ledger_leaves where position between $1 and $2`
	selectByLeaf     = `select leaf, position, hashes from ledger_leaves where leaf >= $1 and leaf < $2 order by leaf`
)

// leafRow is a row of ledger_leaves.
type leafRow struct {
	Leaf     int64
	Position events.Position
	Hashes   []byte
}

// leafRows holds rows column by column, as one INSERT takes them.
type leafRows struct {
	leaf, position []int64
	hashes         [][]byte
}

// grow adds events to a tree, and returns their rows.
func grow(edge *frontier, keys *keys, page []events.Event) (added leafRows) {
	for i := range page {
		added.leaf = append(added.leaf, edge.size)
		added.position = append(added.position, int64(page[i].Position))
		added.hashes = append(added.hashes, edge.add(keys.hash(&page[i])))
	}

	return added
}

// readLeaves has each query planned for the table as it is now, which grows by orders of magnitude.
func (l *Ledger) readLeaves(ctx context.Context, query string, from, to int64) ([]leafRow, error) {
	rows, _ := l.record.Pool().Query(ctx, query, pgx.QueryExecModeCacheDescribe, from, to)
	found, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (leaf leafRow, err error) {
		err = row.Scan(&leaf.Leaf, &leaf.Position, &leaf.Hashes)

		return leaf, err
	})

	return found, log.Failure("read the ledger's leaves", err)
}

// hashes reads the tree for tlog. The hash of a subtree is in the row of its last leaf.
func (l *Ledger) hashes(ctx context.Context) tlog.HashReaderFunc {
	return func(indexes []int64) ([]tlog.Hash, error) {
		leaves, levels := make([]int64, len(indexes)), make([]int, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			leaves[i], levels[i] = (n+1)<<level-1, level
		}

		rows, _ := l.record.Pool().Query(ctx, selectHashes, pgx.QueryExecModeCacheDescribe, leaves)

		stored, err := pgx.CollectRows(rows, pgx.RowTo[[]byte])
		if err != nil {
			return nil, log.Failure("read the ledger's hashes", err)
		}

		found := make([]tlog.Hash, len(indexes))
		for i, level := range levels {
			if len(stored[i]) < (level+1)*tlog.HashSize {
				return nil, fmt.Errorf("%w (leaf %d)", ErrIncomplete, leaves[i])
			}

			found[i] = tlog.Hash(stored[i][level*tlog.HashSize:])
		}

		return found, nil
	}
}
