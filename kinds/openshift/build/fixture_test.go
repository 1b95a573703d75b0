package build_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/projections/enginetest"
	"github.com/decklog/decklog/projections/state"
)

const (
	fromGit = "source: {git: {uri: 'https://git.example.com/shop.git'}}"
	// plain is the least that a spec needs.
	plain = fromGit + ", strategy: {type: Docker}"
	// onRuby builds on the tag ruby:3.
	onRuby = fromGit + ", strategy: {sourceStrategy: {from: {name: 'ruby:3'}}}"
)

// project is the namespace "default" of a world.
type project struct {
	*enginetest.World

	t *testing.T
}

func newProject(t *testing.T) *project {
	t.Helper()
	t.Parallel()

	return &project{enginetest.New(t, catalog.New()), t}
}

func configKey(name string) events.Key {
	return events.Key{Resource: build.Configs, Namespace: "default", Name: name}
}

func buildKey(name string) events.Key {
	return events.Key{Resource: build.Builds, Namespace: "default", Name: name}
}

func named(name, spec string) string {
	return fmt.Sprintf("{metadata: {name: %s}, spec: {%s}}", name, spec)
}

func (p *project) configure(name, spec string) {
	p.t.Helper()
	p.Must(p.Create(build.Configs, "default", named(name, spec)))
}

func posting(key events.Key, subresource, body string) events.Command {
	return events.Command{
		Action: events.Create, Target: key, Subresource: subresource, MediaType: document.YAML, Payload: []byte(body),
	}
}

// start instantiates a config, with the given fields in the request.
func (p *project) start(config string, fields ...string) *buildv1.Build {
	p.t.Helper()

	return p.build(p.Must(p.Do(posting(configKey(config), "instantiate", "{"+strings.Join(fields, ", ")+"}"))).GetName())
}

func (p *project) build(name string) *buildv1.Build {
	p.t.Helper()

	record := p.Get(buildKey(name))
	if record == nil {
		p.t.Fatalf("there is no build %s, only %v", name, p.builds())
	}

	return typed.Read[buildv1.Build](record)
}

func (p *project) config(name string) *buildv1.BuildConfig {
	return typed.Read[buildv1.BuildConfig](p.Get(configKey(name)))
}

func (p *project) move(name string, phase buildv1.BuildPhase) enginetest.Result {
	p.t.Helper()

	return p.Patch(buildKey(name), fmt.Sprintf(`{"status":{"phase":%q}}`, phase))
}

// builds words each build as its name, its phase and any reason.
func (p *project) builds() (all []string) {
	for record := range p.Scan(kinds.Query{Scope: events.Scope{Resource: build.Builds}}) {
		all = append(all, strings.TrimSpace(
			record.Key.Name+" "+record.Get("status.phase").Str+" "+record.Get("status.reason").Str))
	}

	return all
}

// expect lets the controller finish, and compares [project.builds].
func (p *project) expect(want ...string) {
	p.t.Helper()
	p.Settle()

	if got := p.builds(); !slices.Equal(got, want) {
		p.t.Fatalf("the builds are %q, want %q", got, want)
	}
}

// followUp takes the steps that the changes since a snapshot wake, and those that they wake in turn, and no others.
func (p *project) followUp(before *state.Snapshot) {
	p.t.Helper()

	for before.Position != p.Position {
		after := p.Snapshot

		for _, event := range p.Log[before.Position:] {
			for _, key := range p.Registry.Woken(after, before.Get(event.Key), after.Get(event.Key)) {
				p.reconcile(key)
			}
		}

		before = after
	}
}

func (p *project) reconcile(key events.Key) {
	p.t.Helper()
	p.Must(p.Do(events.Command{Action: events.Reconcile, Target: key}))
}

// tag points a stream's tag at a pull spec, and makes the stream if need be.
func (p *project) tag(namespace, streamTag, pullSpec string) {
	p.t.Helper()

	stream, tag, _ := strings.Cut(streamTag, ":")
	p.Must(p.Apply(events.Key{Resource: image.Streams, Namespace: namespace, Name: stream}, "tag-"+tag, fmt.Sprintf(
		"{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: %s}, "+
			"spec: {tags: [{name: %q, from: {kind: DockerImage, name: %q}}]}}", stream, tag, pullSpec)))
}

func (p *project) refused(result enginetest.Result, code int32, words string) {
	p.t.Helper()

	if result.Err == nil || result.Refusal.Code != code || !strings.Contains(result.Err.Error(), words) {
		p.t.Errorf("got %v (%s), want a %d that says %q", result.Err, apierrors.ReasonForError(result.Err), code, words)
	}
}

func same[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()

	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
