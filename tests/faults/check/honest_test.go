package check_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
)

// fullRun is enough calls for every worker to get through its deck.
const fullRun = 2000

func TestAnHonestRunPasses(t *testing.T) {
	site := behind(t, truth)
	run := start(t, site, 1)
	awaitCalls(t, run, fullRun/4)
	resume := run.StallWatcher()
	awaitCalls(t, run, fullRun*3/4)
	resume()
	awaitCalls(t, run, fullRun)
	history := stop(t, run)

	report := judge(t, history, site)
	t.Logf("%+v\n%s", history.Tally(), report)
	must(t, report.Err())
	for _, result := range report.Results {
		if result.Checked == 0 {
			t.Errorf("%s had nothing to check", result.Name)
		}
		if !isPlanted(result.Name) {
			t.Errorf("no planted defect shows that %s can fail", result.Name)
		}
	}
}

// A network that loses requests and replies breaks no promise, so no checker may take it for a defect.
func TestUnknownOutcomesAreSettledByTheLog(t *testing.T) {
	var writes atomic.Int64
	site := behind(t, func(honest http.RoundTripper, request *http.Request) (*http.Response, error) {
		if !isWrite(request) {
			return honest.RoundTrip(request)
		}
		switch writes.Add(1) % 10 {
		case 0:
			return nil, errors.New("the request was lost")
		case 1:
			if _, _, err := exchange(honest, request); err != nil {
				return nil, err
			}
			return nil, errors.New("the reply was lost")
		default:
			return honest.RoundTrip(request)
		}
	})
	history := record(t, site, 2, fullRun)

	report := judge(t, history, site)
	must(t, report.Err())
	if unknown := history.Tally().Unknown; report.Lost != 0 || report.Landed == 0 || report.Landed >= unknown {
		t.Errorf("%d writes were lost, and %d of %d unknown ones landed; want none, and some", report.Lost, report.Landed, unknown)
	}
}
