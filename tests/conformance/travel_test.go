package conformance

import "testing"

func TestClientsReadThePastUnderAt(t *testing.T) {
	t.Parallel()
	beyondPeer(t)
	helm := newTerminal(t, "helm")
	kubectl, member := helm.using("kubectl"), helm.using("kubectl").asMember("admin")

	helm.run("install shop testdata/chart")
	then := subject.URL + "/at/" + kubectl.run("create configmap marker --output=jsonpath={.metadata.resourceVersion}")
	helm.run("upgrade shop testdata/chart --set=revision=release-2")
	helm.run("uninstall shop")

	for _, reader := range []terminal{kubectl, member} {
		reader.shows("release-1", "--server="+then+" application/shop", revision)
		contains(t, reader.run("get applications --server="+then), "shop")
		contains(t, reader.run("describe service shop --server="+then), "ClusterIP")
		contains(t, reader.run("explain application.spec --server="+then), "destination")
		contains(t, reader.fails("delete configmap shop --server="+then), "the past is read-only")
	}
	contains(t, kubectl.clusterWide().run("get applications --all-namespaces --server="+then), kubectl.namespace)
	helm.prints("shop", "list --short --kube-apiserver="+then)
	helm.prints("", "list --short")

	contains(t, member.fails("get configmaps --server="+subject.URL+"/at/2000-01-01"), "Forbidden")
	contains(t, kubectl.fails("get configmaps --server="+subject.URL+"/at/yesterday"), "is no moment")
}
