package argocd_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/projections/enginetest"
)

func TestUpsert(t *testing.T) {
	world := enginetest.New(t, catalog.New())
	upsert := func(force bool, body string) enginetest.Result {
		return world.Do(events.Command{
			Action: argocd.Upsert, Target: events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace},
			Options: events.Options{Force: force}, MediaType: document.YAML, Payload: []byte(body),
		})
	}

	created := world.Must(upsert(false, `
metadata: {name: shop, labels: {team: a}}
spec: {destination: {name: here}, source: {repoURL: r, helm: {}}, syncPolicy: {}}
operation: {sync: {}}
status: {health: {status: Healthy}}`))

	want := document.Tree{"project": "default", "destination": document.Tree{"name": "here"}, "source": document.Tree{"repoURL": "r"}}
	if diff := cmp.Diff(want, created.Object["spec"]); diff != "" || created.Object["operation"] != nil {
		t.Errorf("not normalised: %v\n%s", created, diff)
	}

	repeated := world.Must(upsert(false, `
metadata: {name: shop, labels: {team: a}}
spec: {project: default, source: {repoURL: r}, destination: {name: here}}`))
	if diff := cmp.Diff(created, repeated); diff != "" {
		t.Errorf("a repeat changed the application: %s", diff)
	}

	different := `{metadata: {name: shop, labels: {tier: web}}, spec: {destination: {name: there}}}`
	if err := upsert(false, different).Err; !apierrors.IsBadRequest(err) {
		t.Errorf("a different application without upsert gave %v", err)
	}

	updated := world.Must(upsert(true, different))
	if diff := cmp.Diff(map[string]string{"team": "a", "tier": "web"}, updated.GetLabels()) +
		cmp.Diff(document.Tree{"project": "default", "destination": document.Tree{"name": "there"}}, updated.Object["spec"]) +
		cmp.Diff(created.Object["status"], updated.Object["status"]) +
		cmp.Diff(argocd.Upserted, world.Log[len(world.Log)-1].Type); diff != "" {
		t.Error(diff)
	}

	if err := upsert(true, `{metadata: {name: shop}}`).Err; !apierrors.IsInvalid(err) {
		t.Errorf("an application without a spec gave %v", err)
	}
}
