package conformance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"
)

// withService returns an editor's oc, in a namespace that has the service web.
func withService(t *testing.T) terminal {
	t.Helper()
	beyondPeer(t)
	oc := newTerminal(t, "oc").asMember("edit")
	oc.run("create service clusterip web --tcp=80:8080")
	return oc
}

func writeKeyPair(t *testing.T) (certificateFile, keyFile string) {
	t.Helper()
	certificate, key, err := cert.GenerateSelfSignedCertKey("*.example.com", nil, nil)
	must(t, err)
	certificateFile, keyFile = filepath.Join(t.TempDir(), "tls.crt"), filepath.Join(t.TempDir(), "tls.key")
	must(t, os.WriteFile(certificateFile, certificate, 0o600))
	must(t, os.WriteFile(keyFile, key, 0o600))
	return certificateFile, keyFile
}

func TestOcExposesAService(t *testing.T) {
	t.Parallel()
	oc := withService(t)
	host := "web-" + oc.namespace + ".router.default.svc.cluster.local"
	oc.prints("route.route.openshift.io/web exposed", "expose svc web")
	same(t, "the table", words(oc.run("get routes")),
		"NAME HOST/PORT PATH SERVICES PORT TERMINATION WILDCARD web "+host+" web 80-8080 None")
	contains(t, oc.run("get all --output=name"), "route.route.openshift.io/web")
	contains(t, words(oc.run("describe route web")), "Requested Host: "+host, "Service: web", "Weight: 100 (100%)")

	oc.run("set route-backends web web=3 canary=1")
	contains(t, oc.run("get route web"), "web(75%),canary(25%)")
	oc.prints("route.route.openshift.io/web", "get routes --output=name --field-selector=spec.host="+host)
}

func TestOcCreatesSecuredRoutes(t *testing.T) {
	t.Parallel()
	oc := withService(t)
	certificate, key := writeKeyPair(t)
	pair := " --service=web --hostname=shop.example.com --cert=" + certificate + " --key="

	oc.run("create route edge" + pair + key + " edge --insecure-policy=Redirect --path=/shop")
	oc.run("create route passthrough through --service=web --port=8443")
	oc.run("create route reencrypt again" + pair + key + " --dest-ca-cert=" + certificate)
	contains(t, words(oc.run("get routes")),
		"again shop.example.com web 80-8080 reencrypt None", "/shop web 80-8080 edge/Redirect None", "web 8443 passthrough None")
	contains(t, words(oc.run("describe route edge")), "TLS Termination: edge", "Insecure Policy: Redirect")

	oc.run("create route edge early --service=later --port=8080")
	oc.shows("Service later 100", "route/early", "{.spec.to.kind} {.spec.to.name} {.spec.to.weight}")

	written, err := os.ReadFile(key)
	must(t, err)
	oc.shows(strings.TrimSpace(string(written)), "route/edge", "{.spec.tls.key}")

	_, otherKey := writeKeyPair(t)
	refusal := oc.fails("create route edge wrong" + pair + otherKey)
	contains(t, refusal, "spec.tls.key", "private key of the first certificate")
	same(t, "the refusal quotes the key", strings.Contains(refusal, "MII"), false)
}
