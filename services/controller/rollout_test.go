package controller_test

import (
	"fmt"
	"net/http"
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
