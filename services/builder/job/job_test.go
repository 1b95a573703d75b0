package job

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/moby/moby/client"
	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/services/builder/job/engine"
)

func must(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func buildOf(t *testing.T, spec string) *buildv1.Build {
	t.Helper()

	build := &buildv1.Build{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1", Labels: map[string]string{"app": "web"}}}
	must(t, yaml.UnmarshalStrict([]byte("{"+spec+"}"), &build.Spec))

	return build
}

const docker = "strategy: {type: Docker, dockerStrategy: {}}"

func TestWhatIsRefusedAtOnce(t *testing.T) {
	const socket = "strategy: {type: Custom, customStrategy: {exposeDockerSocket: true}}"

	for _, c := range []struct {
		config     Config
		spec, want string
	}{
		{Config{}, docker + ", resources: {limits: {cpu: 2, memory: 4Gi}, requests: {cpu: 1m}}", ""},
		{Config{}, "strategy: {type: JenkinsPipeline, jenkinsPipelineStrategy: {}}", "JenkinsPipeline strategy is not supported"},
		{Config{}, "strategy: {type: Docker}", "not supported"},
		{Config{AllowDockerSocket: true}, socket, "not allowed the Custom strategy"},
		{Config{AllowCustom: true}, socket, "not allowed exposeDockerSocket"},
		{Config{AllowCustom: true, AllowDockerSocket: true}, socket, ""},
		{Config{AllowCustom: true}, "strategy: {type: Custom, customStrategy: {}}, postCommit: {script: a}", "postCommit"},
		{Config{AllowCustom: true}, "strategy: {type: Custom, customStrategy: {}}, output: {imageLabels: [{name: a}]}", "imageLabels"},
		{Config{}, docker + ", nodeSelector: {a: b}", "nodeSelector"},
		{Config{}, docker + ", mountTrustedCA: true", "mountTrustedCA"},
		{Config{}, "strategy: {type: Source, sourceStrategy: {volumes: [{name: a}]}}", "volumes"},
		{Config{}, "strategy: {type: Docker, dockerStrategy: {imageOptimizationPolicy: SkipLayers}}", "SkipLayers"},
		{Config{}, docker + ", resources: {limits: {memory: 5Gi}}", "5Gi of memory, and this builder allows up to 4Gi"},
		{Config{Limits: Limits{Memory: 8 << 30}}, docker + ", resources: {limits: {memory: 5Gi}}", ""},
		{Config{}, docker + ", resources: {limits: {memory: -1}}", "allows up to"},
		{Config{}, docker + ", resources: {limits: {memory: 1Mi}}", "6Mi or more"},
		{Config{}, docker + ", resources: {requests: {cpu: 3}}", "allows up to 2"},
		{Config{}, docker + ", resources: {limits: {ephemeral-storage: 1Gi}}", "ephemeral-storage is not supported"},
	} {
		c.config.WorkDir = t.TempDir()
		runner, err := New(c.config)
		must(t, err)

		if got := runner.Refuses(buildOf(t, c.spec)); (got == nil) != (c.want == "") || got != nil && !strings.Contains(got.Message, c.want) {
			t.Errorf("%s: got %v, want %q", c.spec, got, c.want)
		}
	}

	for _, network := range []string{"host", "container:builder"} {
		if _, err := New(Config{WorkDir: t.TempDir(), Network: network}); err == nil {
			t.Errorf("the network %s was accepted", network)
		}
	}
}

func TestAnEngineThatIsDownFailsTheBuildAndLeavesASweepToDo(t *testing.T) {
	nobody, err := client.New(client.WithHost("unix://" + filepath.Join(t.TempDir(), "none")))
	must(t, err)

	dir := t.TempDir()
	runner, err := New(Config{Engine: nobody, WorkDir: dir})
	must(t, err)

	_, err = runner.Run(t.Context(), Input{Build: buildOf(t, docker)})
	if failure, ok := errors.AsType[*Error](err); !ok || !strings.Contains(failure.Message, "engine does not answer") {
		t.Errorf("got %v", err)
	}

	if left, _ := os.ReadDir(dir); len(left) != 1 || runner.Sweep(t.Context()) == nil {
		t.Errorf("the work folder has %v, or the sweep claims to have cleared the engine", left)
	}
}

func TestACacheBelongsToOneConfigOfOneProject(t *testing.T) {
	soon, late := engine.NewLease(time.Now().Add(time.Hour), "a"), engine.NewLease(time.Now().Add(48*time.Hour), "a")
	of := func(project string, config types.UID) *buildv1.Build {
		build := buildOf(t, docker)
		build.Namespace, build.OwnerReferences = project, []metav1.OwnerReference{{UID: config, Controller: new(true)}}

		return build
	}

	cache := cacheFor(of("shop", "1"), soon)
	if cache == soon || cache == cacheFor(of("bank", "1"), soon) || cache == cacheFor(of("shop", "2"), soon) {
		t.Errorf("the cache %s is not the config's alone", cache)
	}

	if cacheFor(buildOf(t, docker), soon) != soon || cacheFor(of("shop", "1"), late) != late {
		t.Error("a build without a config, or one that could outlast the cache, uses one")
	}
}

func TestVariablesResolveAsAPodsDo(t *testing.T) {
	resolve := func(list string) ([]string, error) {
		build := buildOf(t, "strategy: {dockerStrategy: {env: ["+list+"]}}")
		input := Input{
			Build: build, Secrets: map[string]*corev1.Secret{"s": {Data: map[string][]byte{"k": []byte("$(A)")}}},
			ConfigMaps: map[string]*corev1.ConfigMap{"c": {Data: map[string]string{"k": "plain"}}},
		}

		return input.resolveEnv(envOf(build))
	}

	got, err := resolve(`{name: A, value: a}, {name: B, value: "$(A) $$(A) $(LATER) $A"}, {name: A, value: again},
		{name: S, valueFrom: {secretKeyRef: {name: s, key: k}}}, {name: C, valueFrom: {configMapKeyRef: {name: c, key: k}}},
		{name: O, valueFrom: {secretKeyRef: {name: none, key: k, optional: true}}},
		{name: LATER, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}}`)
	must(t, err)

	if diff := cmp.Diff([]string{"A=again", "B=a $(A) $(LATER) $A", "S=$(A)", "C=plain", "LATER=web"}, got); diff != "" {
		t.Error(diff)
	}

	for _, list := range []string{
		"{name: A, valueFrom: {secretKeyRef: {name: s, key: other}}}", "{name: A, valueFrom: {configMapKeyRef: {name: none, key: k}}}",
		"{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}", "{name: A, valueFrom: {resourceFieldRef: {resource: cpu}}}",
		"{name: A, value: a}" + strings.Repeat(`, {name: A, value: "$(A)$(A)"}`, 60),
	} {
		_, err := resolve(list)
		if failure, ok := errors.AsType[*Error](err); !ok || failure.Reason != buildv1.StatusReasonUnresolvableEnvironmentVariable {
			t.Errorf("%.80s: got %v", list, err)
		}
	}
}

func TestGitGoesThroughTheProxyForItsScheme(t *testing.T) {
	for uri, want := range map[string]string{
		"http://git.example/a": "http://plain", "https://git.example/a": "http://secure", "git@git.example:a": "",
	} {
		build := buildOf(t, `source: {git: {httpProxy: "http://plain", httpsProxy: "http://secure", noProxy: near}}`)
		build.Spec.Source.Git.URI = uri

		access, err := (&work{Input: Input{Build: build}}).gitAccess(uri)
		if got := access.Repository; err != nil || got.Proxy != want || got.NoProxy != "near" || got.Insecure {
			t.Errorf("%s: got %+v, %v", uri, got, err)
		}
	}
}

func TestAssembleRunsOnlyAsANumberThatIsNotRoots(t *testing.T) {
	for user, allowed := range map[string]bool{
		"1001": true, "1001:0": true, "": false, "0": false, "00": false, "+0": false, "0:1": false, "default": false, "4294967296": false,
	} {
		if _, err := unprivileged(user); (err == nil) != allowed {
			t.Errorf("%q: %v", user, err)
		}
	}
}

func TestTheLogHidesSecretsHoweverItIsCut(t *testing.T) {
	input := Input{Build: buildOf(t, `source: {git: {uri: "https://me:url-password@git.example/a"}}`), Secrets: map[string]*corev1.Secret{
		"key":   {Data: map[string][]byte{"pem": []byte("first-line\nsecond-line\n"), "longer": []byte("first-line-and-more"), "short": []byte("on")}},
		"login": {Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte(`{"auths":{"r":{"username":"me","password":"pull-password"}}}`)}},
	}}
	shown := map[string]string{
		"first-line": "***", "second-line": "***", "first-line-and-more": "***", "url-password": "***", "pull-password": "***",
		"on": "on", "\n": "\n", "\r": "\r", strings.Repeat("x", maxLine-8): strings.Repeat("x", maxLine-8),
	}

	rapid.Check(t, func(t *rapid.T) {
		var written, want, got strings.Builder

		for _, word := range rapid.SliceOfN(rapid.SampledFrom(slices.Sorted(maps.Keys(shown))), 1, 12).Draw(t, "words") {
			written.WriteString(word + " ")
			want.WriteString(shown[word] + " ")
		}

		input.Log = &got
		log := newLog(&input, 1<<30)

		for rest := written.String(); rest != ""; {
			size := min(len(rest), rapid.SampledFrom([]int{1, 5, maxLine - 8, maxLine + 1}).Draw(t, "size"))
			_, _ = log.Write([]byte(rest[:size]))
			rest = rest[size:]
		}

		failure := log.conclude(&Error{Message: "with pull-password"})
		if got.String() != want.String()+"\n" || failure.Error() != "with ***" {
			t.Fatalf("got %q and %q", strings.ReplaceAll(got.String(), "x", ""), failure)
		}
	})
}
