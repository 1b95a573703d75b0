package deploy_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

func (w world) legacy(action events.Action, key events.Key, body string) enginetest.Result {
	w.t.Helper()

	if stored := w.Get(key); stored != nil { // the old paths take no unconditional PUT
		body = strings.Replace(body, "metadata: {", fmt.Sprintf("metadata: {resourceVersion: '%d', ", stored.Position), 1)
	}

	return w.Do(events.Command{Action: action, Target: key, Legacy: true, MediaType: document.YAML, Payload: []byte(body)})
}

func TestDefaults(t *testing.T) {
	const from = "spec.triggers.0.imageChangeParams.from"

	for spec, want := range map[string][]string{
		"": {
			"spec.triggers", `[{"type":"ConfigChange"}]`, "spec.selector", `{"app":"web"}`, "spec.revisionHistoryLimit", "10",
			"spec.strategy.type", "Rolling", "spec.strategy.activeDeadlineSeconds", "21600", "spec.strategy.rollingParams",
			`{"intervalSeconds":1,"maxSurge":"25%","maxUnavailable":"25%","timeoutSeconds":600,"updatePeriodSeconds":1}`,
			"spec.template.spec.restartPolicy", "Always",
		},
		"triggers: null":              {"spec.triggers.#", "1"},
		"triggers: []":                {"spec.triggers", "[]"},
		"triggers: [" + onImage + "]": {from, `{"kind":"ImageStreamTag","name":"app:latest","namespace":"default"}`},
		"strategy: {type: Recreate}":  {"spec.strategy.recreateParams.timeoutSeconds", "600", "spec.strategy.rollingParams", ""},
		`triggers: [{type: ImageChange, imageChangeParams: {containerNames: [web], lastTriggeredImage: old,
			from: {kind: ImageStream, name: app}}}]`: {
			from + ".name", "app:latest", "spec.triggers.0.imageChangeParams.lastTriggeredImage", "",
		},
		"strategy: {rollingParams: {pre: {failurePolicy: Abort, execNewPod: {command: [migrate]}}}}": {
			"spec.strategy.rollingParams.pre.execNewPod.containerName", "web",
		},
	} {
		w := deployed(t, "shop:1", spec)
		w.edit(web, `{"metadata":{"labels":{"edited":"yes"}}}`)
		w.shows(web, want...)
	}
}

func TestOldPathsKeepEveryVersionAndLiftNoLimit(t *testing.T) {
	w := newWorld(t)
	w.Must(w.legacy(events.Create, events.Key{Resource: deploy.Configs, Namespace: "default"}, manifest("shop:1", "")))
	w.edit(web, `{"spec":{"replicas":3}}`)
	w.shows(web, "spec.revisionHistoryLimit", "")

	w.edit(web, `{"spec":{"revisionHistoryLimit":3}}`)
	w.Must(w.legacy(events.Replace, web, manifest("shop:1", "")))
	w.shows(web, "spec.revisionHistoryLimit", "3")
	w.Must(w.Replace(web, manifest("shop:1", "")))
	w.shows(web, "spec.revisionHistoryLimit", "10")
}

func TestEachProblemHasItsField(t *testing.T) {
	const params, rolling = "spec.triggers[0].imageChangeParams", "spec.strategy.rollingParams"

	w := newWorld(t)
	w.refused(w.Create(deploy.Configs, "default", "{metadata: {name: web}, spec: {replicas: -1}}"),
		"422 spec.replicas spec.selector spec.template")
	w.refused(w.Create(deploy.Configs, "default", manifest(" ", "")), "422 spec.template.spec.containers[0].image")

	for spec, want := range map[string]string{
		"selector: {app: other}":                                "spec.template.metadata.labels",
		"revisionHistoryLimit: -1, minReadySeconds: 600":        "spec.revisionHistoryLimit spec.minReadySeconds",
		"triggers: [{}, {type: Webhook}]":                       "spec.triggers[0].type spec.triggers[1].type",
		"triggers: [{type: ImageChange}]":                       params,
		"triggers: [" + strings.Repeat(onConfig+",", 101) + "]": "spec.triggers",
		"strategy: {type: Canary}":                              "spec.strategy.type",
		"strategy: {type: Custom}":                              "spec.strategy.customParams.image",
		"strategy: {activeDeadlineSeconds: 0}":                  "spec.strategy.activeDeadlineSeconds",
		"strategy: {rollingParams: {intervalSeconds: 0}}":       rolling + ".intervalSeconds",
		"strategy: {rollingParams: {maxSurge: most}}":           rolling + ".maxSurge",
		"strategy: {rollingParams: {pre: {}}}":                  rolling + ".pre.failurePolicy " + rolling + ".pre.execNewPod",

		"strategy: {rollingParams: {maxSurge: 0, maxUnavailable: 0}}":               rolling + ".maxUnavailable",
		"strategy: {rollingParams: {post: {failurePolicy: Retry, execNewPod: {}}}}": rolling + ".post.execNewPod.command",
		"triggers: [{type: ImageChange, imageChangeParams: {from: {name: app}}}]":   params + ".from.name " + params + ".containerNames",

		"strategy: {type: Recreate, recreateParams: {mid: {failurePolicy: Abort, tagImages: [{to: {kind: ImageStreamTag}}]}}}": "" +
			"spec.strategy.recreateParams.mid.tagImages[0].to.name",
	} {
		w.refused(w.Create(deploy.Configs, "default", manifest("shop:1", spec)), "422 "+want)
	}
}

func TestAnEditRaisesTheVersionByOneOrNotAtAll(t *testing.T) {
	version := func(number int) string { return fmt.Sprintf(`{"status":{"latestVersion":%d,"replicas":7}}`, number) }
	withVersion := func(number int) string {
		return strings.TrimSuffix(manifest("shop:1", "triggers: []"), "}") + fmt.Sprintf(", status: {latestVersion: %d}}", number)
	}

	w := newWorld(t)
	w.Must(w.Create(deploy.Configs, "default", withVersion(1)))
	w.Settle()
	w.shows(web, latest, "0", "metadata.generation", "1", progress+"reason", "WaitingForRequest")

	w.Must(w.Patch(web, version(1)))
	w.shows(web, latest, "1", "metadata.generation", "2", "status.replicas", "0", "status.details.causes.0.type", "Manual")
	w.Settle()
	w.Must(w.legacy(events.Replace, web, withVersion(2)))
	w.Settle()
	w.has("web-1 Complete 0 shop:1", "web-2 Complete 2 shop:1")

	for _, number := range []int{0, 1, 4} {
		w.Must(w.Patch(web, version(number)))
		w.refused(w.Patch(web, version(number), "status"), "422 status.latestVersion")
	}

	w.Must(w.legacy(events.Replace, web, manifest("shop:1", "triggers: []")))
	w.refused(w.legacy(events.Replace, web, withVersion(1)), "422 status.latestVersion")
	w.refused(w.legacy(events.Replace, web, withVersion(4)), "422 status.latestVersion")
	w.shows(web, latest, "2", "metadata.generation", "3", "status.observedGeneration", "3")
}

func TestTable(t *testing.T) {
	w := deployed(t, " ", "triggers: ["+onImage+", "+onConfig+", "+strings.Replace(onRequest, "latest", "rare", 1)+"]")

	columns := w.Registry.Must(deploy.Configs).Columns
	cells := make([]string, len(columns))

	for i, column := range columns {
		cells[i] = fmt.Sprint(column.Name, "=", column.Cell(w.Get(web), time.Time{}))
	}

	const want = "Name=web Revision=0 Desired=2 Current=0 Triggered By=config,image(app:latest)"
	if got := strings.Join(cells, " "); got != want {
		t.Errorf("the row is %q, want %q", got, want)
	}
}

func TestFollowingAnotherProjectTakesItsPermission(t *testing.T) {
	w, token := newWorld(t), oauth.ObjectName("editor")
	bind := func(namespace, role string) {
		w.Must(w.Create(rbac.RoleBindings, namespace,
			"{metadata: {name: editor}, roleRef: {kind: ClusterRole, name: "+role+"}, subjects: [{kind: User, name: editor}]}"))
	}
	replace := func(spec string) enginetest.Result {
		return w.Do(events.Command{
			Credential: &events.Credential{Token: token}, Action: events.Replace, Target: web,
			MediaType: document.YAML, Payload: []byte(manifest("shop:1", spec)),
		})
	}

	user := w.Must(w.Create(rbac.Users, "", "metadata: {name: editor}"))
	w.Must(w.Create(rbac.AccessTokens, "",
		fmt.Sprintf("{metadata: {name: %s}, clientName: test, userName: editor, userUID: %s}", token, user.GetUID())))
	w.Must(w.Create("namespaces", "", "metadata: {name: other}"))
	w.Must(w.Create(deploy.Configs, "default", manifest("shop:1", "")))
	bind("default", "edit")

	foreign := "triggers: [" + strings.Replace(onImage, "from: {", "from: {namespace: other, ", 1) + "]"
	w.refused(replace(foreign), "403")
	bind("other", "system:image-puller")
	w.Must(replace(foreign))

	push := func(pullSpec string) {
		w.Must(w.Apply(events.Key{Resource: image.Streams, Namespace: "other", Name: "app"}, "pusher", fmt.Sprintf(
			`{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: app},
			spec: {tags: [{name: latest, from: {kind: DockerImage, name: %q}}]}}`, pullSpec)))
		w.Settle()
	}

	push("shared:1")
	w.shows(web, firstImage, "shared:1")

	w.Must(w.Delete(events.Key{Resource: rbac.RoleBindings, Namespace: "other", Name: "editor"}))
	push("private:2")
	w.Must(w.post("instantiate", "{latest: true, force: true}"))
	w.shows(web, firstImage, "shared:1")

	w.Must(replace(foreign + ", paused: true"))
	w.refused(replace(strings.Replace(foreign, "latest", "secret", 1)), "403")
}
