package main

import (
	"context"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// turnsEach is even, so that each load goes first as often as the other.
const turnsEach = 4

// turns holds the timings of one job on the Kubernetes path, and then through a dialect.
type turns [2]timing

// rowsInTurns are the two rates of a job. Neither is an earlier row's, which met a smaller state and a shorter log.
func rowsInTurns(dialect, job string, measure func(*target, context.Context) (turns, error)) []row {
	side := func(name string, index int) row {
		return row{name: name, unit: perSecond, decklogOnly: true, measure: func(t *target, ctx context.Context) (float64, error) {
			measured, err := measure(t, ctx)
			t.cost = measured[index].cost
			return rate(measured[index], err)
		}}
	}
	kubernetes, other := side("Kubernetes path, in turns with "+dialect+" "+job, 0), side(dialect+" "+job, 1)
	other.comparedWith = baseline{row: kubernetes.name, called: "its Kubernetes path"}
	return []row{kubernetes, other}
}

// inTurns is [target.once] for two loads. It drives them in parts, in the order ABBA, so that a state that grows or a
// machine that slows down weighs on both alike.
func (t *target) inTurns(ctx context.Context, name string, kubernetes, dialect load) (turns, error) {
	if measured, ok := t.alternated[name]; ok {
		return measured, nil
	}
	var measured turns
	for turn := range turnsEach {
		for _, side := range []int{turn % 2, 1 - turn%2} {
			part, err := t.drive(ctx, []load{kubernetes, dialect}[side].part(turn))
			if err != nil {
				return turns{}, err
			}
			measured[side].cost = measured[side].cost.plus(part.cost)
			measured[side].elapsed += part.elapsed
			measured[side].latencies = append(measured[side].latencies, part.latencies...)
		}
	}
	t.alternated[name] = measured
	return measured, nil
}

// part returns one turn's share of the requests and of the time.
func (l load) part(turn int) load {
	first, whole := l.count*turn/turnsEach, l
	l.count = l.count*(turn+1)/turnsEach - first
	l.repeatFor /= time.Duration(turnsEach)
	l.request = func(i int) servers.Request { return whole.request(first + i) }
	l.shows = func(i int) string { return whole.shows(first + i) }
	return l
}
