package conformance

import "testing"

func TestHelmReleaseLifecycle(t *testing.T) {
	t.Parallel()
	for _, side := range []string{"--server-side=true", "--server-side=false"} {
		t.Run(side, func(t *testing.T) {
			t.Parallel()
			helm := newTerminal(t, "helm")
			helm.namespace += "-new" // for Helm to create
			kubectl := helm.using("kubectl")
			deployed := func(want, services string) {
				t.Helper()
				kubectl.shows(want, "configmap/shop", "{.data.revision}")
				kubectl.shows(want, "application/shop", revision)
				kubectl.prints(services, "get services --output=name")
			}
			const waiting = " --wait --timeout=60s "

			contains(t, helm.run("install shop testdata/chart --create-namespace"+waiting+side), "STATUS: deployed")
			deployed("release-1", "service/shop")

			contains(t, helm.run("upgrade shop testdata/chart --set=revision=release-2,service=false"+waiting+side), "REVISION: 2")
			deployed("release-2", "")

			helm.run("rollback shop 1" + waiting + side)
			deployed("release-1", "service/shop")

			type release struct {
				Revision int    `json:"revision"`
				Status   string `json:"status"`
			}
			same(t, "history", decode[[]release](t, []byte(helm.run("history shop --output=json"))),
				[]release{{1, "superseded"}, {2, "superseded"}, {3, "deployed"}})
			helm.prints("shop", "list --short")

			helm.run("uninstall shop" + waiting)
			kubectl.prints("", "get configmaps,secrets,services,applications --output=name")
		})
	}
}
