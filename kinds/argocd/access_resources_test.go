package argocd_test

import (
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

func TestARoleNeedsAPolicyForWhatItDoesInTheCluster(t *testing.T) {
	t.Parallel()

	w := newRoleWorld(t, shopRole("dev", "devs", "get, shop/*, allow", "update, shop/*, allow", "delete, shop/*, allow",
		"action/apps/*, shop/*, allow", "action/apps/*/scale, shop/*, deny", "delete/*/Pod/*, shop/web, allow"))
	editor := w.Login("eve")
	w.Grant(argocd.Namespace, "edit", "eve")

	web := events.Key{Resource: argocd.Applications, Namespace: argocd.Namespace, Name: "web"}
	deployment := message.ResourceRef{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}

	for access, want := range map[argocd.LiveAccess]bool{
		argocd.ActOnLive("restart", deployment):                                                         true,
		argocd.ActOnLive("scale", deployment):                                                           false,
		argocd.ChangeLive("update", deployment):                                                         false,
		argocd.ChangeLive("delete", deployment):                                                         false,
		argocd.ChangeLive("delete", message.ResourceRef{Kind: "Pod", Namespace: "shop", Name: "web-1"}): true,
		argocd.ReadLogs: false,
	} {
		if err := access.Authorize(w.reader(w.dana), web, "shop"); (err == nil) != want {
			t.Errorf("%v: the role's holder got %v", access, err)
		}

		if err := access.Authorize(w.reader(editor), web, "shop"); err != nil {
			t.Errorf("%v: the namespace's editor got %v", access, err)
		}
	}
}
