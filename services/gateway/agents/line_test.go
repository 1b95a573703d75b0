package agents_test

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/servicetest"
)

func TestAnAgentIsSentWhatItServesAndNothingElse(t *testing.T) {
	t.Parallel()

	s := newSite(t)
	s.create(t, "/api/v1/namespaces", `{"metadata":{"name":"other","labels":{"`+argocd.ControlLabel+`":"true"}}}`)

	for _, namespace := range []string{"argocd", "other", "default"} {
		within := "/api/v1/namespaces/" + namespace
		s.application(t, namespace, "shop")
		s.create(t, within+"/secrets", `{"metadata":{"name":"private"}}`)
		s.create(t, within+"/secrets", `{"metadata":{"name":"repo","labels":{"`+argocd.SecretTypeLabel+`":"repository"}}}`)
		s.create(t, within+"/configmaps", `{"metadata":{"name":"argocd-cm"}}`)
		s.create(t, within+"/configmaps", `{"metadata":{"name":"notes"}}`)
	}

	usual := next(t, s.agent(t, s.URL, "argocd", s.account(t, "argocd", "agent", rbac.AgentRole)).tenures)
	other := next(t, s.agent(t, s.URL, "other", s.account(t, "other", "agent", rbac.AgentRole)).tenures)

	if got := strings.Join(usual.holds(), " "); got != "/argocd argocd/argocd-cm argocd/default argocd/repo argocd/shop" {
		t.Errorf("the agent of argocd has %s", got)
	}

	if got := strings.Join(other.holds(), " "); got != "/other other/argocd-cm other/repo other/shop" {
		t.Errorf("the agent of other has %s", got)
	}

	byLabel := kinds.Query{Scope: events.Scope{Resource: "secrets"}, Term: kinds.LabelTerm(argocd.SecretTypeLabel, "repository")}
	if found := slices.Collect(usual.View().Scan(byLabel)); len(found) != 1 {
		t.Errorf("the index finds %d repositories", len(found))
	}

	outsider := keyOf("default", "shop")

	for _, open := range []string{`["*"]`, `null`} {
		s.Expect(t, http.StatusOK, "PATCH "+inArgo("argocd", "appprojects/default"), `{"spec":{"sourceNamespaces":`+open+`}}`)

		if usual.awaitChange(t, outsider); (usual.View().Get(outsider) != nil) != (open != "null") ||
			usual.View().Get(keyOf("other", "shop")) != nil {
			t.Errorf("with a project open to %s, the agent has %s", open, usual.holds())
		}
	}

	conditionOf := func(namespace string) string {
		return s.Expect(t, http.StatusOK, "GET /api/v1/applications/shop?appNamespace="+namespace, "").Get("status.conditions.0.type")
	}

	if conditionOf("argocd") != "" || conditionOf("other") != "" || conditionOf("default") != argocd.NoAgentCondition {
		t.Error("the warning that no agent serves an application is on the wrong ones")
	}
}

func TestALineTakesTheRightToServeAndEndsWithIt(t *testing.T) {
	t.Parallel()

	s := newSite(t)

	if err := next(t, s.agent(t, s.URL, "argocd", s.account(t, "argocd", "boss", "admin")).observed); !apierrors.IsForbidden(err) {
		t.Errorf("the namespace's administrator got %v", err)
	}

	if err := next(t, s.agent(t, s.URL, "default", s.Token).observed); !apierrors.IsBadRequest(err) {
		t.Errorf("the agent of an ordinary namespace got %v", err)
	}

	acting := next(t, s.agent(t, s.URL, "argocd", s.account(t, "argocd", "agent", rbac.AgentRole)).tenures)

	s.Expect(t, http.StatusOK, "DELETE /apis/rbac.authorization.k8s.io/v1/namespaces/argocd/rolebindings/agent", "")
	s.application(t, "argocd", "later")

	if next(t, acting.ended); acting.View().Get(keyOf("argocd", "later")) != nil {
		t.Error("the agent was sent a change that followed the loss of its right")
	}
}

func TestOfTwoAgentsOneActsAndTheOtherTakesOver(t *testing.T) {
	t.Parallel()

	s := newSite(t)
	uid, second := s.application(t, "argocd", "shop"), s.cluster.Gateway()
	report := &argocd.Report{UID: uid, Hold: []string{argocd.ResourcesFinalizer}}

	first := s.agent(t, s.URL, "argocd", s.Token)
	former := next(t, first.tenures)
	standby := s.agent(t, second.URL, "argocd", s.Token)

	if check(t, next(t, standby.observed)); len(standby.tenures) > 0 {
		t.Fatal("both agents act")
	}

	// The first is cut off, as if it had crashed.
	s.Stop()

	successor := next(t, standby.tenures)

	select {
	case <-former.ended:
	default:
		t.Error("the standby began before the first had stopped")
	}

	second.Expect(t, http.StatusPreconditionFailed, "POST "+link.Prefix+"argocd/applications/argocd/shop/reports",
		`{"uid":"`+uid+`"}`, link.HolderHeader+": someoneWhoHasLostIt")
	check(t, successor.Report(t.Context(), keyOf("argocd", "shop"), report))

	if !argocd.AwaitsAgent(successor.View().Get(keyOf("argocd", "shop"))) {
		t.Error("a report returned before the view showed it")
	}

	standby.stop()

	var leases int

	if check(t, second.Log.Pool().QueryRow(t.Context(), `select count(*) from agent_leases`).Scan(&leases)); leases != 0 {
		t.Error("a clean stop has left the lease to run out")
	}
}

func TestATenureOutlastsItsLine(t *testing.T) {
	t.Parallel()

	s := newSite(t)
	s.application(t, "argocd", "gone")

	var outage sync.Mutex

	lines := make(chan net.Conn, 16)
	s.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		outage.Lock()
		defer outage.Unlock()

		line, err := new(net.Dialer).DialContext(ctx, network, address)
		lines <- line

		return line, err
	}
	acting := s.acting(t)

	outage.Lock()
	check(t, next(t, lines).Close())
	s.Expect(t, http.StatusOK, "DELETE "+inArgo("argocd", "applications/gone"), "")
	outage.Unlock()

	if changed := next(t, acting.Changes()); changed != keyOf("argocd", "gone") || acting.View().Get(changed) != nil {
		t.Errorf("after a new line the agent heard of %v, and has %s", changed, acting.holds())
	}
}

func TestAnAgentWorksThroughAReverseProxy(t *testing.T) {
	t.Parallel()

	s := newSite(t)
	s.application(t, "argocd", "shop")

	gateway, err := url.Parse(s.URL)
	check(t, err)

	proxy := httputil.NewSingleHostReverseProxy(gateway)
	proxy.Transport = s.OverHTTP1(t).Transport
	front := httptest.NewServer(proxy)
	t.Cleanup(front.Close)

	_, err = next(t, s.agent(t, front.URL, "argocd", s.Token).tenures).sync(t, "shop", "{}")
	check(t, err)
}

func TestAnyGatewayCanAskTheAgent(t *testing.T) {
	t.Parallel()

	s := newSite(t)
	board := s.switchboard()

	if _, err := board.Ask(t.Context(), "argocd", link.Question{}); !errors.Is(err, agents.ErrNoAgent) {
		t.Errorf("with no agent: %v", err)
	}

	running := s.agent(t, s.URL, "argocd", s.Token)
	acting := next(t, running.tenures)
	servicetest.Poll(t, "the other gateway to know of the agent", func() bool { return board.Serves("argocd") })

	type result struct {
		reply jsontext.Value
		err   error
	}

	ask := func(ctx context.Context) <-chan result {
		done := make(chan result, 1)

		go func() {
			reply, err := board.Ask(ctx, "argocd", link.Question{Topic: "tree", Request: []byte(`"why"`)})
			done <- result{reply, err}
		}()

		return done
	}

	large, asked := []byte(`"`+strings.Repeat("ahoy", 5<<20)+`"`), ask(t.Context())
	question := next(t, acting.Questions())
	question.Answer(large, nil)

	if got := next(t, asked); got.err != nil || !bytes.Equal(got.reply, large) || string(question.Request) != `"why"` {
		t.Errorf("got %d bytes of %d, and %v", len(got.reply), len(large), got.err)
	}

	asked = ask(t.Context())
	next(t, acting.Questions()).Answer(nil, apierrors.NewBadRequest("no such path"))

	if err := next(t, asked).err; !apierrors.IsBadRequest(err) || err.Error() != "no such path" {
		t.Errorf("a refusal came back as %v", err)
	}

	asked = ask(t.Context())
	next(t, acting.Questions()).Answer([]byte(`{"open":`), nil)

	if err := next(t, asked).err; !apierrors.IsServiceUnavailable(err) {
		t.Errorf("an answer that is no JSON came back with %v", err)
	}

	impatient, giveUp := context.WithCancel(t.Context())
	ask(impatient)
	question = next(t, acting.Questions())

	giveUp()
	next(t, question.Context().Done())

	asked = ask(t.Context())
	next(t, acting.Questions())
	running.stop()

	if err := next(t, asked).err; !apierrors.IsServiceUnavailable(err) {
		t.Errorf("when the agent stopped, its asker got %v", err)
	}
}
