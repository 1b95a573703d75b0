package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

const (
	deepCollection = "/api/v1/namespaces/deep/configmaps"
	deepObject     = "?kind=configmap&namespace=deep&name=log"
	// deepDigests make the object large enough for its changes to be stored as deltas.
	deepDigests = 32
)

// deepHistory is one ConfigMap with many versions. The peer too can read those, until etcd is compacted.
type deepHistory struct {
	// first and middle are resourceVersions, and revision is what the middle one holds.
	first, middle, revision string
	changes                 int
	// lastWrites made the second half.
	lastWrites timing
}

// depthRows read as the administrator, since a member may not go back as far.
func depthRows(objects int) []row {
	of := func(name string, measure func(*deepHistory, context.Context, *target) (float64, error)) row {
		return row{
			name: comma(objects/2) + " versions: " + name, unit: milliseconds,
			measure: func(t *target, ctx context.Context) (float64, error) {
				if err := t.deepen(ctx); err != nil {
					return 0, err
				}
				return measure(t.deep, ctx, t)
			},
		}
	}
	watch, log := of("watch from the first", (*deepHistory).watchMedian), of("their log", (*deepHistory).logMedian)
	blame, diff := of("blame", (*deepHistory).blameMedian), of("diff with the middle one", (*deepHistory).diffMedian)
	// Blame has to go back to the first version, which set a field that is still there.
	watch.linear, log.linear, blame.linear = true, true, true
	log.decklogOnly, blame.decklogOnly, diff.decklogOnly = true, true, true
	return []row{
		of("one more write", (*deepHistory).writeMedian), of("read of the middle one", (*deepHistory).exactMedian),
		watch, log, blame, diff,
	}
}

func (t *target) deepen(ctx context.Context) error {
	if t.deep != nil {
		return nil
	}
	if err := t.addNamespace(ctx, "deep"); err != nil {
		return err
	}
	value := strings.Repeat(digest(0, 0), deepDigests)
	first, err := t.endpoint.Expect(ctx, http.StatusCreated,
		post(deepCollection, fmt.Appendf(nil, `{"metadata":{"name":"log"},"data":{"key":%q}}`, value)))
	if err != nil {
		return err
	}
	half := func() (timing, error) {
		writes := t.changes(t.objects/4, func(_ int, revision string) servers.Request {
			return mergePatch(deepCollection+"/log", fmt.Sprintf(`{"data":{"revision":%q}}`, revision))
		})
		writes.clients = 1
		return t.drive(ctx, writes)
	}
	if _, err := half(); err != nil {
		return err
	}
	middle, err := t.endpoint.Expect(ctx, http.StatusOK, get(deepCollection+"/log"))
	if err != nil {
		return err
	}
	lastWrites, err := half()
	if err != nil {
		return err
	}
	t.deep = &deepHistory{
		first:  gjson.GetBytes(first, "metadata.resourceVersion").Str,
		middle: gjson.GetBytes(middle, "metadata.resourceVersion").Str, revision: gjson.GetBytes(middle, "data.revision").Str,
		changes: 2 * len(lastWrites.latencies), lastWrites: lastWrites,
	}
	return nil
}

func (d *deepHistory) writeMedian(context.Context, *target) (float64, error) {
	return d.lastWrites.percentile(50), nil
}

func (d *deepHistory) exactMedian(ctx context.Context, t *target) (float64, error) {
	return t.pastMedian(ctx, deepCollection+"?resourceVersionMatch=Exact&resourceVersion="+d.middle, mentions(d.revision, 1))
}

func (d *deepHistory) diffMedian(ctx context.Context, t *target) (float64, error) {
	return t.pastMedian(ctx, "/history/v1/diff"+deepObject+"&from="+d.middle, mentions(d.revision, 1))
}

func (d *deepHistory) blameMedian(ctx context.Context, t *target) (float64, error) {
	return t.readMedian(ctx, read{
		request: get("/history/v1/blame" + deepObject), privileged: true, repeats: fullLists, check: mentionsRevision(1),
	})
}

func (d *deepHistory) logMedian(ctx context.Context, t *target) (float64, error) {
	return t.readMedian(ctx, read{
		request: get("/history/v1/log" + deepObject), privileged: true, repeats: fullLists, check: mentionsRevision(d.changes),
	})
}

func (d *deepHistory) watchMedian(ctx context.Context, t *target) (float64, error) {
	return t.medianOf(fullLists, func() (time.Duration, error) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		w, err := watchFrom(ctx, t.administrator, interest{collection: deepCollection, due: d.changes}, d.first)
		if err != nil {
			return 0, err
		}
		asked := w.asked
		err = w.receive(ctx)
		return time.Since(asked), err
	})
}

func mentions(text string, times int) func([]byte) error {
	return func(reply []byte) error {
		if got := bytes.Count(reply, []byte(`"`+text+`"`)); got != times {
			return fmt.Errorf("%q is there %d times, want %d", text, got, times)
		}
		return nil
	}
}

func mentionsRevision(times int) func([]byte) error { return mentions("data.revision", times) }
