package main

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestTableJudgesEachRow(t *testing.T) {
	t.Parallel()
	s := suite{rows: []row{
		{name: "rate", unit: perSecond, target: 10, grownFrom: "small rate"},
		{name: "time", unit: milliseconds, target: 40, linear: true, grownFrom: "small time"},
		{name: "size", unit: megabytes},
		{name: "dialect", unit: perSecond, decklogOnly: true, comparedWith: baseline{row: "rate", called: "its path"}},
		{name: "alone", unit: perSecond, decklogOnly: true},
		{name: "failed", unit: perSecond, target: 2},
	}}
	ours := results{
		"rate": 6000, "small rate": 12_000, "time": 0.5, "small time": 0.05, "size": 400, "dialect": 3000, "alone": 12,
	}
	theirs := results{"rate": 750, "time": 20, "size": 100, "alone": 100, "failed": 100}
	_, table, _ := strings.Cut(s.table(ours, theirs), "---|\n")
	want := `| rate | 750 | 6,000 | 8.0× | 10× | 2.00× for 1× | **missed**, **outgrows its work** |
| time | 20.0 ms | 0.50 ms | 40.0× | 40× | 10.00× for 10× | met |
| size | 100 MB | 400 MB | 0.2× |  |  | **below 2×** |
| dialect |  | 3,000 | 0.50× its path |  |  |  |
| alone |  | 12.0 |  |  |  |  |
| failed | 100 |  |  | 2× |  |  |
`
	if diff := cmp.Diff(want, table); diff != "" {
		t.Errorf("table (-want +got):\n%s", diff)
	}
}

// The peer's figures are kept by name, so two jobs of one name would share a figure.
func TestOnlyTheSeparateServicesShareThePeersRows(t *testing.T) {
	t.Parallel()
	suiteOf := map[string]string{}
	for _, s := range suites(settings{objects: 10_000}) {
		for _, r := range those(s.rows, func(r row) bool { return !r.decklogOnly }) {
			if earlier, shared := suiteOf[r.name]; shared != (s.name == "separate") {
				t.Errorf("%q is in %s and in %q", r.name, s.name, earlier)
			}
			suiteOf[r.name] = s.name
		}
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
	ours := results{timeline.row("member", shortLog).name: 2, timeline.row("member", longLog).name: 4}
	printed := suite{rows: consoleRows(longLog)}.table(ours, nil)
	if want := "--:|\n| timeline | 2.00 ms | 4.00 ms | **2.00×** |  |  |  |\n"; !strings.HasSuffix(printed, want) ||
		strings.Count(printed, "timeline") != 1 {
		t.Errorf("it printed:\n%s", printed)
	}
}
