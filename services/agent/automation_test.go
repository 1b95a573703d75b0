package agent //nolint:testpackage // Waiting out these delays through a server would take minutes.

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
)

func TestRetriesGrowToTheirCap(t *testing.T) {
	state := &message.OperationState{Operation: message.Operation{Retry: message.Retry{Limit: 7}}}

	var seconds []float64

	for delay, again := retryDelay(state); again; delay, again = retryDelay(state) {
		seconds = append(seconds, delay.Seconds())
		state.RetryCount++
	}

	if want := []float64{5, 10, 20, 40, 80, 160, 180}; !slices.Equal(seconds, want) {
		t.Errorf("got %v, want %v", seconds, want)
	}

	state.RetryCount = 1 << 40
	state.Operation.Retry = message.Retry{Limit: -1, Backoff: &message.Backoff{Duration: "2", MaxDuration: "1h"}}

	if delay, again := retryDelay(state); delay != time.Hour || !again {
		t.Errorf("an endless retry gives %s, %t", delay, again)
	}
}

func TestHealsSlowDownUntilOneHolds(t *testing.T) {
	ended := time.Unix(1e9, 0)

	for _, each := range []struct {
		heals       int64
		since, wait time.Duration
	}{
		{0, 0, 0}, {1, 0, 2 * time.Second}, {3, time.Second, 17 * time.Second}, {9, 0, 5 * time.Minute}, {9, 6 * time.Minute, 0},
	} {
		last := &message.OperationState{
			FinishedAt: new(metav1.NewTime(ended)),
			Operation:  message.Operation{Sync: &message.SyncOperation{AutoHealAttemptsCount: each.heals}},
		}

		if _, wait := nextHeal(last, ended.Add(each.since)); wait != each.wait {
			t.Errorf("%+v waits %s", each, wait)
		}
	}
}
