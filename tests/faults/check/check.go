// Package check holds what the clients of package traffic saw, and what an installation holds afterwards, to the
// guarantees in docs/architecture.md. It reads the log from Postgres by itself, and shares no code with decklog.
package check

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// maxExamples keeps one early fault, from which thousands follow, from burying the rest.
const maxExamples = 5

// checker is one promise, and the search for what breaks it.
type checker struct {
	name, guarantee, promise string
	search                   func(*Evidence, *Result)
}

var checkers = []checker{
	{"durable", "G1", "an acknowledged write is in the log, with the content that was sent and shown", durable},
	{"refused", "G2", "a write that was refused is not in the log", refused},
	{"once", "G2", "a command takes effect at most once", once},
	{"punctual", "G2", "no command is admitted after its deadline", punctual},
	{"whole", "G3", "a command does all of its work at one point, and no reader sees a part of it", whole},
	{"linearizable", "G4", "the calls to an object fit one order that respects real time", linearizable},
	{"fresh", "G4", "a call comes after all that any client had been told before it began", fresh},
	{"reads", "G4", "a get or a list shows exactly what the log holds at its version", reads},
	{"revocation", "G4", "a token works on every gateway until it is revoked, and on none after", revocation},
	{"watch-ordered", "G5", "a watch delivers changes in the order of the log", eachWatch(ordered)},
	{"watch-once", "G5", "a watch delivers no change twice", eachWatch(unrepeated)},
	{"watch-gapless", "G5", "a watch skips no change", eachWatch(gapless)},
	{"watch-faithful", "G5", "a watch event is what the log's event means for the watch's selector", eachWatch(faithful)},
	{"watch-bookmarks", "G5", "a bookmark comes after every change up to its version", eachWatch(bookmarked)},
	{"watch-resumes", "G5", "a watch resumes on any gateway just after its version, and reaches the end", resumes},
	{"gateways", "G6", "the state of each gateway is the fold of the log", gateways},
	{"read-model", "G6", "the read model in Postgres is the fold of the log", readModel},
	{"verify", "G7", "`decklog verify` accepts the log, given a checkpoint from during the run", verified},
	{"checkpoints", "G7", "the ledger extends every checkpoint that it has served", extended},
	{"secrets", "G8", "no usable secret is in Postgres, on the bus or in a log line", secretless},
	{"controllers", "", "what has lost its owner is collected, and nothing else is", collected},
	{"traffic", "", "a run does enough of everything for its passing to mean something", enough},
}

// Result is what one checker found.
type Result struct {
	Name, Guarantee, Promise string
	// Checked counts what was held to the promise, and Broken what broke it. Examples describes the first few.
	Checked, Broken int
	Examples        []string
	Took            time.Duration
}

// expectf counts one comparison, and describes it if it failed.
func (r *Result) expectf(holds bool, format string, arguments ...any) {
	r.Checked++
	if !holds {
		if r.Broken++; r.Broken <= maxExamples {
			r.Examples = append(r.Examples, fmt.Sprintf(format, arguments...))
		}
	}
}

// Report has a result for each checker.
type Report struct {
	Results []Result
	// Events is the length of the log, and Lost the number of acknowledged writes that it lacks.
	Events, Lost int
	// Landed is how many writes of unknown outcome took effect.
	Landed int
}

// Check runs every checker.
func (e *Evidence) Check() *Report {
	report := &Report{Events: len(e.log.entries)}
	report.Lost, report.Landed = e.countWrites()
	for _, c := range checkers {
		result, began := Result{Name: c.name, Guarantee: c.guarantee, Promise: c.promise}, time.Now()
		c.search(e, &result)
		result.Took = time.Since(began)
		report.Results = append(report.Results, result)
	}
	return report
}

// Err states each promise that was broken, with examples. It is nil if all were kept.
func (r *Report) Err() error {
	var broken []string
	for _, result := range r.Results {
		if result.Broken > 0 {
			broken = append(broken, fmt.Sprintf("%s: broken promise: %s. In %d of %d cases, such as:\n\t%s",
				strings.TrimSpace(result.Guarantee+" "+result.Name), result.Promise, result.Broken, result.Checked,
				strings.Join(result.Examples, "\n\t")))
		}
	}
	if broken == nil {
		return nil
	}
	return errors.New(strings.Join(broken, "\n"))
}

// String is a table with a line for each checker.
func (r *Report) String() string {
	var table strings.Builder
	for _, result := range r.Results {
		fmt.Fprintf(&table, "%-2s %-15s %9d checked %6d broken %8s\n",
			result.Guarantee, result.Name, result.Checked, result.Broken, result.Took.Round(time.Millisecond))
	}
	return table.String()
}
