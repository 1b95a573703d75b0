package conformance

import (
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/decklog/decklog/tests/servers"
)

const (
	shopConfig = `apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web, labels: {app: shop}}
spec:
  replicas: 2
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers: [{name: web, image: "registry.example/shop:1", ports: [{containerPort: 8080}]}]
`
	shopTriggers = `  triggers:
  - type: ConfigChange
  - type: ImageChange
    imageChangeParams: {automatic: true, containerNames: [web], from: {kind: ImageStreamTag, name: "shop:latest"}}
`
)

// rollouts is an editor's oc, in a project that has the config "web".
type rollouts struct{ terminal }

func newRollouts(t *testing.T, manifest string) rollouts {
	t.Helper()
	beyondPeer(t)
	oc := newTerminal(t, "oc").asMember("edit")
	oc.feeding(manifest).run("apply -f -")
	return rollouts{oc}
}

func (oc rollouts) awaits(target, jsonPath, want string) {
	oc.t.Helper()
	oc.run("wait --timeout=60s "+target, "--for=jsonpath="+jsonPath+"="+want)
}

func (oc rollouts) reaches(version int) {
	oc.t.Helper()
	oc.awaits("dc/web", "{.status.latestVersion}", strconv.Itoa(version))
	contains(oc.t, oc.run("rollout status dc/web"), fmt.Sprintf(`replication controller "web-%d" successfully rolled out`, version))
}

// has takes every ReplicationController as NAME=REPLICAS.
func (oc rollouts) has(want string) {
	oc.t.Helper()
	oc.shows(want, "rc", `{range .items[*]}{.metadata.name}={.spec.replicas} {end}`)
}

func (oc rollouts) runs(pullSpec string) {
	oc.t.Helper()
	oc.shows(pullSpec, "dc/web", "{.spec.template.spec.containers[0].image}")
}

func (oc rollouts) pushes(pullSpec string) {
	oc.t.Helper()
	oc.feeding(fmt.Sprintf(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": {"name": "shop"},
		"spec": {"tags": [{"name": "latest", "from": {"kind": "DockerImage", "name": %q}}]}}`, pullSpec)).run("apply -f -")
}

func collapsed(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestOcRollsOutAndBack(t *testing.T) {
	t.Parallel()
	oc := newRollouts(t, shopConfig)
	oc.reaches(1)
	oc.run("set env dc/web COLOUR=red")
	oc.reaches(2)
	contains(t, oc.run("rollout latest dc/web"), "rolled out")
	oc.reaches(3)
	oc.has("web-1=0 web-2=0 web-3=2")
	contains(t, oc.run("rollout history dc/web --revision=2"), "COLOUR")

	const colour = "{.spec.template.spec.containers[0].env[*].value}"
	contains(t, oc.run("rollback web --to-version=1 --dry-run"), "(dry run)")
	contains(t, oc.run("rollback web --to-version=1"), "deployment #4 rolled back to web-1")
	oc.reaches(4)
	oc.shows("", "rc/web-4", colour)
	contains(t, oc.run("rollout undo dc/web"), "rolled back")
	oc.reaches(5)
	oc.shows("red", "rc/web-5", colour)
	contains(t, oc.fails("rollout undo dc/web --to-revision=9"), "no such version")
	contains(t, collapsed(oc.run("rollout history dc/web")), "1 Complete config change 2 Complete config change "+
		"3 Complete manual change 4 Complete rollback to version 1 5 Complete rollback to version 3")

	oc.run("rollout pause dc/web")
	oc.run("set env dc/web COLOUR=blue")
	contains(t, oc.fails("rollout status dc/web"), "is paused")
	contains(t, oc.fails("rollout latest dc/web"), "paused")
	oc.run("rollout resume dc/web")
	oc.reaches(6)

	oc.run("delete dc web")
	oc.run("wait --for=delete --timeout=60s rc/web-1 rc/web-2 rc/web-3 rc/web-4 rc/web-5 rc/web-6")
}

func TestOcCancelsAndRetries(t *testing.T) {
	t.Parallel()
	oc := newRollouts(t, shopConfig)
	oc.reaches(1)
	oc.run("rollout latest dc/web")
	oc.reaches(2)
	contains(t, oc.fails("rollout retry dc/web"), "only failed deployments can be retried")

	// A rollout that is only a record ends at once, so this stands in for a deployer that is at work on it.
	oc.run("annotate --overwrite rc/web-2 openshift.io/deployment.phase=Running")
	contains(t, oc.fails("rollout latest dc/web"), "already in progress")
	oc.run("rollout cancel dc/web")
	oc.awaits("dc/web", `{.status.conditions[?(@.type=="Progressing")].reason}`, "RolloutCancelled")
	contains(t, oc.fails("rollout status dc/web"), "was cancelled")
	oc.has("web-1=2 web-2=0")

	contains(t, oc.run("rollout retry dc/web"), "retried rollout #2")
	oc.awaits("rc/web-2", "{.spec.replicas}", "2")
	oc.reaches(2)
	oc.has("web-1=0 web-2=2")
}

func TestOcScalesShowsAndExposesAConfig(t *testing.T) {
	t.Parallel()
	oc := newRollouts(t, shopConfig)
	oc.reaches(1)
	oc.run("scale dc/web --replicas=3")
	oc.reaches(1)
	contains(t, oc.fails("scale dc/web --current-replicas=2 --replicas=4"), "Expected replicas to be 2, was 3")
	oc.run("scale dc/web --current-replicas=3 --replicas=4")
	oc.reaches(1)
	oc.has("web-1=4")

	same(t, "the table", collapsed(oc.run("get dc")), "NAME REVISION DESIRED CURRENT TRIGGERED BY web 1 4 0 config")
	contains(t, oc.run("get all --output=name"), "deploymentconfig.apps.openshift.io/web", "replicationcontroller/web-1")
	contains(t, collapsed(oc.run("describe dc web")), "Latest Version: 1", "Triggers: Config", "Strategy: Rolling",
		"Deployment #1 (latest): Name: web-1", "Status: Complete", "Replicas: 0 current / 4 desired", "0 Running")
	contains(t, oc.run("explain dc.spec.triggers"), "imageChangeParams")

	oc.run("expose dc web")
	oc.shows("shop 8080", "service/web", "{.spec.selector.app} {.spec.ports[0].port}")
}

func TestOcFollowsAnImageStream(t *testing.T) {
	t.Parallel()
	manifest := strings.Replace(shopConfig, "registry.example/shop:1", " ", 1) + shopTriggers
	oc := newRollouts(t, manifest)
	contains(t, oc.fails("rollout latest dc/web"), "unresolved images")
	oc.pushes("registry.example/shop:1")
	oc.reaches(1)
	oc.pushes("registry.example/shop:2")
	oc.reaches(2)

	before := oc.run("get dc/web --output=jsonpath={.metadata.generation}")
	oc.using("kubectl").feeding(manifest).run("apply -f -")
	oc.using("kubectl").feeding(manifest).run("apply --server-side --force-conflicts -f -")
	oc.shows(before, "dc/web", "{.metadata.generation}")
	_, err := subject.Expect(bounded(t), http.StatusNoContent, post(
		"/apis/apps.openshift.io/v1/namespaces/"+oc.namespace+"/deploymentconfigs/web/instantiate", "", []byte(`{"latest":true}`)))
	must(t, err)

	contains(t, oc.run("rollback web"), "rolled back to web-1", "shop:latest")
	oc.reaches(3)
	oc.runs("registry.example/shop:1")
	contains(t, collapsed(oc.run("set triggers dc/web")), "image shop:latest (web) false")
	oc.run("set triggers dc/web --auto")
	oc.reaches(4)
	oc.runs("registry.example/shop:2")

	oc.run("set triggers dc/web --remove-all")
	oc.pushes("registry.example/shop:3")
	oc.reaches(4)
	oc.run("set triggers dc/web --from-image=shop:latest --containers=web")
	oc.reaches(5)
	oc.runs("registry.example/shop:3")
}

// decklog is the server's own binary as a client, with the administrator's rights.
func (oc rollouts) decklog() terminal {
	oc.t.Helper()
	program, err := servers.Binary()
	must(oc.t, err)
	client := openTerminal(oc.t, "oc", subject.Kubeconfig)
	client.program, client.namespace = program, oc.namespace
	return client
}

func TestRestoringAConfigNeverLowersItsVersion(t *testing.T) {
	t.Parallel()
	oc := newRollouts(t, shopConfig)
	oc.reaches(1)
	restore := "restore dc/web --at=" + oc.run("get dc/web --output=jsonpath={.metadata.resourceVersion}")
	oc.run("set image dc/web web=registry.example/shop:2")
	oc.reaches(2)

	oc.decklog().run(restore)
	oc.reaches(3)
	oc.runs("registry.example/shop:1")

	oc.run("delete dc web --cascade=foreground")
	oc.decklog().run(restore)
	oc.reaches(3)
	oc.has("web-3=2")
}

func TestTheLogTracesARolloutBackToThePushOfItsBaseImage(t *testing.T) {
	t.Parallel()
	oc := newRollouts(t, shopConfig+shopTriggers+`---
{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: base}}
---
{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: shop}, spec: {dockerImageRepository: registry.example/shop}}
---
apiVersion: build.openshift.io/v1
kind: BuildConfig
metadata: {name: shop}
spec:
  source: {dockerfile: FROM base}
  strategy: {dockerStrategy: {from: {kind: ImageStreamTag, name: "base:latest"}}}
  output: {to: {kind: ImageStreamTag, name: "shop:latest"}}
  triggers: [{type: ImageChange}]
`)
	base, built := "sha256:"+strings.Repeat("1", 64), "sha256:"+strings.Repeat("2", 64)
	oc.feeding(fmt.Sprintf(`{"apiVersion": "image.openshift.io/v1", "kind": "ImageStreamMapping", "metadata": {"name": "base"},
		"tag": "latest", "image": {"metadata": {"name": %q}, "dockerImageReference": "registry.example/base@%[1]s"}}`,
		base)).run("create -f -")
	oc.run("wait --for=create --timeout=60s build/shop-1")

	// The test is the builder.
	report := post("/apis/build.openshift.io/v1/namespaces/"+oc.namespace+"/builds/shop-1/details", "", fmt.Appendf(nil,
		`{"metadata": {"name": "shop-1", "resourceVersion": %q}, "status": {"phase": "Complete", "output": {"to": {"imageDigest": %q}}}}`,
		oc.run("get build/shop-1 --output=jsonpath={.metadata.resourceVersion}"), built))
	report.Method = http.MethodPut
	_, err := subject.Expect(bounded(t), http.StatusOK, report)
	must(t, err)
	oc.reaches(1)
	oc.runs("registry.example/shop@" + built)

	printed := oc.decklog().run("log dc/web --type=ImageTriggered --causes")
	story := regexp.MustCompile(`(?m)\w+ +[\w.]+/[\w-]+$`).FindAllString(printed, -1)
	t.Log(printed)
	same(t, "the story", collapsed(strings.Join(story, ", ")), "ImageTriggered deploymentconfigs.apps.openshift.io/web, "+
		"ImagePushed imagestreams.image.openshift.io/shop, Created builds.build.openshift.io/shop-1, "+
		"ImagePushed imagestreams.image.openshift.io/base")
}
