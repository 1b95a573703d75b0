package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

// noSlower is the target of a figure that is to stay as it was, but for the noise between two measurements.
const noSlower = 0.9

// scaleRows share one server, since a long log takes minutes to write. It is read while it is short, takes ten times
// the Applications, then a hundred times as many events, and is read again.
func scaleRows(objects int) []row {
	among := ", " + comma(10*objects) + " Applications"
	restart := row{name: "restart to first list" + among, unit: milliseconds, target: 10, measure: (*target).restartMedian}
	return slices.Concat(historyRows(shortLog), []row{
		{name: "memory" + among, unit: megabytes, target: 8, measure: (*target).memoryAtScale},
		restart,
		{
			name: "restart to first list, after " + comma(deepening*objects) + " more events", unit: milliseconds,
			target: noSlower, decklogOnly: true, comparedWith: baseline{row: restart.name, called: "before them"},
			measure: inLog(longLog, (*target).restartMedian),
		},
	}, historyRows(longLog), wholeLogRows())
}

func (t *target) stockAtScale(ctx context.Context) error { return t.stock(ctx, 10*t.objects) }

// memoryAtScale follows a list, which shows that the server holds every object.
func (t *target) memoryAtScale(ctx context.Context) (float64, error) {
	if err := t.stockAtScale(ctx); err != nil {
		return 0, err
	}
	var list bytes.Buffer
	if err := errors.Join(t.awaitList(ctx, &list), listSize{items: t.applications}.check(list.Bytes())); err != nil {
		return 0, err
	}
	return megabytesOf(t.processIDs)
}

// restartMedian stops every process cleanly, the database's too. The clock runs from the start of the first until
// the last byte of a list of all.
func (t *target) restartMedian(ctx context.Context) (float64, error) {
	restartable, ok := t.server.(interface {
		Drain() error
		Restart(ctx context.Context) error
	})
	if !ok {
		return 0, errors.New("this server cannot be restarted")
	}
	if err := t.stockAtScale(ctx); err != nil {
		return 0, err
	}
	var (
		list     bytes.Buffer
		measured timing
		spent    cost
	)
	list.Grow(t.applications * maxListedBytes)
	for range t.runs {
		if err := restartable.Drain(); err != nil {
			return 0, err
		}
		began := time.Now()
		if err := restartable.Restart(ctx); err != nil {
			return 0, err
		}
		t.reconnect()
		if err := t.awaitList(ctx, &list); err != nil {
			return 0, err
		}
		measured.latencies = append(measured.latencies, time.Since(began))

		seconds, err := processorSecondsOf(t.processIDs)
		if err := errors.Join(err, listSize{items: t.applications}.check(list.Bytes())); err != nil {
			return 0, err
		}
		spent = spent.plus(cost{seconds: seconds, operations: 1})
	}
	t.cost = spent
	return measured.percentile(50), nil
}

// reconnect follows a server to its new processes, and decklog to its new port.
func (t *target) reconnect() {
	t.processIDs = t.server.ProcessIDs()
	if decklog, ok := t.server.(*servers.Decklog); ok {
		t.administrator, t.endpoint.URL = decklog.Endpoint, decklog.URL
	}
}

// awaitList asks again while kube-apiserver, which is ready before its cache is, refuses.
func (t *target) awaitList(ctx context.Context, list *bytes.Buffer) error {
	return await(ctx, func(ctx context.Context) error {
		client, err := dial(ctx, t.endpoint)
		if err != nil {
			return err
		}
		defer client.close()
		_, err = timeExchange(client, encode(t.endpoint, get(applicationsPath)), list)
		return err
	})
}
