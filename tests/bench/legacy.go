package main

import (
	"bytes"
	"context"
	"fmt"

	"github.com/decklog/decklog/tests/servers"
)

// buildAPI is one of the two ways to the same BuildConfigs.
type buildAPI struct {
	prefix, apiVersion string
	// namespace takes its creates, so that each way starts from an empty one.
	namespace string
}

var (
	groupAPI  = buildAPI{prefix: "/apis/build.openshift.io/v1", apiVersion: "build.openshift.io/v1", namespace: "default"}
	legacyAPI = buildAPI{prefix: "/oapi/v1", apiVersion: "v1", namespace: "argocd"}
)

// buildConfigFormat is of about 2 KB once its verbs are filled in: the apiVersion, the name and four digests. It has
// no trigger, so nothing follows from a write, and states the limits that only one of the two ways would default.
const buildConfigFormat = `{"apiVersion":"%[1]s","kind":"BuildConfig",
"metadata":{"name":"%[2]s","labels":{"app":"%[2]s","environment":"production"},
"annotations":{"description":"Builds %[2]s from its main branch","shop.example/settings":"%[3]s"}},
"spec":{"serviceAccount":"builder","successfulBuildsHistoryLimit":5,"failedBuildsHistoryLimit":5,
"source":{"type":"Git","git":{"uri":"https://git.example/shop/%[2]s.git","ref":"main"},"contextDir":"v1.0.0",
"sourceSecret":{"name":"%[2]s-git"}},
"revision":{"type":"Git","git":{"commit":"%.40[4]s","message":"Release %[2]s",
"author":{"name":"Release bot","email":"release@shop.example"},
"committer":{"name":"Release bot","email":"release@shop.example"}}},
"strategy":{"type":"Source","sourceStrategy":{"incremental":true,"pullSecret":{"name":"%[2]s-pull"},
"from":{"kind":"DockerImage","name":"registry.example/base/ruby@sha256:%[5]s"},
"scripts":"https://git.example/shop/scripts/raw/%[4]s",
"env":[{"name":"RACK_ENV","value":"production"},{"name":"BUNDLE_WITHOUT","value":"development:test"},
{"name":"RUBYGEM_MIRROR","value":"https://gems.example/%[2]s"},{"name":"ASSET_HOST","value":"https://%[2]s.cdn.example"},
{"name":"ASSET_VERSION","value":"%[6]s"},{"name":"CACHE_KEY","value":"%[3]s"}]}},
"output":{"to":{"kind":"DockerImage","name":"registry.example/shop/%[2]s:latest"},"pushSecret":{"name":"%[2]s-push"}},
"resources":{"limits":{"cpu":"2","memory":"2Gi"},"requests":{"cpu":"500m","memory":"512Mi"}}}}`

// legacyRows measure the same four things on the Kubernetes path and then on /oapi/v1. Both read the same objects.
func legacyRows() (rows []row) {
	for _, pair := range []struct {
		name    string
		unit    unit
		measure func(buildAPI, context.Context, *target) (float64, error)
	}{
		{"creates/s", perSecond, buildAPI.createRate},
		{"gets/s", perSecond, buildAPI.getRate},
		{"list", milliseconds, buildAPI.listMedian},
		{"watch deliveries/s", perSecond, buildAPI.deliveryRate},
	} {
		through := func(api buildAPI, name string) row {
			measure := func(t *target, ctx context.Context) (float64, error) {
				if _, err := groupAPI.store(ctx, t); err != nil {
					return 0, err
				}
				return pair.measure(api, ctx, t)
			}
			return row{name: name, unit: pair.unit, measure: measure, decklogOnly: true, linear: pair.unit == milliseconds}
		}
		group, legacy := through(groupAPI, "BuildConfig "+pair.name), through(legacyAPI, "/oapi/v1 BuildConfig "+pair.name)
		legacy.comparedWith = baseline{row: group.name, called: "its Kubernetes path"}
		rows = append(rows, group, legacy)
	}
	return rows
}

func (a buildAPI) collectionIn(namespace string) string {
	return a.prefix + "/namespaces/" + namespace + "/buildconfigs"
}

func (a buildAPI) shared() string { return a.collectionIn(groupAPI.namespace) }

func (a buildAPI) store(ctx context.Context, t *target) (timing, error) {
	return t.once(ctx, a.prefix, creates(t.objects, func(i int) servers.Request {
		spread := fmt.Appendf(nil, buildConfigFormat,
			a.apiVersion, applicationName(i), digest(i, 0), digest(i, 1), digest(i, 2), digest(i, 3))
		return post(a.collectionIn(a.namespace), bytes.ReplaceAll(spread, []byte("\n"), nil))
	}).showing(applicationName))
}

func (a buildAPI) createRate(ctx context.Context, t *target) (float64, error) {
	return rate(a.store(ctx, t))
}

func (a buildAPI) getRate(ctx context.Context, t *target) (float64, error) {
	return rate(t.drive(ctx, t.gets(a.shared(), t.objects)))
}

func (a buildAPI) listMedian(ctx context.Context, t *target) (float64, error) {
	return t.listMedian(ctx, get(a.shared()), fullLists, listSize{items: t.objects})
}

// deliveryRate always patches on the Kubernetes path, so that only the watches differ.
func (a buildAPI) deliveryRate(ctx context.Context, t *target) (float64, error) {
	patches := t.changes(watchedPatches, func(i int, revision string) servers.Request {
		return mergePatch(groupAPI.shared()+"/"+applicationName(i%t.objects),
			fmt.Sprintf(`{"spec":{"source":{"contextDir":%q}}}`, revision))
	})
	return t.deliveryRateOf(ctx, patches, everyChange(get(a.shared())))
}
