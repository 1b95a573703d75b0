package controller_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/projections/state"
)

func TestAnImageTriggerFiresOnceWithTwoControllers(t *testing.T) {
	t.Parallel()

	const (
		streams = "/apis/image.openshift.io/v1/namespaces/default/imagestreams"
		pushes  = 6
	)

	w := newWorld(t)
	first := w.cluster.Controller()
	w.cluster.Controller()

	w.create(t, streams, "app")
	w.Expect(t, http.StatusCreated, "POST /apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs",
		`{"metadata":{"name":"web"},"spec":{"replicas":1,"triggers":[{"type":"ConfigChange"},{"type":"ImageChange",
		"imageChangeParams":{"automatic":true,"containerNames":["web"],"from":{"name":"app:latest"}}}],
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web"}]}}}}`)

	for push := 1; push <= pushes; push++ {
		w.Expect(t, http.StatusOK, "PATCH "+streams+"/app",
			fmt.Sprintf(`{"spec":{"tags":[{"name":"latest","from":{"kind":"DockerImage","name":"shop:%d"}}]}}`, push))

		if push == pushes/2 { // in the middle of a rollout, most likely
			first.Stop()
			w.cluster.Controller()
		}

		w.Await(t, fmt.Sprint("rollout ", push), func(snapshot *state.Snapshot) bool {
			version := snapshot.Get(events.Key{Resource: "replicationcontrollers", Namespace: "default", Name: fmt.Sprint("web-", push)})

			return version != nil && version.Get("spec.replicas").Int() == 1
		})
	}

	counts := map[events.Type]int{}

	for _, event := range w.Events(t, 0) {
		if event.Resource == deploy.Configs && event.Type != events.Observed {
			counts[event.Type]++
		}

		if event.Actor.Name == "system:deployment-controller" && (event.Cause == 0 || event.Cause >= event.Position) {
			t.Errorf("event %d, %s, has the cause %d", event.Position, event.Type, event.Cause)
		}
	}

	want := map[events.Type]int{
		events.Created: 1, deploy.ImageTriggered: pushes, deploy.RolloutStarted: pushes, deploy.RolloutCompleted: pushes,
	}
	if diff := cmp.Diff(want, counts); diff != "" {
		t.Errorf("the config's events, -want +got:\n%s", diff)
	}
}

func TestATimerOutlivesTheControllerThatSetIt(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	first := w.cluster.Controller()

	w.Expect(t, http.StatusCreated, "POST /apis/decklog/v1/attachments", `{"metadata":{"name":"default"},"spec":{"namespace":"shop"}}`)
	w.Expect(t, http.StatusCreated, "POST /apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs",
		`{"metadata":{"name":"web"},"spec":{"replicas":1,"strategy":{"rollingParams":{"timeoutSeconds":3}},
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web","image":"shop:1"}]}}}}`)

	awaitPhase := func(phases ...string) {
		w.Await(t, phases[0], func(snapshot *state.Snapshot) bool {
			version := snapshot.Get(events.Key{Resource: "replicationcontrollers", Namespace: "default", Name: "web-1"})

			return version != nil && slices.Contains(phases, version.Get(`metadata.annotations.openshift\.io/deployment\.phase`).Str)
		})
	}

	awaitPhase("Pending", "Failed")
	first.Stop()
	w.cluster.Controller()
	awaitPhase("Failed") // there is no agent, so nothing but the timer can bring this about

	var steps []events.Type

	for _, event := range w.Events(t, 0) {
		if event.Resource == deploy.Configs {
			steps = append(steps, event.Type)
		}
	}

	want := []events.Type{events.Created, deploy.ConfigTriggered, deploy.RolloutStarted, deploy.RolloutProgressed, deploy.RolloutFailed}
	if diff := cmp.Diff(want, steps); diff != "" {
		t.Errorf("the config's events, -want +got:\n%s", diff)
	}
}
