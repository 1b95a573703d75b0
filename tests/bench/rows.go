package main

import (
	"context"
	"slices"

	"github.com/dustin/go-humanize"
)

// measurement gives a row's figure. It sets up whatever it needs, so that any row can run alone.
type measurement = func(*target, context.Context) (float64, error)

// row is one line of a table.
type row struct {
	name    string
	unit    unit
	measure measurement
	// target is the ratio to reach.
	target      float64
	decklogOnly bool
	// comparedWith takes the peer's place in the ratio of a row that only decklog serves.
	comparedWith baseline
	// grownFrom names the figure of the same job at a smaller size.
	grownFrom string
	// linear says that the job is ten times the work at ten times the size, as a list is. A get is not.
	linear bool
	// ofConsole puts the figure in the table of pages.
	ofConsole bool
}

// baseline is another row, of decklog's unless it is the peer's, and what the ratio calls it.
type baseline struct {
	row, called string
	ofPeer      bool
}

// rateOf is the requests a second of a load on the Applications.
func rateOf(build func(*target) load) measurement {
	return func(t *target, ctx context.Context) (float64, error) { return rate(t.onApplications(ctx, build(t))) }
}

// withGrowth has rows measured at a tenth of the size too. They must take their size from the [target].
func withGrowth(rows ...row) []row {
	for i := range rows {
		rows[i].grownFrom = atATenth(rows[i].name)
	}
	return rows
}

func atATenth(name string) string { return name + ", at a tenth" }

func those(rows []row, keep func(row) bool) []row {
	return slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return !keep(r) })
}

func comma(count int) string { return humanize.Comma(int64(count)) }
