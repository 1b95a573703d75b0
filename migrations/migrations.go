// Package migrations embeds the numbered SQL files that define the stored format.
package migrations

import "embed"

// Files holds the migrations. A released one is never edited.
//
//go:embed *.sql
var Files embed.FS
