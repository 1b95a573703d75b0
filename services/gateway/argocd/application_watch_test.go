package argocd_test

import (
	"bufio"
	"encoding/binary"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/servicetest"
)

// watcher is an open watch.
type watcher struct {
	t     *testing.T
	lines *bufio.Reader
}

func (c client) watch(query string, headers ...string) watcher {
	c.t.Helper()

	response, err := c.Transport.RoundTrip(c.Request(c.t, "GET /api/v1/stream/applications?"+query, "", headers...))
	servicetest.Check(c.t, err)
	c.t.Cleanup(func() { _ = response.Body.Close() })

	return watcher{c.t, bufio.NewReader(response.Body)}
}

func (w watcher) line() string {
	w.t.Helper()

	line, err := w.lines.ReadString('\n')
	if err != nil {
		w.t.Fatalf("the watch ended with %q: %v", line, err)
	}

	return line
}

// expect reads one line for each such as "ADDED name", or "403" for the error that ends the watch.
func (w watcher) expect(want ...string) {
	w.t.Helper()

	for _, expected := range want {
		got := reply{Body: w.line()}
		if strings.TrimSpace(got.Get("error.http_code")+got.Get("result.type")+" "+got.Get("result.application.metadata.name")) != expected {
			w.t.Fatalf("got %.600s, want %s", got.Body, expected)
		}
	}
}

func (w watcher) expectEnd() {
	w.t.Helper()

	if rest, err := io.ReadAll(w.lines); err != nil || len(rest) > 0 {
		w.t.Errorf("got %.600q and %v, want a clean end", rest, err)
	}
}

func TestWatchOfApplications(t *testing.T) {
	s := serve(t)
	first := s.ok(createApp, application(`"name":"web","labels":{"team":"a"}`, "", "one")).Version()
	s.ok(createApp, application(`"name":"db"`, "", "one"))

	all, resumed := s.watch(""), s.watch("resourceVersion="+first)
	named, selected := s.watch("name=web&resourceVersion="+first), s.watch("selector=team=a")
	chosen := s.watch("name=web&fields=result.type,result.application.metadata.finalizers")

	s.patch(kubeApplications+"/web", `{"status":{"resources":[{"kind":"Service"}]}}`)
	s.patch(kubeApplications+"/web", `{"metadata":{"labels":null}}`)
	s.ok("DELETE "+web+"?propagationPolicy=background", "")
	s.ok("DELETE "+web+"?cascade=false", "")

	changes := []string{"MODIFIED web", "MODIFIED web", "MODIFIED web", "MODIFIED web", "DELETED web"}
	all.expect(append([]string{"ADDED db", "ADDED web"}, changes...)...)
	resumed.expect(append([]string{"ADDED db"}, changes...)...)
	named.expect(append([]string{"ADDED web"}, changes...)...)
	selected.expect("ADDED web", "MODIFIED web", "DELETED web")

	const held = `"finalizers":["resources-finalizer.argocd.argoproj.io/background"]`

	for _, want := range [][2]string{{"ADDED", ""}, {"MODIFIED", ""}, {"MODIFIED", held}, {"DELETED", held}} {
		if got := chosen.line(); got != `{"result":{"type":"`+want[0]+`","application":{"metadata":{`+want[1]+"}}}}\n" {
			t.Errorf("got %s, want %s", got, want)
		}
	}

	events := s.watch("fields=-result.application", "Accept: text/event-stream")
	if got := events.line() + events.line() + events.line(); got != `data: {"result":{"type":"ADDED"}} `+"\n\n\n" {
		t.Errorf("got the server-sent event %q", got)
	}

	s.watch("resourceVersion=x").expect("400")
	s.watch("resourceVersion=999999").expect("410")

	s.Stop()
	all.expectEnd()
}

func TestAWatchShowsOnlyWhatItsCallerMaySee(t *testing.T) {
	s := serve(t)
	s.openProject("shop", `,"roles":[{"name":"reader","groups":["shoppers"],
		"policies":["p, proj:shop:reader, applications, get, shop/*, allow"]}]`)

	before := s.ok(createApp, application(`"name":"hidden"`, "", "one")).Version()
	s.ok(createApp, application(`"name":"web"`, "shop", "one"))

	bound, holder, leaver := s.newUser("bound"), s.newUser("holder"), s.newUser("leaver")
	binding := s.grant("argocd", "view", "bound")
	s.grant("argocd", "view", "leaver")
	s.create("/apis/user.openshift.io/v1/groups", `{"metadata":{"name":"shoppers"},"users":["holder"]}`)

	// Neither had access when web was created.
	bound.watch("appNamespace=argocd&resourceVersion=" + before).expect("410")
	bound.watch("resourceVersion=" + before).expect("410")
	holder.watch("resourceVersion=" + before).expect("410")

	now := "resourceVersion=" + holder.ok("GET "+applications, "").Version()
	s.ok(createApp, application(`"name":"secret","namespace":"default"`, "shop", "one"))
	s.patch(kubeApplications+"/hidden", `{"metadata":{"labels":{"a":"b"}}}`)
	s.ok(createApp, application(`"name":"cart"`, "shop", "one"))

	everywhere, inNamespace := bound.watch(now), bound.watch(now+"&appNamespace=argocd")
	byRole, byToken := holder.watch(now+"&appNamespace=argocd"), leaver.watch(now)

	for _, watch := range []watcher{everywhere, inNamespace, byToken} {
		watch.expect("MODIFIED hidden", "ADDED cart")
	}

	byRole.expect("ADDED cart")
	s.patch(kubeApplications+"/cart", `{"spec":{"project":"default"}}`)
	byRole.expect("DELETED cart")

	for _, watch := range []watcher{everywhere, inNamespace, byToken} {
		watch.expect("MODIFIED cart")
	}

	s.ok("DELETE "+binding, "")
	s.ok("DELETE "+tokensPath+"/"+oauth.ObjectName(leaver.Token), "")
	s.patch(kubeProjects+"/shop", `{"spec":{"roles":null}}`)

	for watch, code := range map[watcher]string{everywhere: "403", inNamespace: "403", byRole: "403", byToken: "401"} {
		watch.expect(code)
		watch.expectEnd()
	}
}

// cliWatch opens a watch of one application as the argocd CLI does, and returns the type of its first event, if it has one.
func (c client) cliWatch(name, version string) (response *http.Response, first string) {
	c.t.Helper()

	query, err := wire.Of[message.ApplicationQuery]().AppendRequest(nil, "", []byte(`{"name":"`+name+`","resourceVersion":"`+version+`"}`))
	servicetest.Check(c.t, err)

	frame := append(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(query))), query...)

	response, err = c.Transport.RoundTrip(c.Request(c.t, "POST /application.ApplicationService/Watch", string(frame),
		"Content-Type: application/grpc-web+proto", "User-Agent: argocd-client/v3.6.0"))
	servicetest.Check(c.t, err)

	defer response.Body.Close()

	header := make([]byte, 5)
	if _, err := io.ReadFull(response.Body, header); err != nil {
		return response, ""
	}

	encoded := make([]byte, binary.BigEndian.Uint32(header[1:]))
	_, err = io.ReadFull(response.Body, encoded)
	servicetest.Check(c.t, err)

	event, err := wire.Of[message.ApplicationWatchEvent]().JSON(encoded)
	servicetest.Check(c.t, err)

	return response, reply{Body: string(event)}.Get("type")
}

func TestTheCLIWaitsOnlyForWhatCanHappenWithoutAnAgent(t *testing.T) {
	s := serve(t)
	s.ok(createApp, application(`"name":"web"`, "", "one"))
	s.ok(createApp, application(`"name":"held","finalizers":["example.com/audit"]`, "", "one"))
	s.ok(createApp, application(`"name":"deployed"`, "", "one"))
	s.patch(kubeApplications+"/deployed", `{"status":{"resources":[{"kind":"Service","name":"web"}]}}`)
	s.ok("DELETE "+applications+"/held", "")
	s.ok("DELETE "+applications+"/deployed", "")

	for nameAndVersion, want := range map[[2]string]string{
		{"web", "1"}: "BOOKMARK", {"deployed", ""}: "BOOKMARK", {"gone", ""}: "BOOKMARK",
		{"web", ""}: "ADDED", {"held", ""}: "ADDED", {"held", "1"}: "ADDED",
	} {
		if _, got := s.cliWatch(nameAndVersion[0], nameAndVersion[1]); got != want { //nolint:bodyclose // it is closed
			t.Errorf("%v began with %q, want %s", nameAndVersion, got, want)
		}
	}

	const cancelled = "1"

	if response, first := s.cliWatch("web", "no-agent"); response.Header.Get("Grpc-Status") != cancelled || first != "" { //nolint:bodyclose // it is closed
		t.Errorf("resuming from the bookmark gave %v and %q", response.Header, first)
	}
}
