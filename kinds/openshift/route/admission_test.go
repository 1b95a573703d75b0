package route_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/route"
	"github.com/decklog/decklog/projections/enginetest"
)

// town has the attached projects red and blue, which may have wildcards, and grey, which is not attached.
type town struct {
	*enginetest.World

	t *testing.T
}

func newTown(t *testing.T) town {
	t.Helper()

	w := town{enginetest.New(t, catalog.New()), t}
	for _, name := range []string{"red", "blue", "grey"} {
		w.Must(w.Create("namespaces", "", "metadata: {name: "+name+"}"))
	}

	for _, name := range []string{"red", "blue"} {
		w.Must(w.Create(attachment.Attachments, "", "{metadata: {name: "+name+"}, spec: {allow: {wildcardRoutes: true}}}"))
	}

	return w
}

func keyOf(name string) events.Key {
	project, name, _ := strings.Cut(name, "/")

	return events.Key{Resource: route.Routes, Namespace: project, Name: name}
}

// do makes a change, and takes only the steps that the controller would be woken for.
func (w town) do(change func() enginetest.Result) {
	w.t.Helper()

	before, seen := w.Snapshot, len(w.Log)

	for w.Must(change()); seen < len(w.Log); {
		from, changes := before, w.Log[seen:]
		before, seen = w.Snapshot, len(w.Log)

		for _, event := range changes {
			for _, key := range w.Registry.Woken(before, from.Get(event.Key), before.Get(event.Key)) {
				w.Must(w.Do(events.Command{Action: events.Reconcile, Target: key}))
			}
		}
	}
}

func (w town) add(name, spec string) {
	w.t.Helper()
	w.do(func() enginetest.Result {
		return w.Create(route.Routes, keyOf(name).Namespace,
			fmt.Sprintf("{metadata: {name: %s}, spec: {to: {name: web}, %s}}", keyOf(name).Name, spec))
	})
}

func (w town) remove(key events.Key) {
	w.t.Helper()
	w.do(func() enginetest.Result { return w.Delete(key) })
}

// shows takes "True", a reason, or nothing for no verdict.
func (w town) shows(verdicts map[string]string) {
	w.t.Helper()

	for name, want := range verdicts {
		condition := w.Get(keyOf(name)).Get("status.ingress.0.conditions.0")
		if got := condition.Get("[reason,status].0").Str; got != want {
			w.t.Errorf("%s is %q, want %q: %s", name, got, want, condition.Raw)
		}
	}
}

const (
	admitted = "True"
	taken    = "HostAlreadyClaimed"
	wildcard = "wildcardPolicy: Subdomain, host: "
)

func TestAHostIsItsOldestRoutesProjects(t *testing.T) {
	t.Parallel()

	w := newTown(t)
	w.add("red/first", "host: "+host)
	w.add("blue/rival", "host: "+host+", path: /blue")
	w.add("red/api", "host: "+host+", path: /api")
	w.add("red/twin", "host: "+host+", path: /")
	w.shows(map[string]string{"red/first": admitted, "blue/rival": taken, "red/api": admitted, "red/twin": taken})

	if status := w.Get(keyOf("blue/rival")).Get("status").Raw; strings.Contains(status, "red") || strings.Contains(status, "first") {
		t.Errorf("the status names the other project's route: %s", status)
	}

	w.remove(keyOf("red/api"))
	w.remove(keyOf("red/twin"))
	w.remove(keyOf("red/first"))
	w.shows(map[string]string{"blue/rival": admitted})

	w.remove(attachment.Key("blue"))
	w.shows(map[string]string{"blue/rival": ""})
}

func TestAProjectThatIsNotAttachedKeepsItsHosts(t *testing.T) {
	t.Parallel()

	w := newTown(t)
	w.add("grey/first", "host: "+host)
	w.add("red/rival", "host: "+host)
	w.shows(map[string]string{"grey/first": "", "red/rival": taken})
}

func TestAnOldRouteCannotMoveOntoAYoungerOnesHost(t *testing.T) {
	t.Parallel()

	w := newTown(t)
	w.add("red/old", "host: old.example.com")
	w.Now = time.Now().Add(time.Hour)
	w.add("blue/young", "host: "+host)
	w.Now = w.Now.Add(time.Hour)

	for _, patch := range []string{
		`{"spec":{"host":"` + host + `"}}`, `{"metadata":{"annotations":{"decklog.io/host-changed":"2000-01-01T00:00:00Z"}}}`,
		`{"metadata":{"annotations":null}}`,
	} {
		w.do(func() enginetest.Result { return w.Patch(keyOf("red/old"), patch) })
		w.shows(map[string]string{"red/old": taken, "blue/young": admitted})
	}
}

func TestWildcards(t *testing.T) {
	t.Parallel()

	w := newTown(t)
	w.add("red/one", "host: one.example.com")
	w.add("blue/all", wildcard+"www.example.com")
	w.add("red/two", "host: two.example.com")
	w.shows(map[string]string{"red/one": admitted, "blue/all": taken, "red/two": admitted})

	w.remove(keyOf("red/two"))
	w.remove(keyOf("red/one"))
	w.add("red/three", "host: three.example.com")
	w.add("red/deeper", "host: a.b.example.com")
	w.add("red/all", wildcard+"any.example.com")
	w.add("blue/own", "host: three.example.com")
	w.shows(map[string]string{"blue/all": admitted, "red/three": taken, "red/deeper": admitted, "red/all": taken, "blue/own": admitted})

	w.remove(keyOf("blue/own"))
	w.do(func() enginetest.Result { return w.Patch(attachment.Key("blue"), `{"spec":{"allow":null}}`) })
	w.shows(map[string]string{"blue/all": "RouteNotAdmitted", "red/three": admitted, "red/all": admitted})
}

func TestWhatAnIngressCannotDoIsNotAdmitted(t *testing.T) {
	t.Parallel()

	const unsupported = "NotSupportedByIngress"

	w := newTown(t)

	for name, test := range map[string]struct{ spec, want string }{
		"edge":        {"tls: {termination: edge}", admitted},
		"passthrough": {"tls: {termination: passthrough}", unsupported},
		"reencrypt":   {"tls: {termination: reencrypt}", unsupported},
		"split":       {"alternateBackends: [{name: canary}]", unsupported},
		"standby":     {"alternateBackends: [{name: canary, weight: 0}]", admitted},
		"subdomain":   {"subdomain: shop", unsupported},
		"pattern":     {"path: '/a(.*)'", unsupported},
		"headers":     {"httpHeaders: {actions: {request: [{name: X-A, action: {type: Delete}}]}}", unsupported},
	} {
		w.add("red/"+name, test.spec)
		w.shows(map[string]string{"red/" + name: test.want})
	}
}

func TestWhatAnIngressIgnoresIsSaid(t *testing.T) {
	t.Parallel()

	const timeout, filter = "haproxy.router.openshift.io/timeout", "haproxy.router.openshift.io/ip_whitelist"

	w := newTown(t)
	w.Must(w.Patch(attachment.Key("blue"), `{"spec":{"allow":{"annotations":["haproxy.router.openshift.io/*"]}}}`))

	for name, test := range map[string]struct{ annotation, spec, verdict, remark string }{
		"red/plain":    {"note", "", admitted, ""},
		"red/redirect": {"note", "tls: {insecureEdgeTerminationPolicy: Redirect}", admitted, "insecureEdgeTerminationPolicy"},
		"red/slow":     {timeout, "", admitted, timeout},
		"red/private":  {filter, "", "NotSupportedByIngress", "open to all"},
		"blue/private": {filter, "", admitted, ""},
		"grey/private": {filter, "tls: {}", "", ""},
	} {
		var created enginetest.Result

		w.do(func() enginetest.Result {
			created = w.Create(route.Routes, keyOf(name).Namespace, fmt.Sprintf(
				"{metadata: {name: %s, annotations: {%s: x}}, spec: {to: {name: web}, %s}}",
				keyOf(name).Name, test.annotation, test.spec))

			return created
		})
		w.shows(map[string]string{name: test.verdict})

		for _, said := range []string{
			strings.Join(created.Warnings, ""), w.Get(keyOf(name)).Get("status.ingress.0.conditions.0.message").Str,
		} {
			if !strings.Contains(said, test.remark) || (said == "") != (test.remark == "") {
				t.Errorf("of %s it is said %q, want %q", name, said, test.remark)
			}
		}
	}
}
