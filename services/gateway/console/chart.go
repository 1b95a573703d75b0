package console

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

// The chart's own units. The browser stretches it.
const bars, barWidth, chartHeight = 60, 10, 100

const oneDay = 24 * time.Hour

type interval struct {
	length time.Duration
	name   string
}

var intervals = []interval{
	{time.Second, "second"},
	{5 * time.Second, "5 seconds"},
	{15 * time.Second, "15 seconds"},
	{time.Minute, "minute"},
	{5 * time.Minute, "5 minutes"},
	{15 * time.Minute, "15 minutes"},
	{30 * time.Minute, "30 minutes"},
	{time.Hour, "hour"},
	{3 * time.Hour, "3 hours"},
	{12 * time.Hour, "12 hours"},
	{oneDay, "day"},
	{7 * oneDay, "week"},
	{30 * oneDay, "30 days"},
	{365 * oneDay, "year"},
}

// chart counts the events that a user may see, and takes its span from those alone.
type chart struct {
	From, To time.Time
	Each     string
	Total    int
	// Earlier is set if there may be earlier events, which are not counted, and leads to them.
	Earlier string
	Bars    []bar
}

type bar struct {
	X, Y, Height int
	Label, Href  string
}

// newChart returns nil if there is nothing to count.
func (v *visit) newChart(page *changes.Page) *chart {
	if len(page.Seen) == 0 {
		return nil
	}

	byPosition := func(a, b log.Sighting) int { return cmp.Compare(a.Position, b.Position) }
	first, last := slices.MinFunc(page.Seen, byPosition).Time, slices.MaxFunc(page.Seen, byPosition).Time

	each := intervals[len(intervals)-1]
	if i := slices.IndexFunc(intervals, func(i interval) bool { return last.Sub(first) < (bars-1)*i.length }); i >= 0 {
		each = intervals[i]
	}

	drawn := &chart{Each: each.name, Total: len(page.Seen)}
	if page.Glanced > 0 {
		drawn.Earlier = v.relink("before", (page.Glanced + 1).String())
	}

	drawn.To = last.Truncate(each.length).Add(each.length)
	drawn.From = drawn.To.Add(-bars * each.length)

	var counts [bars]int
	for _, seen := range page.Seen {
		counts[max(seen.Time.Sub(drawn.From)/each.length, 0)]++
	}

	for i, events := range counts {
		if events == 0 {
			continue
		}

		from, height := drawn.From.Add(time.Duration(i)*each.length).UTC(), max(events*chartHeight/slices.Max(counts[:]), 4)

		drawn.Bars = append(drawn.Bars, bar{
			X: i * barWidth, Y: chartHeight - height, Height: height,
			Label: fmt.Sprintf("%s from %s", count(events, "event"), from.Format(time.DateTime)),
			Href:  v.relink("since", from.Format(time.DateTime), "until", from.Add(each.length).Format(time.DateTime), "before", ""),
		})
	}

	return drawn
}
