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
}

// Result is what one checker found.
type Result struct {
	Name, Guarantee, Promise string
	// Checked counts what was held to the promise, and Broken what broke it. Examples describes the first few.
	Checked, Broken int
	Examples        []string
	Took            time.Duration
}

// expect counts one comparison, and describes it if it failed.
func (r *Result) expect(holds bool, format string, arguments ...any) bool {
	r.Checked++
	if !holds {
		if r.Broken++; r.Broken <= maxExamples {
			r.Examples = append(r.Examples, fmt.Sprintf(format, arguments...))
		}
	}
	return holds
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
			broken = append(broken, fmt.Sprintf("%s (%s): the promise that %s was broken, in %d of %d cases:\n\t%s",
				result.Name, result.Guarantee, result.Promise, result.Broken, result.Checked,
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
		fmt.Fprintf(&table, "%-14s %-4s %9d checked %6d broken %8s\n",
			result.Name, result.Guarantee, result.Checked, result.Broken, result.Took.Round(time.Millisecond))
	}
	return table.String()
}
