package image_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
)

const app = "imagestreams/app"

func TestAnInvalidStreamHasACausePerField(t *testing.T) {
	shop := newWorld(t)

	for spec, want := range map[string]string{
		`dockerImageRepository: "a/b:1"`:                                                            "spec.dockerImageRepository",
		`dockerImageRepository: "a//b"`:                                                             "spec.dockerImageRepository",
		`tags: [{}, {name: "a:b"}, {name: c}, {name: c}]`:                                           "spec.tags[0].name spec.tags[1].name spec.tags[3].name",
		`tags: [{name: a, from: {name: b}}, {name: b, from: {kind: Pod}}]`:                          "spec.tags[0].from.kind spec.tags[1].from.kind",
		`tags: [{name: a, from: {kind: DockerImage, name: "a b"}}]`:                                 "spec.tags[0].from.name",
		`tags: [{name: a, from: {kind: ImageStreamTag}}]`:                                           "spec.tags[0].from.name",
		`tags: [{name: a, from: {kind: ImageStreamTag, name: "absent:1"}}]`:                         "spec.tags[0].from.name",
		`tags: [{name: a, from: {kind: ImageStreamImage, name: "app@1"}}]`:                          "spec.tags[0].from.name",
		`tags: [{name: a, from: {kind: ImageStreamTag, name: b, namespace: A}}]`:                    "spec.tags[0].from.namespace",
		`tags: [{name: a, referencePolicy: {type: Far}}]`:                                           "spec.tags[0].referencePolicy.type",
		`tags: [{name: a, importPolicy: {importMode: All}}]`:                                        "spec.tags[0].importPolicy.importMode",
		`tags: [{name: a, importPolicy: {scheduled: true}, from: {kind: ImageStreamTag, name: b}}]`: "spec.tags[0].importPolicy.scheduled",
		`tags: [` + strings.Repeat("{},", 1001) + `]`:                                               "spec.tags",
	} {
		shop.expect("422 "+want, "POST imagestreams", `{metadata: {name: bad}, spec: {`+spec+`}}`)
	}

	for _, name := range []string{"App", "a--b", "a:b", "-a", strings.Repeat("a", 251)} {
		shop.expect("422 metadata.name", "POST imagestreams", `metadata: {name: "`+name+`"}`)
	}

	shop.expect("ok", "POST imagestreams", `metadata: {name: my_app.v2}`)
	shop.expect("ok", "POST imagestreams", `metadata: {generateName: app-}`)
}

func TestSpecTagsWriteHistory(t *testing.T) {
	shop := newWorld(t)
	spec := func(version string) string {
		return `{metadata: {name: app}, status: {tags: [{tag: forged}]}, spec: {tags: [
{name: latest, from: {kind: ImageStreamTag, name: stable}}, {name: pending, from: {kind: ImageStreamTag, name: nothing}},
{name: stable, from: {kind: DockerImage, name: "quay.example/ruby:` + version + `"}}]}}`
	}

	shop.expect("ok", "PUT "+app, spec("1"))
	shop.writesNothing(func() { shop.expect("ok", "PUT "+app, spec("1")) })
	shop.expect("ok", "PUT "+app, spec("2"))

	shop.has(app, "status.tags.#.tag", `["latest","stable"]`)
	shop.has(app, "status.tags.#.items.#.dockerImageReference",
		`[["quay.example/ruby:2","quay.example/ruby:1"],["quay.example/ruby:2","quay.example/ruby:1"]]`)
	shop.has(app, "[metadata.generation,spec.tags.#.generation,status.tags.1.items.#.generation]", "[3,[2,2,3],[3,2]]")
	shop.has(app, "spec.tags.0.[referencePolicy.type,importPolicy.importMode]", `["Source","Legacy"]`)

	shop.push("other", 1)
	shop.has(app, "metadata.generation", "3")

	shop.expect("ok", "PUT "+app, `metadata: {name: app}`)
	shop.has(app, "status.tags.#.tag", `["latest","other","stable"]`)
}

func TestApplyingAStreamAgainChangesNothing(t *testing.T) {
	shop := newWorld(t)
	_, key, _ := shop.target("imagestreams/ruby")
	body := `{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: ruby},
spec: {tags: [{name: "1", from: {kind: DockerImage, name: "ruby:1"}}]}}`

	shop.Must(shop.Apply(key, "gitops", body))
	shop.writesNothing(func() { shop.Must(shop.Apply(key, "gitops", body)) })
}

func TestTrackersFollowWithinAStream(t *testing.T) {
	shop := newWorld(t)
	shop.expect("ok", "POST imagestreams", `{metadata: {name: other}, spec: {tags: [{name: a, from: {kind: ImageStreamTag, name: "app:a"}}]}}`)
	shop.tag("ok", "b", "ImageStreamTag a")
	shop.tag("ok", "c", "ImageStreamTag app:b shop")
	shop.tag("ok", "a", "ImageStreamTag c")

	shop.push("a", 1)
	shop.push("b", 2)

	for _, tag := range []string{"a", "b", "c"} {
		shop.hasHistory(tag, 2, 1)
	}

	shop.has("imagestreams/other", "status.tags", "")
}

func TestATrackerSkipsWhatTheSameWriteReplaces(t *testing.T) {
	shop := newWorld(t)
	shop.push("stable", 1)
	shop.push("next", 2)
	shop.expect("ok", "PUT "+app, `{metadata: {name: app}, spec: {tags: [
{name: latest, from: {kind: ImageStreamTag, name: stable}}, {name: stable, from: {kind: ImageStreamImage, name: 2f}}]}}`)

	shop.hasHistory("stable", 2, 1)
	shop.hasHistory("latest", 2)
}

func TestTheHeadIsEditedWhenHalfOfItStays(t *testing.T) {
	shop := newWorld(t)
	shop.tag("ok", "v1", "DockerImage "+shop.pullSpec(1))
	shop.push("v1", 1)
	shop.hasHistory("v1", 1)
	shop.writesNothing(func() { shop.push("v1", 1) })

	shop.expect("ok", "POST imagestreammappings",
		`{metadata: {name: app}, tag: v1, image: {metadata: {name: "`+digest(1)+`"}, dockerImageReference: mirror/app}}`)
	shop.has(app, "status.tags.0.items.#.dockerImageReference", `["mirror/app"]`)
}

func TestHistoryIsBounded(t *testing.T) {
	shop := newWorld(t)
	for n := 1; n <= 52; n++ {
		shop.push("latest", n)
	}

	shop.has(app, "status.tags.0.items.[#,0.image,49.image]", fmt.Sprintf(`[50,%q,%q]`, digest(52), digest(3)))

	chain := []string{`{name: t0, from: {kind: ImageStreamTag, name: latest}}`}
	for i := 1; i < 999; i++ {
		chain = append(chain, fmt.Sprintf(`{name: t%d, from: {kind: ImageStreamTag, name: t%d}}`, i, i-1))
	}

	shop.expect("ok", "PUT "+app, `{metadata: {name: app}, spec: {tags: [`+strings.Join(chain, ",")+`]}}`)
	shop.hasHistory("latest", 52, 51, 50, 49)
	shop.hasHistory("t998", 52)

	shop.expect("422 status.tags", "POST imagestreammappings",
		`{metadata: {name: app}, tag: extra, image: {metadata: {name: x}, dockerImageReference: x}}`)
	shop.has("images/x", "kind", "")
}

func TestStatusIsWrittenApartFromTheSpec(t *testing.T) {
	shop := newWorld(t)
	root := shop.as(rbac.Administrator)
	status := `{metadata: {name: app}, spec: {dockerImageRepository: ignored},
status: {tags: [{tag: v1, items: [{dockerImageReference: "a/b@1234", image: "1234"}]}]}}`

	root.expect("ok", "POST images", `{metadata: {name: "1234"}, dockerImageReference: a/b, dockerImageManifest: "{}"}`)
	shop.expect("403", "PUT "+app+"/status", status)
	root.expect("ok", "PUT "+app+"/status", status)
	shop.has(app, "[spec.dockerImageRepository,metadata.generation]", "[1]")
	shop.has("imagestreamtags/app:v1", "image.[dockerImageManifest,dockerImageReference]", `["{}","a/b@1234"]`)

	root.expect("422 status.tags[0].items[0].dockerImageReference status.tags[1].tag", "PUT "+app+"/status",
		`{metadata: {name: app}, status: {tags: [{tag: a, items: [{}]}, {tag: a}]}}`)
}

func TestTheRepositoryFollowsTheRegistry(t *testing.T) {
	shop := newWorld(t)
	_, key, _ := shop.target(app)
	settings := events.Key{Resource: config.Images, Name: config.Name}

	shop.expect("ok", "POST imagestreams", `{metadata: {name: own}, spec: {dockerImageRepository: "quay.example:443/own"}}`)
	shop.has(app, "status.dockerImageRepository", "")

	for _, patch := range []string{`{"status":{"internalRegistryHostname":"https://a"}}`, `{"status":{"internalRegistryHostname":"a/b"}}`} {
		if shop.Patch(settings, patch, "status").Err == nil {
			t.Errorf("%s was accepted", patch)
		}
	}

	shop.Must(shop.Patch(settings, `{"status":{"internalRegistryHostname":"registry.local:5000"}}`, "status"))
	shop.Must(shop.Patch(settings, `{"spec":{"externalRegistryHostnames":["registry.example.com"]}}`))

	if got := image.Repository(shop, key); got != "registry.local:5000/shop/app" {
		t.Errorf("builds push to %q", got)
	}

	if woken := shop.Registry.Woken(shop, nil, shop.Get(settings)); len(woken) < 2 || woken[0] != key {
		t.Errorf("the change wakes %v", woken)
	}

	shop.Settle()

	const both = "status.[dockerImageRepository,publicDockerImageRepository]"

	shop.has(app, both, `["registry.local:5000/shop/app","registry.example.com/shop/app"]`)
	shop.has("imagestreams/own", both, `["quay.example:443/own"]`)

	if result := shop.Patch(settings, `{"spec":{"registrySources":{"blockedRegistries":["a"]}}}`); len(result.Warnings) != 1 {
		t.Errorf("a setting without effect gave the warnings %v", result.Warnings)
	}
}
