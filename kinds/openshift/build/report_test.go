package build_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/enginetest"
)

const toShop = ", output: {to: {name: shop}}"

func (p *project) reporting(name string, report build.Report) events.Command {
	report.UID = p.Get(buildKey(name)).UID
	payload, _ := document.Encode(&report)

	return events.Command{Action: build.Reported, Target: buildKey(name), Payload: payload}
}

func (p *project) report(builder, name string, phase buildv1.BuildPhase) enginetest.Result {
	return p.Do(p.reporting(name, build.Report{Builder: builder, Phase: phase}))
}

func (p *project) nameRegistry() {
	p.Must(p.Patch(events.Key{Resource: "images.config.openshift.io", Name: "cluster"},
		`{"status":{"internalRegistryHostname":"registry.test"}}`, "status"))
}

func TestOnlyTheFirstClaimHoldsAndARepeatWritesNothing(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.start("shop")
	p.start("shop")

	p.refused(p.report("a", "shop-1", "Running"), http.StatusConflict, "does not hold")
	p.refused(p.report("a", "shop-2", "Pending"), http.StatusConflict, "not waiting")

	for _, phase := range []buildv1.BuildPhase{"Pending", "Running", "Complete"} {
		p.Must(p.report("a", "shop-1", phase))
		written := len(p.Log)

		p.Must(p.report("a", "shop-1", phase))
		p.refused(p.report("b", "shop-1", phase), http.StatusConflict, "")
		same(t, "the log's length after a repeat", len(p.Log), written)
	}

	p.refused(p.report("a", "shop-1", "Failed"), http.StatusConflict, "does not hold")
	p.expect("shop-1 Complete", "shop-2 New WaitingForBuilder")
}

func TestAMemberCanNeitherReportNorNameAHolder(t *testing.T) {
	p := newProject(t)
	send := p.member("admin")
	p.Must(send(posting(buildKey(""), "", "{metadata: {name: own, annotations: {decklog/builder: x}}, spec: {"+plain+"}}")))
	same(t, "the holder of a new build", build.HolderOf(p.Get(buildKey("own"))), "")
	p.refused(send(p.reporting("own", build.Report{Builder: "x", Phase: "Pending"})), http.StatusForbidden, "builders")

	p.Must(p.report("a", "own", "Pending"))

	for _, value := range []string{`"x"`, "null"} {
		p.Must(send(patching(buildKey("own"), `{"metadata":{"annotations":{"decklog/builder":`+value+`}}}`)))
		same(t, "the holder", build.HolderOf(p.Get(buildKey("own"))), "a")
	}

	p.refused(send(build.Abandon(p.Get(buildKey("own")))), http.StatusMethodNotAllowed, "")
}

func TestNothingIsTakenFromABuilderWhoseBuildWasCancelledOrAbandoned(t *testing.T) {
	p := newProject(t)
	p.nameRegistry()
	p.Must(p.Create(image.Streams, "default", "metadata: {name: shop}"))
	p.configure("shop", plain+toShop+", runPolicy: Parallel")

	for range 3 {
		p.Must(p.report("a", p.start("shop").Name, "Pending"))
	}

	complete := func(name string) enginetest.Result {
		pushed := &imagev1.Image{ObjectMeta: metav1.ObjectMeta{Name: "sha256:" + strings.Repeat(name[len(name)-1:], 64)}}

		return p.Do(p.reporting(name, build.Report{Builder: "a", Phase: "Complete", Image: pushed}))
	}

	late := build.Abandon(p.Get(buildKey("shop-1")))
	p.Must(complete("shop-1"))
	p.Must(p.Do(late))
	p.Must(p.Patch(buildKey("shop-2"), `{"status":{"cancelled":true}}`))
	p.Must(p.Do(build.Abandon(p.Get(buildKey("shop-3")))))

	p.refused(complete("shop-2"), http.StatusConflict, "does not hold")
	p.refused(complete("shop-3"), http.StatusConflict, "does not hold")
	p.expect("shop-1 Complete", "shop-2 Cancelled CancelledBuild", "shop-3 Failed BuilderLost")

	stream := p.Get(events.Key{Resource: image.Streams, Namespace: "default", Name: "shop"})
	same(t, "the tag's history", stream.Get("status.tags.0.items.#.dockerImageReference").Raw,
		`["registry.test/default/shop@sha256:`+strings.Repeat("1", 64)+`"]`)
}

func TestABuildWaitsHalfAnHourForItsOutputFromWhenItsTurnCame(t *testing.T) {
	p := newProject(t)
	p.Now = time.Now().Truncate(time.Second)
	p.configure("shop", plain+toShop)
	p.start("shop")
	p.start("shop")

	if due := p.Do(events.Command{Action: events.Reconcile, Target: buildKey("shop-1")}).Due; due.Sub(p.Now) != 30*time.Minute {
		t.Errorf("the build is looked at again after %v", due.Sub(p.Now))
	}

	p.Now = p.Now.Add(30*time.Minute - time.Second)
	p.expect("shop-1 New InvalidOutputReference", "shop-2 New WaitingForEarlierBuild")
	p.Now = p.Now.Add(time.Second)
	p.expect("shop-1 Failed InvalidOutputReference", "shop-2 New InvalidOutputReference")
	p.Now = p.Now.Add(30 * time.Minute)
	p.expect("shop-1 Failed InvalidOutputReference", "shop-2 Failed InvalidOutputReference")
}
