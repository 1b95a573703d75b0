package artifact

import (
	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/events/log"
)

// SealedColumn lets a rotation of the sealing key reach the chunks. A page holds up to 8 MiB.
var SealedColumn = log.SealedColumn{
	Name: "artifact_chunks.body",
	Page: `
		select artifact, finish, (select namespace from artifacts where id = artifact), body from artifact_chunks
		where (artifact, finish) > ($1, $2) order by artifact, finish limit 32`,
	Start: []any{0, 0},
	Scan: func(row pgx.CollectableRow) (cell log.Cell, err error) {
		var (
			owner  Artifact
			finish int64
		)

		err = row.Scan(&owner.id, &finish, &owner.namespace, &cell.Sealed)
		cell.Row, cell.Context = []any{owner.id, finish}, owner.chunkContext(finish)

		return cell, err
	},
	Replace: `
		update artifact_chunks set body = $1
		where artifact = $3 and finish = $4 and substr(body, 1, length($2::bytea)) = $2`,
}
