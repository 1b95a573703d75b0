package cluster

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/servicetest"
)

func TestTheCacheFollowsAnApplicationWithoutRequests(t *testing.T) {
	b := newBench(t).connect(message.Cluster{})
	desired := b.object("v1 ConfigMap a", "data: {k: v}")
	key := manifest.KeyOf(desired)

	parent := b.apply(desired, ApplyOptions{}, "configmap/a created")
	b.apply(desired, ApplyOptions{}, "configmap/a unchanged")

	if b.tells("PATCH "+configMaps+"/a", `{"data":{"k":"drift"}}`); textAt(b.live()[key].Object, "data", "k") != "drift" {
		t.Error("drift is not seen in an object that is only tracked")
	}

	b.server.Expect(t, http.StatusCreated, "POST "+configMaps, servicetest.Named("stray"))
	b.tells("POST "+configMaps, fmt.Sprintf(`{"metadata":{"name":"child","annotations":{%q:%q},
		"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":"a","uid":%q}]}}`,
		manifest.TrackingAnnotation, manifest.Annotation(parent, manifest.TrackingAnnotation), parent.GetUID()))

	if tree := b.cluster.Tree([]manifest.Key{key}); len(tree) != 2 || tree[1].Parents[0].Key != key || len(b.live()) != 1 {
		t.Errorf("the tree is %v, and the application has %v", tree, b.live())
	}

	orphans := slices.DeleteFunc(b.cluster.Orphans("default"), func(node Node) bool { return node.Key.Kind != "ConfigMap" })
	if len(orphans) != 1 || orphans[0].Key.Name != "stray" || b.requests.Load() != 1 {
		t.Errorf("the orphans are %v, after %d requests", orphans, b.requests.Load())
	}

	stray := b.object("v1 ConfigMap stray", "")
	if b.cluster.cache.sight("other", []manifest.Key{manifest.KeyOf(stray)}, nil)[manifest.KeyOf(stray)].entry.body != nil {
		t.Error("an object that nobody wants is held whole")
	}

	b.apply(stray, ApplyOptions{}, "configured")

	for range 2 {
		servicetest.Check(t, b.cluster.Delete(t.Context(), parent, metav1.DeletePropagationBackground, ""))

		if left := b.find(desired); left != nil && left.GetDeletionTimestamp() == nil {
			t.Error("a delete does not show")
		}
	}

	servicetest.Poll(t, "the object to go", func() bool { return b.find(desired) == nil })
	b.tells("POST "+configMaps, servicetest.Named("a"))
	servicetest.Check(t, b.cluster.Delete(t.Context(), parent, metav1.DeletePropagationBackground, ""))
	b.server.Expect(t, http.StatusOK, "GET "+configMaps+"/a", "")
}

func TestWaysToApply(t *testing.T) {
	b := newBench(t).connect(message.Cluster{})
	data := func(pairs string) *manifest.Object { return b.object("v1 Secret s", "stringData: {"+pairs+"}") }
	holds := func(applied *manifest.Object, want string) {
		t.Helper()

		held, _ := applied.Object["data"].(map[string]any)
		if got := strings.Join(slices.Sorted(maps.Keys(held)), " "); got != want {
			t.Errorf("it holds %q, and not %q", got, want)
		}
	}

	if b.apply(data("a: x"), ApplyOptions{DryRun: true}, "created (dry run)"); b.find(data("")) != nil {
		t.Error("a dry run made something")
	}

	b.apply(data("a: x, b: x, c: x"), ApplyOptions{}, "created")
	b.tells("PATCH /api/v1/namespaces/default/secrets/s", `{"stringData":{"theirs":"x"}}`)
	holds(b.apply(data("a: x, b: x"), ApplyOptions{}, "configured"), "a b theirs")
	holds(b.apply(data("a: x"), ApplyOptions{ServerSide: true}, "serverside-applied"), "a theirs")
	holds(b.apply(data("d: x"), ApplyOptions{Replace: true}, "replaced"), "d")

	_, said, err := b.cluster.Apply(t.Context(), data("e: x"), nil, ApplyOptions{})
	if said != "secret/s configured" {
		t.Errorf("an object that has appeared gives %q and %v", said, err)
	}

	retyped := b.object("v1 Secret s", "type: other, stringData: {a: hunter2}")
	for _, refused := range []*manifest.Object{retyped, data("a: hunter2, pin: 73519"), b.object("v1 Secret s", "data: {a: hunter2!}")} {
		_, _, err := b.cluster.Apply(t.Context(), refused, b.find(refused), ApplyOptions{})
		if says(t, err, withheld); strings.Contains(fmt.Sprint(err), "hunter2") || strings.Contains(fmt.Sprint(err), "73519") {
			t.Errorf("a value is quoted: %v", err)
		}
	}

	if old := b.find(retyped); b.apply(retyped, ApplyOptions{Force: true}, "configured").GetUID() == old.GetUID() {
		t.Error("force kept the old object")
	}

	typo := b.object("v1 ConfigMap typo", "dta: {}")
	_, _, err = b.cluster.Apply(t.Context(), typo, nil, ApplyOptions{})
	says(t, err, "unknown field")

	if _, _, err = b.cluster.Apply(t.Context(), typo, nil, ApplyOptions{SkipValidation: true, As: "nobody"}); !apierrors.IsForbidden(err) {
		t.Errorf("a user without rights gets %v", err)
	}

	_, _, err = b.cluster.Apply(t.Context(), typo, nil, ApplyOptions{SkipValidation: true})
	servicetest.Check(t, err)
}

func TestOpenShiftKindsAreInSyncOnceApplied(t *testing.T) {
	b := newBench(t).connect(message.Cluster{})

	for head, fields := range map[string]string{
		"apps.openshift.io/v1 DeploymentConfig web": `spec: {replicas: 1, test: false, strategy: {resources: {}}, triggers: [{type: ConfigChange}], selector: {a: b},
			template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c, ports: [{containerPort: 80}], resources: {limits: {cpu: 0.5}}}]}}}`,
		"route.openshift.io/v1 Route web":       `spec: {host: "", to: {kind: Service, name: web}, tls: {termination: edge}}`,
		"image.openshift.io/v1 ImageStream web": `spec: {tags: [{name: a, generation: null, annotations: null, from: {kind: DockerImage, name: "example.com/a:1"}}]}`,
		"build.openshift.io/v1 BuildConfig web": `spec: {source: {dockerfile: FROM a}, strategy: {dockerStrategy: {}}, postCommit: {}, triggers: []}`,
		"template.openshift.io/v1 Template web": `objects: [{apiVersion: v1, kind: Service, metadata: {name: a}}], parameters: [{name: A, required: false}]`,
	} {
		desired := b.object(head, strings.ReplaceAll(fields, "\t", " "))
		b.apply(desired, ApplyOptions{}, "created")
		desired.SetLabels(map[string]string{"next": "1"})
		b.apply(desired, ApplyOptions{}, "configured")
	}
}

func TestKindsComeAndGo(t *testing.T) {
	b := newBench(t).connect(message.Cluster{})
	widget := b.object("example.com/v1beta1 Widget w", "spec: {size: 1}")
	kind := manifest.KeyOf(widget).GroupKind

	if _, _, err := b.cluster.Apply(t.Context(), widget, b.find(widget), ApplyOptions{}); !errors.Is(err, ErrUnknownKind) {
		t.Errorf("an unknown kind gives %v", err)
	}

	b.tells("POST "+servicetest.Definitions, servicetest.WidgetDefinition)
	b.apply(widget, ApplyOptions{}, "widget.example.com/w created")
	b.cluster.awaitFeeds()
	b.tells("PATCH /apis/example.com/v1/namespaces/default/widgets/w", `{"spec":{"size":2}}`)

	if got := b.find(widget).GetAPIVersion(); got != "example.com/v1beta1" || !slices.Contains(b.cluster.APIVersions(), got+"/Widget") {
		t.Errorf("it comes as %s", got)
	}

	if b.find(b.object("example.com/v9 Widget w", "")) == nil {
		t.Error("it is missing when wanted in a version that is not served")
	}

	b.tells("DELETE "+servicetest.Definitions+"/widgets.example.com", "")
	servicetest.Poll(t, "the kind to go", func() bool { _, known := b.cluster.Namespaced(kind); return !known })

	if live := b.live(widget); len(live) > 0 {
		t.Errorf("%v is left", live)
	}
}

func TestWhatCannotBeListedIsAskedForAndNeverTakenAsMissing(t *testing.T) {
	b := newBench(t).connect(message.Cluster{})
	desired := b.object("v1 ConfigMap a", "")
	key := manifest.KeyOf(b.apply(desired, ApplyOptions{}, "created"))

	refuse := func(part string, code int) {
		b.refuse.Store(new(func(request *http.Request) int {
			if strings.Contains(request.URL.Path, part) {
				return code
			}

			return 0
		}))
	}

	refuse("/api/v1/configmaps", http.StatusForbidden)
	b.connect(message.Cluster{RefreshRequestedAt: new(metav1.Now())})

	if live, err := b.cluster.Live(t.Context(), instance, nil, key); live[key] == nil || b.find(desired) == nil {
		t.Errorf("an object that cannot be listed is missing: %v", err)
	}

	refuse("/configmaps", http.StatusForbidden)

	if _, err := b.cluster.Live(t.Context(), instance, nil); !apierrors.IsForbidden(err) {
		t.Errorf("an object that cannot be read gives %v", err)
	}

	refuse("/", http.StatusBadGateway)
	b.told.Clear()
	b.cluster.doubt()
	servicetest.Poll(t, "word of the outage", func() bool { _, told := b.told.Load(instance); return told })

	before := b.requests.Load()
	if _, err := b.cluster.Live(t.Context(), instance, nil); err == nil || b.requests.Load() != before {
		t.Errorf("a cluster that is down gives %v, after %d requests", err, b.requests.Load()-before)
	}

	b.refuse.Store(nil)
	servicetest.Poll(t, "the cluster to come back", func() bool { return b.cluster.failure() == nil })

	if b.find(desired) == nil {
		t.Error("the object is missing after the outage")
	}
}

func TestARegistrationSetsTheScope(t *testing.T) {
	b := newBench(t)
	b.pool.config.Settings = func() map[string]string {
		return map[string]string{exclusionsKey: `[{apiGroups: [""], kinds: [Secret]}, {kinds: [ConfigMap], clusters: [elsewhere]}]`}
	}

	registered := message.Cluster{Server: b.server.URL, Namespaces: []string{"default"}, Config: message.ClusterConfig{
		BearerToken: b.server.Token, TLSClientConfig: message.TLSClientConfig{CAData: b.server.CA},
	}}
	first := b.connect(registered).cluster
	b.apply(b.object("v1 ConfigMap a", ""), ApplyOptions{}, "created")
	b.tells("DELETE "+configMaps+"/a", "")

	elsewhere, unscoped := b.object("v1 ConfigMap a", ""), b.object("v1 Namespace a", "")
	elsewhere.SetNamespace("argocd")
	unscoped.SetNamespace("")

	for want, object := range map[string]*manifest.Object{
		"not registered for": elsewhere, "without clusterResources": unscoped, "excludes": b.object("v1 Secret a", ""),
	} {
		_, err := first.Live(t.Context(), instance, []*manifest.Object{object})
		says(t, err, want)
		_, _, err = first.Apply(t.Context(), object, nil, ApplyOptions{})
		says(t, err, want)
		says(t, first.Delete(t.Context(), object, "", ""), want)
	}

	if registered.Name = "renamed"; b.connect(registered).cluster != first {
		t.Error("one connection is not shared")
	}

	registered.Config.BearerToken = "another"
	if _, err := b.pool.Connect(t.Context(), registered); !apierrors.IsUnauthorized(err) {
		t.Errorf("other credentials give %v", err)
	}

	b.pool.release(time.Now())

	if _, err := first.Live(t.Context(), instance, nil); !errors.Is(err, errReleased) || len(b.pool.leases) > 0 {
		t.Errorf("a cluster that was let go gives %v", err)
	}
}

func TestLinksAndImages(t *testing.T) {
	b := &bench{T: t}
	ingress := b.object("networking.k8s.io/v1 Ingress a", `spec: {tls: [{hosts: ["*.example.com"]}], rules: [`+
		`{host: a.example.com, http: {paths: [{path: /x/*}]}}, {host: example.org, http: {paths: [{}]}}]}`)
	ingress.SetAnnotations(map[string]string{"link.argocd.argoproj.io/a": "javascript:x", "link.argocd.argoproj.io/b": "https://b"})

	got := fmt.Sprint(nodeOf(ingress).URLs, nodeOf(b.object("v1 Pod a", "spec: {containers: [{image: web}]}")).Images)
	if got != "[http://example.org https://a.example.com/x/ https://b] [web]" {
		t.Errorf("got %s", got)
	}
}
