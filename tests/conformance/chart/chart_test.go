package chart

import (
	"bytes"
	"encoding/base64"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/tests/servers"
)

func TestTheChartInstallsUpgradesAndKeepsItsKeys(t *testing.T) {
	t.Parallel()
	backends, err := servers.StartBackends(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, backends.Stop()) })
	address, err := servers.FreeAddress(t.Context())
	must(t, err)
	base := "--set=gateway.drainDelaySeconds=0,gateway.port=" + strings.TrimPrefix(address, "127.0.0.1:")

	c := startCluster(t)
	c.putSecret("postgres", map[string][]byte{"url": []byte(backends.DatabaseURL)})
	c.putSecret("nats", map[string][]byte{"url": []byte(backends.NATSURL)})
	release := func(verb, settings string) map[string]*pod {
		t.Helper()
		if output, err := c.release(verb, base+settings); err != nil || strings.Contains(output, "Warning") {
			t.Fatalf("helm %s: %v\n%s", verb, err, output)
		}
		return c.deploy()
	}
	const readBack = "kubectl get secret cargo --output=jsonpath={.data.manifest}"
	cargo := base64.StdEncoding.EncodeToString([]byte("tea"))

	pods := release("install", "")
	keys, admin := c.secret("decklog-keys"), c.adminKubeconfig()
	c.expectSelected(pods, "controller", "gateway", "handler", "projector")
	c.expectUnrecorded(backends.NATSURL, string(keys["seal.key"]), string(keys["admin.token"]), string(keys["admin.password"]))
	if len(pods["handler"].mounted) != 3 || pods["gateway"].addresses["metrics"] != "" {
		t.Error("a handler has more than seal.key and two URLs, or metrics are open by default")
	}
	succeed(t, admin, "kubectl create secret generic cargo --from-literal=manifest=tea")

	// Without a handler, a gateway stays in its Service, under whose name it is trusted.
	pods["handler"].stop()
	pods["gateway"].await("health", "/readyz", http.StatusServiceUnavailable)
	pods["gateway"].awaitProbes()
	succeed(t, admin, readBack+" --tls-server-name=decklog."+namespace+".svc")
	stopAll(pods)

	certificate, key, err := cert.GenerateSelfSignedCertKey("decklog.example.com", nil, nil)
	must(t, err)
	c.putSecret("own", map[string][]byte{"tls.crt": certificate, "tls.key": key})
	pods = release("upgrade", ",tls.secret=own,feed.replicas=1,metrics.enabled=true")
	c.expectSelected(pods, "controller", "feed", "gateway", "handler", "projector")
	for _, name := range []string{"seal.key", "ca.key", "admin.token", "admin.password"} {
		if !bytes.Equal(c.secret("decklog-keys")[name], keys[name]) {
			t.Errorf("the upgrade has changed %s", name)
		}
	}
	if got := succeed(t, c.adminKubeconfig(), readBack+" --tls-server-name=decklog.example.com"); got != cargo {
		t.Errorf("after the upgrade, got %q", got)
	}
	for name, running := range pods {
		if !strings.Contains(running.await("metrics", "/metrics", http.StatusOK), `service="`+name+`"`) {
			t.Errorf("%s has no metrics of its own", name)
		}
	}
	stopAll(pods)

	c.do("helm uninstall decklog")
	if left := c.do("kubectl get deployments,jobs,services,pdb,roles,rolebindings --output=name"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
	pods = release("install", "")
	if got := succeed(t, admin, readBack); got != cargo {
		t.Errorf("after a new install, got %q", got)
	}
	stopAll(pods)

	// New keys would open nothing.
	c.do("kubectl delete secret decklog-keys")
	output, err := c.release("upgrade", base)
	if err == nil || !strings.Contains(output, "restore the Secret "+namespace+"/decklog-keys") {
		t.Errorf("an upgrade without the keys: %v\n%s", err, output)
	}
	if _, err := c.try("kubectl get secret decklog-keys"); err == nil {
		t.Error("new keys were made")
	}
}

func stopAll(pods map[string]*pod) {
	for _, running := range pods {
		running.stop()
	}
}

// expectSelected checks which components run, that each has one disruption budget, and that the Service leads to the API.
func (c *cluster) expectSelected(pods map[string]*pod, components ...string) {
	c.t.Helper()
	if got := slices.Sorted(maps.Keys(pods)); !slices.Equal(got, components) {
		c.t.Fatalf("got %q, want %q", got, components)
	}
	budgets, err := c.PolicyV1().PodDisruptionBudgets(namespace).List(c.t.Context(), metav1.ListOptions{})
	must(c.t, err)
	service, err := c.CoreV1().Services(namespace).Get(c.t.Context(), "decklog", metav1.GetOptions{})
	must(c.t, err)

	for name, running := range pods {
		selects := func(selector labels.Set) bool { return selector.AsSelector().Matches(labels.Set(running.labels)) }
		covered := 0
		for _, budget := range budgets.Items {
			if selects(budget.Spec.Selector.MatchLabels) {
				covered++
			}
		}
		served := selects(service.Spec.Selector) && running.addresses[service.Spec.Ports[0].TargetPort.StrVal] != ""
		if covered != 1 || served != (name == "gateway") {
			c.t.Errorf("%s has %d disruption budgets; is it behind the Service: %t", name, covered, served)
		}
	}
}

// expectUnrecorded looks for secrets in all that Helm has stored of the release.
func (c *cluster) expectUnrecorded(secrets ...string) {
	c.t.Helper()
	record := c.do("helm get all decklog")
	for i, secret := range secrets {
		if strings.Contains(record, strings.TrimSpace(secret)) || strings.Contains(record, "kind: Secret") {
			c.t.Errorf("the release holds a Secret, or secret number %d", i)
		}
	}
}

func TestBadSettingsAreRefusedByName(t *testing.T) {
	t.Parallel()
	for settings, complaint := range map[string]string{
		"image=":                              "set image",
		"database.secret=":                    "set database.secret",
		"nats.secret=":                        "set nats.secret",
		"database.url=postgres://a:b@c":       "url",
		"handler.replicas=-1":                 "replicas",
		"agent.replicas=1":                    "set agent.secret",
		"builder.replicas=1":                  "set builder.secret",
		"builder.replicas=1,builder.secret=a": "set builder.engine",
		"log.level=loud":                      "level",
		"tls.secret=a,tls.hosts={b}":          "tls.hosts cannot",
		"oidc.issuer=https://idp.example/":    "needs oidc.clientID",
	} {
		output, err := run(t, os.DevNull, "helm template decklog "+chartDir+required+"--set="+settings)
		if err == nil || !strings.Contains(output, complaint) {
			t.Errorf("%s: got %v, want %q:\n%.500s", settings, err, complaint, output)
		}
	}
}

// A variable that decklog does not know is ignored, so a mistake in the chart would go unnoticed.
func TestEveryVariableIsOneOfTheCommandsOwn(t *testing.T) {
	t.Parallel()
	rendered := succeed(t, os.DevNull, "helm template decklog "+chartDir+required+
		"--set=nats.caKey=a,nats.certKey=b,nats.keyKey=c,nats.credentialsKey=d,nats.nkeyKey=e,tls.secret=f,tls.caKey=g,"+
		"oidc.issuer=https://h.example,oidc.clientID=i,oidc.secret=j,oidc.caKey=k,tracing.endpoint=https://l.example:4317,"+
		"tracing.ratio=0.5,metrics.enabled=true,feed.replicas=1,agent.replicas=1,agent.secret=m,"+
		"builder.replicas=1,builder.secret=n,builder.engine=tcp://o:2376,builder.engineTLSSecret=p,builder.registrySecret=q")
	binary, err := servers.Binary()
	must(t, err)

	checked := 0
	for document := range strings.SplitSeq(rendered, "\n---\n") {
		var workload struct {
			Spec struct{ Template corev1.PodTemplateSpec }
		}
		must(t, yaml.Unmarshal([]byte(document), &workload))
		for _, container := range workload.Spec.Template.Spec.Containers {
			help, err := exec.CommandContext(t.Context(), binary, container.Command[1], "--help").Output()
			must(t, err)
			for _, variable := range container.Env {
				if !bytes.Contains(help, []byte("[$"+variable.Name+"]")) &&
					!bytes.Contains(help, []byte("[$"+strings.TrimSuffix(variable.Name, "_FILE")+"]")) {
					t.Errorf("%s does not read %s", container.Name, variable.Name)
				}
			}
			checked++
		}
	}
	if checked != 8 {
		t.Errorf("the chart has %d containers", checked)
	}
}

func TestEverySettingIsInTheManual(t *testing.T) {
	t.Parallel()
	manual, err := os.ReadFile("../../../docs/kubernetes.md")
	must(t, err)
	content, err := os.ReadFile(chartDir + "/values.yaml")
	must(t, err)
	var values map[string]any
	must(t, yaml.Unmarshal(content, &values))

	for name, value := range values {
		group, _ := value.(map[string]any)
		if len(group) == 0 || name == "podSecurityContext" {
			group = map[string]any{"": nil}
		}
		for member := range group {
			setting := strings.TrimSuffix(name+"."+member, ".")
			if !bytes.Contains(manual, []byte("`"+setting+"`")) && !bytes.Contains(manual, []byte("`COMPONENT."+member+"`")) {
				t.Errorf("the manual lacks %s", setting)
			}
		}
	}
}
