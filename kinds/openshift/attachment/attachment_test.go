package attachment_test

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/projections/enginetest"
)

const controller = `{metadata: {name: web}, spec: {template: {metadata: {labels: {app: web}},
  spec: {containers: [{name: main, image: shop}]}}}}`

var (
	shop    = attachment.Key("shop")
	project = events.Key{Resource: "namespaces", Name: "shop"}
	web     = events.Key{Resource: attachment.Controllers, Namespace: "shop", Name: "web"}
)

// newWorld has the attached project shop, and the project bank.
func newWorld(t *testing.T) *enginetest.World {
	t.Helper()

	w := enginetest.New(t, catalog.New())
	for _, name := range []string{"shop", "bank"} {
		w.Must(w.Create("namespaces", "", "metadata: {name: "+name+"}"))
		w.Must(w.Create(attachment.Controllers, name, controller))
	}

	w.Must(w.Create(attachment.Attachments, "", "metadata: {name: shop}"))

	return w
}

func report(w *enginetest.World, sent attachment.Report) enginetest.Result {
	if sent.UID == "" {
		sent.UID = w.Get(shop).UID
	}

	payload, _ := document.Encode(sent)

	return w.Do(events.Command{Action: attachment.Reported, Target: shop, Payload: payload})
}

func TestChecks(t *testing.T) {
	t.Parallel()

	w := newWorld(t)

	for body, want := range map[string]string{
		"metadata: {name: nowhere}":                                        "422 metadata.name",
		"metadata: {name: argocd}":                                         "422 metadata.name",
		"{metadata: {name: bank}, spec: {namespace: shop}}":                "422 spec.namespace",
		"{metadata: {name: bank}, spec: {namespace: kube-system}}":         "422 spec.namespace",
		"{metadata: {name: bank}, spec: {controlNamespace: shop}}":         "422 spec.controlNamespace",
		"{metadata: {name: bank}, spec: {projectUID: earlier}}":            "422 spec.projectUID",
		"{metadata: {name: bank}, spec: {onDetach: Burn}}":                 "422 spec.onDetach",
		"{metadata: {name: bank}, spec: {allow: {annotations: ['a*/b']}}}": "422 spec.allow.annotations[0]",
	} {
		if got := w.Create(attachment.Attachments, "", body).Verdict(); got != want {
			t.Errorf("%s: got %s, want %s", body, got, want)
		}
	}

	if got := w.Patch(shop, `{"spec":{"cluster":"other"}}`).Verdict(); got != "422 spec.cluster" {
		t.Errorf("moving to another cluster: %s", got)
	}

	w.Must(w.Create(attachment.Attachments, "", "{metadata: {name: bank}, spec: {namespace: shop, cluster: other}}"))
}

func TestAnAttachmentEndsWithItsProject(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.Must(report(w, attachment.Report{Hold: true}))
	w.Must(w.Delete(project))
	w.Collect()
	w.Must(w.Create("namespaces", "", "metadata: {name: shop}"))
	w.Must(w.Create(attachment.Controllers, "shop", controller))

	if _, attached := attachment.Of(w, "shop"); attached || attachment.IsSent(w, "argocd", w.Get(web)) ||
		attachment.IsSent(w, "argocd", w.Get(project)) {
		t.Error("a later project of the name has inherited the attachment")
	}

	if w.Settle(); !w.Get(shop).Deleting {
		t.Error("the attachment is not waiting for its agent")
	}

	if w.Must(report(w, attachment.Report{Release: true})); w.Get(shop) != nil {
		t.Error("the attachment outlasts its release")
	}
}

func TestAnAgentIsSentItsProjectsAlone(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	w.Must(w.Create(attachment.Secrets, "shop", "metadata: {name: key}"))
	w.Must(w.Create(attachment.Secrets, "shop", `{metadata: {name: token, annotations: {kubernetes.io/service-account.name: a}},
  type: kubernetes.io/service-account-token}`))

	for control, want := range map[string][]string{"argocd": {"/shop", "/shop", "shop/web", "shop/key"}, "other": nil} {
		var sent []string

		for record := range w.Scan(kinds.Query{}) {
			if record.Key.Resource != attachment.Accounts && attachment.IsSent(w, control, record) {
				sent = append(sent, record.Key.Namespace+"/"+record.Key.Name)
			}
		}

		if !slices.Equal(sent, want) {
			t.Errorf("the agent of %s is sent %q, want %q", control, sent, want)
		}
	}
}

func TestAReportWritesStatusOnce(t *testing.T) {
	t.Parallel()

	w := newWorld(t)
	asked, seen := w.Get(web).Position, attachment.About(w.Get(web))
	seen.Pods = &attachment.Pods{Status: corev1.ReplicationControllerStatus{ObservedGeneration: 1, Replicas: 1}}
	seen.Hindrance = &attachment.Problem{Reason: "Missing", Message: "no Secret"}
	sent := attachment.Report{Summary: &attachment.Summary{Ready: true, Reason: "Carried"}, Observations: []attachment.Observation{seen}}

	w.Must(report(w, sent))

	if got := w.Get(web).Get("[metadata.generation,status.replicas,status.conditions.0.type]").Raw; got != `[1,1,"PodsCanRun"]` {
		t.Errorf("the controller has %s", got)
	}

	if last := w.Log[len(w.Log)-1]; last.Cause != asked || last.Type != events.Observed {
		t.Errorf("the last event is %s because of %d, want Observed because of %d", last.Type, last.Cause, asked)
	}

	written := len(w.Log)
	seen.UID, seen.Pods = w.Get(events.Key{Resource: web.Resource, Namespace: "bank", Name: "web"}).UID, &attachment.Pods{}

	w.Must(report(w, sent))
	w.Must(report(w, attachment.Report{Observations: []attachment.Observation{seen}}))

	if sent.IsNews(w.Get(shop)) || sent.Observations[0].IsNews(w.Get(web)) || len(w.Log) != written {
		t.Errorf("a repeat, or a report on another project's object, wrote %v", w.Log[written:])
	}

	if got := report(w, attachment.Report{UID: "earlier"}).Verdict(); got != "409" {
		t.Errorf("a report on an earlier attachment: %s", got)
	}
}
