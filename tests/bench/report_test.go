package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestRatiosAboveOneFavourDecklog(t *testing.T) {
	t.Parallel()
	chosen := settings{objects: shards, rows: []row{
		{name: "rate", unit: perSecond},
		{name: "time", unit: milliseconds},
		{name: "size", unit: megabytes},
		{name: "dialect", unit: perSecond, comparedWith: baseline{row: "rate", called: "its Kubernetes path"}},
		{name: "alone", unit: perSecond},
	}}
	ours := results{"rate": 6000, "time": 0.5, "size": 400, "dialect": 3000, "alone": 12}
	theirs := results{"rate": 750, "time": 20, "size": 100}
	_, table, _ := strings.Cut(report(chosen, ours, theirs), "--:|\n")
	want := `| rate | 750 | 6,000 | 8.0× |
| time | 20.0 ms | 0.50 ms | 40.0× |
| size | 100 MB | 400 MB | 0.2× |
| dialect |  | 3,000 | 0.50× its Kubernetes path |
| alone |  | 12.0 |  |
`
	if diff := cmp.Diff(want, table); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}

func TestPercentileIsNearestRank(t *testing.T) {
	t.Parallel()
	var measured timing
	for latency := 201; latency > 0; latency-- {
		measured.latencies = append(measured.latencies, time.Duration(latency)*time.Millisecond)
	}
	for percent, want := range map[int]float64{50: 101, 99: 199, 100: 201} {
		if got := measured.percentile(percent); got != want {
			t.Errorf("percentile %d of 1 to 201 ms: got %v, want %v", percent, got, want)
		}
	}
}

func TestConsolePagesHaveATableOfTheirOwn(t *testing.T) {
	t.Parallel()
	timeline := consolePages[0]
	ours := results{timeline.rowName("member", 100): 2, timeline.rowName("member", 100*deepening): 4}
	printed := report(settings{objects: 100, rows: consoleRows(100)}, ours, nil)
	if want := "--:|\n| timeline | 2.00 ms | 4.00 ms | 0.50× |  |  |  |\n"; !strings.HasSuffix(printed, want) ||
		strings.Count(printed, "timeline") != 1 {
		t.Errorf("it printed:\n%s", printed)
	}
}
