package controller_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/servicetest"
)

const (
	buildAPI = "/apis/build.openshift.io/v1/namespaces/default"
	imageAPI = "/apis/image.openshift.io/v1/namespaces/default"
)

func buildKey(number int) events.Key {
	return events.Key{Resource: build.Builds, Namespace: "default", Name: fmt.Sprint("shop-", number)}
}

func digest(number int) string { return fmt.Sprintf("sha256:%064d", number) }

// configureShop adds a config that builds shop:latest whenever base:latest moves.
func (w *world) configureShop(t *testing.T) servicetest.Reply {
	t.Helper()

	w.create(t, imageAPI+"/imagestreams", "base")
	w.Expect(t, http.StatusCreated, "POST "+imageAPI+"/imagestreams",
		`{"metadata":{"name":"shop"},"spec":{"dockerImageRepository":"registry.example/shop"}}`)

	return w.Expect(t, http.StatusCreated, "POST "+buildAPI+"/buildconfigs", `{"metadata":{"name":"shop"},"spec":{
		"source":{"dockerfile":"FROM base"},"strategy":{"dockerStrategy":{"from":{"name":"base:latest"}}},
		"output":{"to":{"name":"shop:latest"}},"triggers":[{"type":"ConfigChange"},{"type":"ImageChange"}]}}`)
}

func (w *world) pushBase(t *testing.T, number int) {
	t.Helper()
	w.Expect(t, http.StatusCreated, "POST "+imageAPI+"/imagestreammappings", fmt.Sprintf(`{"metadata":{"name":"base"},
		"tag":"latest","image":{"metadata":{"name":%q},"dockerImageReference":"registry.example/base@%[1]s"}}`, digest(number)))
}

// awaitBuild returns the version at which a build waits for a reason.
func (w *world) awaitBuild(t *testing.T, number int, reason string) string {
	t.Helper()

	return w.Await(t, fmt.Sprint("build ", number, " to be ", reason), func(snapshot *state.Snapshot) bool {
		record := snapshot.Get(buildKey(number))

		return record != nil && strings.HasPrefix(record.Get("status.reason").Str, reason)
	}).Get(buildKey(number)).Position.String()
}

func (w *world) report(t *testing.T, number int, version, status string) servicetest.Reply {
	t.Helper()

	name := buildKey(number).Name

	return w.Do(t, "PUT "+buildAPI+"/builds/"+name+"/details",
		fmt.Sprintf(`{"metadata":{"name":%q,"resourceVersion":%q},"status":{%s}}`, name, version, status))
}

func TestConcurrentRequestsGetConsecutiveBuilds(t *testing.T) {
	t.Parallel()

	const requests = 50

	w := newWorld(t)
	w.cluster.Handler()
	w.configureShop(t)
	w.pushBase(t, 1)

	gateways := []*servicetest.Gateway{w.Gateway, w.cluster.Gateway()}
	got, want := make([]string, requests), make([]string, requests)

	servicetest.Concurrently(t, requests, func(i int) {
		reply := gateways[i%2].Do(t, "POST "+buildAPI+"/buildconfigs/shop/instantiate", "{}")
		got[i], want[i] = fmt.Sprint(reply.Code, " ", reply.Get("metadata.name")), "201 "+buildKey(i+1).Name
	})

	slices.Sort(got)
	slices.Sort(want)

	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the replies, -want +got:\n%s", diff)
	}

	ready := w.Expect(t, http.StatusOK, "GET "+buildAPI+"/builds?fieldSelector=status.reason%3DWaitingForBuilder", "")
	if names := ready.Get("items.#.metadata.name"); names != `["shop-1"]` {
		t.Errorf("the builds that may start are %s", names)
	}

	codes := make([]int, 4)
	servicetest.Concurrently(t, len(codes), func(i int) {
		codes[i] = w.report(t, 1, ready.Get("items.0.metadata.resourceVersion"), `"phase":"Pending"`).Code
	})

	if slices.Sort(codes); fmt.Sprint(codes) != "[200 409 409 409]" {
		t.Errorf("the builders that claimed one build got %v", codes)
	}
}

func TestABuildTriggerFiresOnceWithTwoControllersAndAcrossRestarts(t *testing.T) {
	t.Parallel()

	const pushes = 6

	w := newWorld(t)
	controllers := []*servicetest.Process{w.cluster.Controller(), w.cluster.Controller()}
	w.configureShop(t)

	want := make([]string, 0, pushes)

	for push := 1; push <= pushes; push++ {
		if push == pushes/2 { // this push comes while none runs
			controllers[0].Stop()
			controllers[1].Stop()
		}

		w.pushBase(t, push)

		if push == pushes/2 {
			w.cluster.Controller()
			w.cluster.Controller()
		}

		w.awaitBuild(t, push, "Waiting")
		want = append(want, "registry.example/base@"+digest(push))
	}

	var got []string

	for _, event := range w.Events(t, 0) {
		if event.Resource == build.Builds && event.Type == events.Created {
			got = append(got, gjson.GetBytes(event.Body, "spec.strategy.dockerStrategy.from.name").Str)
		}
	}

	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the images that were built on, -want +got:\n%s", diff)
	}
}

func TestARolloutIsTracedThroughItsBuildToThePushOfTheBase(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller()
	w.configureShop(t)
	w.Expect(t, http.StatusCreated, "POST /apis/apps.openshift.io/v1/namespaces/default/deploymentconfigs",
		`{"metadata":{"name":"web"},"spec":{"triggers":[{"type":"ImageChange",
		"imageChangeParams":{"automatic":true,"containerNames":["web"],"from":{"name":"shop:latest"}}}],
		"template":{"metadata":{"labels":{"app":"web"}},"spec":{"containers":[{"name":"web"}]}}}}`)

	// The second build has to wait for the first, which is no part of its story.
	w.pushBase(t, 1)
	first := w.awaitBuild(t, 1, "WaitingForBuilder")
	w.pushBase(t, 2)
	w.awaitBuild(t, 2, "WaitingForEarlierBuild")
	w.report(t, 1, first, `"phase":"Failed"`)

	running := w.report(t, 2, w.awaitBuild(t, 2, "WaitingForBuilder"), `"phase":"Running"`)
	w.report(t, 2, running.Version(), `"phase":"Complete","output":{"to":{"imageDigest":"`+digest(9)+`"}}`)
	w.Await(t, "the rollout", func(snapshot *state.Snapshot) bool {
		return snapshot.Get(events.Key{Resource: "replicationcontrollers", Namespace: "default", Name: "web-1"}) != nil
	})

	all := w.Events(t, 0)
	i := slices.IndexFunc(all, func(event events.Event) bool { return event.Type == deploy.ImageTriggered })

	var story []string

	for i >= 0 {
		event := &all[i]
		story = append(story, fmt.Sprint(event.Name, " ", event.Type))
		i = slices.IndexFunc(all, func(cause events.Event) bool { return cause.Position == event.Cause })
	}

	want := []string{
		"web ImageTriggered", "shop ImagePushed", "shop-2 BuildReported", "shop-2 BuildWaiting", "shop-2 Created", "base ImagePushed",
	}
	if diff := cmp.Diff(want, story); diff != "" {
		t.Errorf("the causes, -want +got:\n%s", diff)
	}
}

func TestADeletedConfigIsRestoredWithItsLastCount(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.cluster.Controller()
	unbuilt := w.configureShop(t)

	for push := 1; push <= 2; push++ {
		w.pushBase(t, push)
		w.awaitBuild(t, push, "Waiting")
	}

	w.Expect(t, http.StatusOK, "DELETE "+buildAPI+"/buildconfigs/shop", "")
	w.awaitGone(t, buildKey(1), buildKey(2))
	w.Expect(t, http.StatusOK, "POST /history/v1/restore?kind=bc&namespace=default&name=shop&at="+unbuilt.Version(), "")

	restored := w.Expect(t, http.StatusOK, "GET "+buildAPI+"/buildconfigs/shop", "")
	if got := restored.Get("status.[lastVersion,imageChangeTriggers.0.lastTriggeredImageID]"); got !=
		`[2,"registry.example/base@`+digest(2)+`"]` {
		t.Errorf("the config came back with %s", got)
	}

	w.pushBase(t, 3)
	w.awaitBuild(t, 3, "WaitingForBuilder")
}
