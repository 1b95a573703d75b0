package build_test

import (
	"net/http"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
)

const (
	ready    = " New WaitingForBuilder"
	watching = onRuby + ", runPolicy: Parallel, triggers: [{type: ConfigChange}, {type: ImageChange}]"
)

func (p *project) imageOf(name string) string {
	return p.build(name).Spec.Strategy.SourceStrategy.From.Name
}

func TestAConfigChangeTriggerFiresOnceItCan(t *testing.T) {
	p := newProject(t)
	p.configure("shop", onRuby+", triggers: [{type: ConfigChange}]")
	p.configure("binary", "source: {binary: {}}, strategy: {type: Docker}, triggers: [{type: ConfigChange}]")
	p.expect()

	before := p.Snapshot
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.followUp(before)
	same(t, "the cause", p.build("shop-1").Spec.TriggeredBy[0].Message, "Build configuration change")

	p.Must(p.Patch(configKey("shop"), `{"spec":{"source":{"git":{"ref":"next"}}}}`))
	p.tag("default", "ruby:3", "example.com/ruby:3.1")
	p.expect("shop-1" + ready)
}

func TestAnImageTriggerFiresOnceForEachImage(t *testing.T) {
	p := newProject(t)
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.configure("shop", watching)
	p.expect("shop-1" + ready)

	p.tag("default", "ruby:2", "example.com/ruby:2.7")
	p.expect("shop-1" + ready)

	p.tag("default", "ruby:3", "example.com/ruby:3.1")
	p.expect("shop-1"+ready, "shop-2"+ready)
	same(t, "the image", p.imageOf("shop-2"), "example.com/ruby:3.1")
	same(t, "the cause", p.build("shop-2").Spec.TriggeredBy[0].ImageChangeBuild.ImageID, "example.com/ruby:3.1")
	same(t, "the reason", p.Log[len(p.Log)-1].Reason, "The image ruby:3 changed.")

	// A build that someone starts first has taken the new image, and leaves the trigger nothing to do.
	p.tag("default", "ruby:3", "example.com/ruby:3.2")
	p.start("shop")
	p.expect("shop-1"+ready, "shop-2"+ready, "shop-3"+ready)
}

func TestOnlyTheWatchersOfAStreamAreWoken(t *testing.T) {
	p := newProject(t)
	p.Must(p.Create("namespaces", "", "metadata: {name: base}"))
	p.openTo("base")
	p.configure("other", watching)
	p.configure("shop", plain+", triggers: [{type: ImageChange, imageChange: {from: {namespace: base, name: 'ruby:3'}}}]")
	p.tag("base", "ruby:3", "example.com/ruby:3.0")

	for _, key := range p.Registry.Woken(p, nil, p.Get(events.Key{Resource: image.Streams, Namespace: "base", Name: "ruby"})) {
		same(t, key.Name+" is woken", key != configKey("other"), true)
		p.reconcile(key)
	}

	same(t, "the stream's project", p.build("shop-1").Spec.TriggeredBy[0].ImageChangeBuild.FromRef.Namespace, "base")
}

func TestAPausedTriggerCatchesUp(t *testing.T) {
	p := newProject(t)
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.configure("shop", onRuby+", triggers: [{type: ImageChange, imageChange: {paused: true}}]")
	p.expect()
	p.Must(p.Patch(configKey("shop"), `{"spec":{"triggers":[{"type":"ImageChange"}]}}`))
	p.expect("shop-1" + ready)
}

func TestARequestMayBringTheImage(t *testing.T) {
	p := newProject(t)
	p.configure("shop", watching)

	const request = "from: {kind: ImageStreamTag, name: 'ruby:3'}, triggeredByImage: {kind: DockerImage, name: 'example.com/ruby:9'}"

	same(t, "the image", p.imageOf(p.start("shop", request).Name), "example.com/ruby:9")
	p.refused(p.Do(posting(configKey("shop"), "instantiate", "{"+request+"}")), http.StatusConflict, "already had a build")
}

func TestWritingAConfigAgainStartsNothing(t *testing.T) {
	p := newProject(t)
	manifest := "{apiVersion: build.openshift.io/v1, kind: BuildConfig, metadata: {name: shop}, spec: {" + watching +
		"}, status: {lastVersion: 0}}"

	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.Must(p.Apply(configKey("shop"), "ci", manifest))
	first := p.Get(configKey("shop"))
	p.expect("shop-1" + ready)

	p.Must(p.Apply(configKey("shop"), "ci", manifest))
	p.Must(p.Replace(configKey("shop"),
		"{metadata: {name: shop, resourceVersion: '"+p.config("shop").ResourceVersion+"'}, spec: {"+watching+"}}"))
	p.restore(engine.Earlier{Key: first.Key, Before: first.JSON})
	p.expect("shop-1" + ready)
	same(t, "lastVersion", p.config("shop").Status.LastVersion, 1)
}

func TestARestoredBuildIsNotRunAgain(t *testing.T) {
	p := newProject(t)
	p.Must(p.Create(build.Builds, "default", named("alone", plain)))
	waiting := p.Get(buildKey("alone"))
	p.Must(p.move("alone", "Complete"))

	p.restore(engine.Earlier{Key: waiting.Key, Before: waiting.JSON})
	p.expect("alone Complete")

	p.Must(p.Delete(waiting.Key))
	p.restore(engine.Earlier{Key: waiting.Key, Before: waiting.JSON})
	p.expect("alone Cancelled CancelledBuild")
}

func (p *project) restore(objects ...engine.Earlier) {
	p.t.Helper()

	command, err := (&engine.Restoration{At: p.Position, Objects: objects}).Command("")
	if err != nil {
		p.t.Fatal(err)
	}

	p.Must(p.Do(command))
}
