package agents_test

import (
	"net/http"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/servicetest"
)

func TestAnAgentHasOnlyTheProjectsThatAreAttachedToIt(t *testing.T) {
	t.Parallel()

	const attachments = "/apis/decklog/v1/attachments"

	s := newSite(t)
	s.create(t, "/api/v1/namespaces", `{"metadata":{"name":"other","labels":{"`+argocd.ControlLabel+`":"true"}}}`)

	for _, project := range []string{"shop", "bank", "idle"} {
		s.create(t, "/api/v1/namespaces", servicetest.Named(project))
		s.create(t, "/api/v1/namespaces/"+project+"/secrets", servicetest.Named("key"))
	}

	bank := s.create(t, attachments, `{"metadata":{"name":"bank"},"spec":{"controlNamespace":"other"}}`)
	held := next(t, s.agent(t, s.URL, argocd.Namespace, s.account(t, argocd.Namespace, "agent", rbac.AgentRole)).tenures)
	shop := s.create(t, attachments, servicetest.Named("shop"))
	key := events.Key{Resource: attachment.Secrets, Namespace: "shop", Name: "key"}

	held.awaitChange(t, key)

	if names := held.holds(); slices.Contains(names, "bank/key") || slices.Contains(names, "/bank") || slices.Contains(names, "idle/key") {
		t.Errorf("the agent holds %q", names)
	}

	check(t, held.ReportProject(t.Context(), "shop", &attachment.Report{UID: shop.Get("metadata.uid"), Hold: true}))

	for what, err := range map[string]error{
		"a report": held.ReportProject(t.Context(), "bank", &attachment.Report{UID: bank.Get("metadata.uid"), Hold: true}),
		"a log":    held.AppendTaskLog(t.Context(), &kinds.Record{Key: events.Key{Namespace: "bank", Name: "web"}}, "a", 0, nil),
	} {
		if !apierrors.IsNotFound(err) {
			t.Errorf("%s for another agent's project: %v", what, err)
		}
	}

	s.Expect(t, http.StatusOK, "DELETE "+attachments+"/shop", "")

	if held.awaitChange(t, key); held.View().Get(key) != nil {
		t.Error("the agent keeps the Secret of a project that is being detached")
	}
}
