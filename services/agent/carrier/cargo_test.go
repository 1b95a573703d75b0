package carrier

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/projections/enginetest"
)

// project is shop, attached to the namespace live.
type project struct{ *enginetest.World }

func newProject(t *testing.T, allow string) project {
	t.Helper()

	w := enginetest.New(t, catalog.New())
	w.Must(w.Create("namespaces", "", "metadata: {name: shop}"))
	w.Must(w.Create(attachment.Attachments, "", "{metadata: {name: shop}, spec: {namespace: live, allow: {"+allow+"}}}"))

	return project{w}
}

// add creates an object, and returns what is to be carried for it.
func (p project) add(resource, body string) *item {
	name := p.Must(p.Create(resource, "shop", strings.ReplaceAll(body, "\t", " "))).GetName()
	p.Settle()

	to, _ := attachment.Of(p, "shop")
	items := (&cargo{view: p, to: to}).items()

	return items[slices.IndexFunc(items, func(i *item) bool {
		return i.record != nil && i.record.Key.Resource == resource && i.record.Key.Name == name
	})]
}

func (p project) addPod(name, container, spec string) *item {
	return p.add(attachment.Controllers, fmt.Sprintf(`{metadata: {name: %s}, spec: {template: {metadata: {labels: {app: a}},
		spec: {containers: [{name: main, image: shop, %s}], %s}}}}`, name, container, spec))
}

func (i *item) shows(path string) string {
	if i.object == nil {
		return "refused: " + i.seen.Refusal.Message
	}

	encoded, _ := document.Encode(i.object.Object)

	return gjson.GetBytes(encoded, path).Raw
}

func TestHostAccessTakesLeave(t *testing.T) {
	t.Parallel()

	strict, lax := newProject(t, ""), newProject(t, "hostAccess: true")

	for name, test := range map[string]struct{ container, spec, why string }{
		"privileged": {"securityContext: {privileged: true}", "", "privileged"},
		"capability": {"securityContext: {capabilities: {add: [SYS_ADMIN]}}", "", "SYS_ADMIN"},
		"port":       {"ports: [{containerPort: 80, hostPort: 80}]", "", "hostPort"},
		"pid":        {"", "hostPID: true", "hostPID"},
		"init":       {"", "initContainers: [{name: i, image: i, securityContext: {privileged: true}}]", "privileged"},
		"path":       {"", "volumes: [{name: root, hostPath: {path: /}}]", `"root"`},
		"nfs":        {"", "volumes: [{name: share, nfs: {server: nas.example.com, path: /}}]", `"share"`},
		"node":       {"", "nodeName: control-1", "nodeName"},
		"priority":   {"", "priorityClassName: system-node-critical", "priority class"},
		"ephemeral": {"", `volumes: [{name: picked, ephemeral: {volumeClaimTemplate: {spec: {volumeName: theirs,
			accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}]`, `"picked"`},
	} {
		if got := strict.addPod(name, test.container, test.spec).shows("kind"); !strings.Contains(got, test.why) {
			t.Errorf("%s: got %s, want a refusal for %s", name, got, test.why)
		}

		if got := lax.addPod(name, test.container, test.spec).shows("kind"); got != `"ReplicationController"` {
			t.Errorf("%s, with hostAccess: %s", name, got)
		}
	}
}

func TestOnlyAnAllowedAccountIsUsed(t *testing.T) {
	t.Parallel()

	p := newProject(t, "serviceAccounts: [operator]")

	for name, want := range map[string]string{"operator": `["operator","operator",true]`, "admin": `["decklog-pods","decklog-pods",false]`} {
		made := p.addPod(name, "", "automountServiceAccountToken: true, serviceAccount: "+name)
		if got := made.shows("spec.template.spec.[serviceAccountName,serviceAccount,automountServiceAccountToken]"); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestEveryReferenceIsANeed(t *testing.T) {
	t.Parallel()

	made := newProject(t, "secrets: [lent]").addPod("web",
		"envFrom: [{secretRef: {name: a}}, {configMapRef: {name: b}}], env: [{name: X, valueFrom: {secretKeyRef: {name: c, key: k}}}]",
		"volumes: [{name: v, projected: {sources: [{secret: {name: d}}]}}, {name: w, secret: {secretName: lent}}]")

	got := make([]string, 0, len(made.needs))
	for _, need := range made.needs {
		got = append(got, fmt.Sprint(need.key.Name, " ", need.isPrivate))
	}

	if want := []string{"decklog-pods true", "d true", "lent false", "a true", "b false", "c true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatIsDecklogsStaysBehind(t *testing.T) {
	t.Parallel()

	p := newProject(t, "annotations: ['*']")
	made := p.add(attachment.Services, `{metadata: {name: web, finalizers: [example.com/f],
		annotations: {a: b, argocd.argoproj.io/tracking-id: x, decklog.io/source-uid: x},
		ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: u}]}, spec: {ports: [{port: 80}]}}`)

	want := fmt.Sprintf(`[{"annotations":{"a":"b","decklog.io/source-uid":%q},"name":"web","namespace":"live"}]`, made.record.UID)
	if got := made.shows("[metadata,spec.clusterIP,spec.clusterIPs,spec.ipFamilies,status]"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	for name, test := range map[string]struct{ spec, want string }{
		"headless": {"clusterIP: None", `"None"`},
		"address":  {"externalIPs: [192.0.2.1]", "refused: externalIPs"},
		"balanced": {"type: LoadBalancer", "refused: the type LoadBalancer"},
	} {
		made := p.add(attachment.Services, fmt.Sprintf("{metadata: {name: %s}, spec: {ports: [{port: 80}], %s}}", name, test.spec))
		if got := made.shows("spec.clusterIP"); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestARouteFindsItsPort(t *testing.T) {
	t.Parallel()

	p := newProject(t, "wildcardRoutes: true")
	p.add(attachment.Services, "{metadata: {name: out}, spec: {type: ExternalName, externalName: example.com}}")
	p.add(attachment.Services, `{metadata: {name: web}, spec: {ports: [{name: dns, port: 53, protocol: UDP},
		{name: http, port: 80, targetPort: 8080}, {name: admin, port: 81, targetPort: 9090}]}}`)

	for name, test := range map[string]struct{ spec, want string }{
		"first":    {"to: {name: web}", `["first.example.com","web",80]`},
		"named":    {"to: {name: web}, port: {targetPort: admin}", `["named.example.com","web",81]`},
		"numbered": {"to: {name: web}, port: {targetPort: 9090}", `["numbered.example.com","web",81]`},
		"switched": {"to: {name: old, weight: 0}, alternateBackends: [{name: web}]", `["switched.example.com","web",80]`},
		"any.wild": {"to: {name: web}, wildcardPolicy: Subdomain", `["*.wild.example.com","web",80]`},
		"absent":   {"to: {name: web}, port: {targetPort: 1}", "refused: the Service web has no TCP port with"},
		"external": {"to: {name: out}", "refused: the Service out is an ExternalName"},
	} {
		made := p.add(attachment.Routes, fmt.Sprintf("{metadata: {name: %s}, spec: {host: %[1]s.example.com, %s}}", name, test.spec))

		got := made.shows("spec.rules.0.[host,http.paths.0.backend.service.name,http.paths.0.backend.service.port.number]")
		if !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestAControllerListsWhatItWasAllowed(t *testing.T) {
	t.Parallel()

	p := newProject(t, "hostAccess: true, serviceAccounts: [operator], secrets: [lent]")

	for name, test := range map[string]struct{ spec, want string }{
		"plain": {"volumes: [{name: v, secret: {secretName: own}}]", ""},
		"host":  {"hostPID: true", `"hostAccess"`},
		"trusted": {
			"serviceAccountName: operator, volumes: [{name: v, secret: {secretName: lent}}]",
			`"secrets/lent serviceAccounts/operator"`,
		},
	} {
		if got := p.addPod(name, "", test.spec).shows(`metadata.annotations.decklog\.io/allowed`); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
