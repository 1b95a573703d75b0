package carrier

import (
	"testing"

	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/manifest"
)

func TestAClaimThatARecoveryMayHaveForgottenKeepsItsData(t *testing.T) {
	const body = `{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`

	shop := newProject(t, "")
	to, _ := attachment.Of(shop, "shop")
	before := &turn{
		Carrier: &Carrier{tracker: manifest.Tracker{ControlNamespace: "argocd"}}, cargo: cargo{view: shop, to: to}, instance: "shop",
	}

	live := shop.add(attachment.Claims, body).object
	if err := before.tracker.Track(live, before.instance, "live"); err != nil {
		t.Fatal(err)
	}

	namesake := newProject(t, "").add(attachment.Claims, body)
	if !before.mayPrune(live) || !before.isSuperseded(namesake, live) {
		t.Error("with no recovery, a claim that decklog has deleted or replaced stays")
	}

	after := *before
	after.recovered = 1_000_000

	if after.mayPrune(live) || after.isSuperseded(namesake, live) {
		t.Error("after a recovery, a claim that decklog does not know is deleted")
	}

	adopted := after.claim(namesake.record).object
	if after.mayBeForgotten(adopted) {
		t.Error("a claim that has been carried since the recovery could never be deleted")
	}
}
