// Package destination checks the agent's writes and comparisons against a real kube-apiserver.
package destination

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

var tracker = manifest.Tracker{ControlNamespace: "argocd"}

var must = servers.Must

func TestKubernetesAsADestination(t *testing.T) {
	peer, err := servers.StartKubernetes(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, peer.Stop()) })

	registered := message.Cluster{Server: peer.URL, Config: message.ClusterConfig{BearerToken: peer.Token}}
	registered.Config.TLSClientConfig.CAData, err = os.ReadFile(peer.CAFile)
	must(t, err)
	connected, err := cluster.NewPool(t.Context(), cluster.Config{Tracker: tracker}).Connect(t.Context(), registered)
	must(t, err)

	text, err := os.ReadFile("testdata/manifests.yaml")
	must(t, err)

	// The first way makes an object, and the second maintains it.
	for name, ways := range map[string][2]cluster.ApplyOptions{
		"client":  {},
		"server":  {{ServerSide: true}, {ServerSide: true}},
		"replace": {{Replace: true}, {Replace: true}},
		"adopted": {{}, {ServerSide: true}},
	} {
		t.Run("nothing is modified after an apply/"+name, func(t *testing.T) {
			for document := range strings.SplitSeq(strings.ReplaceAll(string(text), "NS", name), "\n---\n") {
				application{t, connected, name}.maintain(document, ways[0], ways[1])
			}
		})
	}

	t.Run("force", func(t *testing.T) { application{t, connected, "default"}.forces() })
	t.Run("secrecy", func(t *testing.T) { application{t, connected, "default"}.keepsSecrets() })
	t.Run("an API that is down", func(t *testing.T) { application{t, connected, "default"}.outlivesAnAPI(registered) })
}

// application is named after its namespace.
type application struct {
	*testing.T

	cluster *cluster.Cluster
	name    string
}

func (a application) parse(document string) *manifest.Object {
	text, err := yaml.YAMLToJSON([]byte(strings.ReplaceAll(document, "\t", " ")))
	must(a.T, err)
	object := &manifest.Object{}
	must(a.T, utiljson.Unmarshal(text, &object.Object))
	if namespaced, known := a.cluster.Namespaced(manifest.KeyOf(object).GroupKind); namespaced || !known {
		object.SetNamespace(a.name)
	}
	must(a.T, tracker.Track(object, a.name, a.name))
	return object
}

func (a application) compare(document string, rules compare.Rules) *compare.Resource {
	a.Helper()
	desired := []*manifest.Object{a.parse(document)}
	live, err := a.cluster.Live(a.Context(), a.name, desired)
	must(a.T, err)
	resources, err := compare.Resources(a.Context(), desired, live, rules)
	must(a.T, err)
	return &resources[slices.IndexFunc(resources, func(r compare.Resource) bool { return r.Desired != nil })]
}

func (a application) apply(document string, how cluster.ApplyOptions) (*manifest.Object, error) {
	a.Helper()
	resource := a.compare(document, compare.Rules{})
	applied, _, err := a.cluster.Apply(a.Context(), resource.Desired, resource.Live, how)
	return applied, err
}

func (a application) converge(document string, how cluster.ApplyOptions) {
	a.Helper()
	if _, err := a.apply(document, how); err != nil {
		a.Errorf("%s: %v", manifest.KeyOf(a.parse(document)), err)
		return
	}
	rules := compare.Rules{ServerSide: how.ServerSide}
	if resource := a.compare(document, rules); !resource.InSync() {
		live, predicted, err := resource.States(a.Context(), rules)
		must(a.T, err)
		before, err := json.MarshalIndent(live, "", " ")
		must(a.T, err)
		after, err := json.MarshalIndent(predicted, "", " ")
		must(a.T, err)
		a.Errorf("%s is out of sync after an apply: %s", resource.Key, cmp.Diff(string(before), string(after)))
	}
}

func (a application) maintain(document string, first, then cluster.ApplyOptions) {
	a.converge(document, first)
	if then.Replace && strings.Contains(document, "# unreplaceable") {
		return
	}
	a.converge(document, then)
	defer a.converge(document, then) // what has gone must be able to come back

	for lines := strings.Split(document, "\n"); ; {
		i := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "# goes") })
		if i < 0 {
			return
		}
		removed := lines[i]
		lines = slices.Delete(lines, i, i+1)
		document = strings.Join(lines, "\n")
		if resource := a.compare(document, compare.Rules{ServerSide: then.ServerSide}); !resource.Modified {
			a.Errorf("%s is in sync although it has lost %q", resource.Key, removed)
		}
		a.converge(document, then)
	}
}

func (a application) forces() {
	job := func(image string) string {
		return `{apiVersion: batch/v1, kind: Job, metadata: {name: j},
			spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "` + image + `"}]}}}}`
	}
	old, err := a.apply(job("a"), cluster.ApplyOptions{})
	must(a.T, err)

	if _, err := a.apply(job("b"), cluster.ApplyOptions{}); err == nil || !strings.Contains(err.Error(), "immutable") {
		a.Errorf("changing a Job gives %v", err)
	}
	_, err = a.apply(job(""), cluster.ApplyOptions{Force: true})
	if held, _ := a.cluster.Get(a.Context(), manifest.KeyOf(old), ""); err == nil || held == nil || held.GetUID() != old.GetUID() {
		a.Errorf("forcing an invalid Job gives %v, and leaves %v", err, held)
	}
	for _, how := range []cluster.ApplyOptions{{Force: true}, {Force: true, Replace: true}, {Force: true, ServerSide: true}} {
		a.converge(job(string(old.GetUID())), how)
		made := a.compare(job("any"), compare.Rules{}).Live
		if made.GetUID() == old.GetUID() {
			a.Errorf("%+v kept the old Job", how)
		}
		old = made
	}
}

func (a application) keepsSecrets() {
	const head = `{apiVersion: v1, kind: Secret, metadata: {name: s}, `
	a.converge(head+`stringData: {a: hunter2}}`, cluster.ApplyOptions{})

	for _, body := range []string{
		`stringData: {a: hunter2, pin: 73519}}`, `data: {a: "hunter2!"}}`, `stringData: {a: hunter2}, typo: 1}`,
		`stringData: [hunter2]}`, `stringData: {a: hunter2}, type: other}`,
	} {
		for _, how := range []cluster.ApplyOptions{{}, {ServerSide: true}, {Replace: true}} {
			_, err := a.apply(head+body, how)
			if err == nil || slices.ContainsFunc([]string{"hunter2", "aHVudGVy", "73519"}, func(value string) bool {
				return strings.Contains(err.Error(), value)
			}) {
				a.Errorf("%s with %+v gives %v", body, how, err)
			}
		}
	}
}

// outlivesAnAPI registers one whose Service does not exist, so that the server has nothing to dial.
func (a application) outlivesAnAPI(registered message.Cluster) {
	a.converge(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.down.example.com},
		spec: {group: down.example.com, version: v1, groupPriorityMinimum: 100, versionPriority: 1,
			insecureSkipTLSVerify: false, service: {namespace: default, name: none}}}`, cluster.ApplyOptions{})

	wanted := []*manifest.Object{a.parse(`{apiVersion: down.example.com/v1, kind: Thing, metadata: {name: t}}`)}
	servicetest.Poll(a.T, "the API to be known as down", func() bool {
		_, err := a.cluster.Live(a.Context(), a.name, wanted)
		return err != nil && strings.Contains(err.Error(), "does not answer")
	})

	var err error
	a.cluster, err = cluster.NewPool(a.Context(), cluster.Config{Tracker: tracker}).Connect(a.Context(), registered)
	must(a.T, err)
	a.converge(`{apiVersion: v1, kind: ConfigMap, metadata: {name: unaffected}}`, cluster.ApplyOptions{})
}
