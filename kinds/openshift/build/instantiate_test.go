package build_test

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/kinds/openshift/build"
)

func TestInstantiateMakesTheNextBuild(t *testing.T) {
	p := newProject(t)
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.Must(p.Create(build.Configs, "default", `{metadata: {name: shop, labels: {app: shop}, annotations: {own: x}}, spec: {`+
		fromGit+`, strategy: {sourceStrategy: {from: {name: 'ruby:3'}, env: [{name: A, value: a}, {name: B, value: b}]}}}}`))

	result := p.Do(posting(configKey("shop"), "instantiate", `{
		metadata: {labels: {buildconfig: other, by: hand}}, lastVersion: 0, revision: {git: {commit: abc}},
		env: [{name: C, value: c}, {name: A, value: z}], sourceStrategyOptions: {incremental: true}, dockerStrategyOptions: {},
		triggeredBy: [{message: hook, githubWebHook: {secret: s3cret}}]}`))
	same(t, "the reply", p.Must(result).GetKind()+" "+result.Object.GetName(), "Build shop-1")
	same(t, "whether the reply is a 201", result.Created, true)

	for path, want := range map[string]string{
		"metadata.labels": `{"app":"shop","buildconfig":"shop","by":"hand",` +
			`"openshift.io/build-config.name":"shop","openshift.io/build.start-policy":"Serial"}`,
		"metadata.annotations":           `{"openshift.io/build-config.name":"shop","openshift.io/build.number":"1"}`,
		"metadata.ownerReferences.0.uid": string(p.config("shop").UID),
		"spec.serviceAccount":            "builder",
		"spec.revision.type":             "Git",
		"spec.triggeredBy":               `[{"githubWebHook":{},"message":"hook"}]`,
		"spec.strategy.sourceStrategy": `{"env":[{"name":"A","value":"z"},{"name":"B","value":"b"},{"name":"C","value":"c"}],` +
			`"from":{"kind":"DockerImage","name":"example.com/ruby:3.0"},"incremental":true}`,
		"status.config": `{"kind":"BuildConfig","name":"shop","namespace":"default"}`,
		"status.reason": "WaitingForBuilder",
	} {
		same(t, path, p.Get(buildKey("shop-1")).Get(path).String(), want)
	}

	config, written := p.config("shop"), p.Log[len(p.Log)-2:]
	same(t, "lastVersion and the generation", fmt.Sprint(config.Status.LastVersion, config.Generation), "1 1")
	same(t, "the config's own image", config.Spec.Strategy.SourceStrategy.From.Name, "ruby:3")
	same(t, "the events", fmt.Sprint(written[0].Type, " ", written[1].Type), "BuildInstantiated Created")
	same(t, "their command", written[0].Command, written[1].Command)
}

func TestARefusedRequestTakesNoNumber(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.configure("ruby", onRuby)
	p.configure("binary", "source: {type: Binary}, strategy: {type: Docker}")
	p.configure("paused", plain)
	p.Must(p.Patch(configKey("paused"), `{"metadata":{"annotations":{"openshift.io/build-config.paused":"true"}}}`))
	written := len(p.Log)

	for _, test := range []struct {
		config, request string
		code            int32
		words           string
	}{
		{"absent", "{}", http.StatusNotFound, `buildconfigs.build.openshift.io "absent" not found`},
		{"shop", "{metadata: {name: ruby}}", http.StatusBadRequest, "does not match the name on the URL"},
		{"shop", "{lastVersion: 3}", http.StatusConflict, "for lastVersion 3, and it is 0"},
		{"shop", "{env: [{name: 'a=b'}]}", http.StatusUnprocessableEntity, "dockerStrategy.env[0].name"},
		{"shop", "{revision: {git: {commit: --upload-pack=x}}}", http.StatusUnprocessableEntity, "revision.git.commit"},
		{"shop", "{sourceStrategyOptions: {incremental: true}}", http.StatusBadRequest, "for the Source strategy"},
		{"ruby", "{}", http.StatusNotFound, `"ruby:3" not found`},
		{"binary", "{}", http.StatusBadRequest, "needs an upload"},
		{"paused", "{}", http.StatusConflict, "paused"},
	} {
		p.refused(p.Do(posting(configKey(test.config), "instantiate", test.request)), test.code, test.words)
	}

	same(t, "the number of events", len(p.Log), written)
}

func TestNumbersStepOverBuildsThatAreThere(t *testing.T) {
	p := newProject(t)
	p.configure("shop", plain)
	p.Must(p.Create(build.Builds, "default", named("shop-1", plain)))
	p.Must(p.Create(build.Builds, "default", named("shop-2", plain)))
	same(t, "the name", p.start("shop").Name, "shop-3")
	same(t, "lastVersion", p.config("shop").Status.LastVersion, 3)
}

func TestLongNamesThatBeginAlikeKeepApart(t *testing.T) {
	p := newProject(t)
	stem := strings.Repeat("a", 62) + "-" + strings.Repeat("b.", 94) + "c"

	for _, name := range []string{stem + "x", stem + "y"} {
		p.configure(name, plain)

		made := p.start(name)
		same(t, "the end of the name", made.Name[len(made.Name)-2:], "-1")
		same(t, "the label", made.Labels[buildv1.BuildConfigLabel], strings.Repeat("a", 62))
		same(t, "the annotation", made.Annotations[buildv1.BuildConfigAnnotation], name)
		same(t, "the reason", made.Status.Reason, build.ReasonReady)
	}
}

func TestACloneKeepsItsImagesAndTakesTheNextNumber(t *testing.T) {
	p := newProject(t)
	p.tag("default", "ruby:3", "example.com/ruby:3.0")
	p.configure("shop", onRuby)
	p.Must(p.move(p.start("shop", "revision: {git: {commit: abc}}").Name, "Failed"))
	p.tag("default", "ruby:3", "example.com/ruby:3.1")

	p.Must(p.Do(posting(buildKey("shop-1"), "clone", "{env: [{name: A}]}")))
	p.expect("shop-1 Failed", "shop-2 New WaitingForBuilder")

	same(t, "the clone", p.Get(buildKey("shop-2")).Get(`[spec.strategy.sourceStrategy.from.name,spec.revision.git.commit,`+
		`spec.strategy.sourceStrategy.env.0.name,metadata.annotations.openshift\.io/build\.clone-of]`).Raw,
		`["example.com/ruby:3.0","abc","A","shop-1"]`)
	same(t, "lastVersion", p.config("shop").Status.LastVersion, 2)
}

func TestAClonesNameDoesNotGrowWithoutAConfig(t *testing.T) {
	p := newProject(t)
	name := p.Must(p.Create(build.Builds, "default", named("alone", plain))).GetName()

	for range 3 {
		name = p.Must(p.Do(posting(buildKey(name), "clone", "{}"))).GetName()
		same(t, name+" is the first name and ten digits", regexp.MustCompile(`^alone-\d{10}$`).MatchString(name), true)
	}

	same(t, "the number of builds", len(p.builds()), 4)
}

func TestACustomBuildIsToldItsImage(t *testing.T) {
	p := newProject(t)
	p.tag("default", "tool:latest", "example.com/tool:1")
	p.configure("shop", "strategy: {customStrategy: {from: {kind: ImageStream, name: tool}}}")

	variable := p.start("shop").Spec.Strategy.CustomStrategy.Env[0]
	same(t, "the variable", variable.Name+"="+variable.Value, "OPENSHIFT_CUSTOM_BUILD_BASE_IMAGE=example.com/tool:1")
}

func TestSecretsArePickedByRegistry(t *testing.T) {
	p := newProject(t)
	p.Must(p.Create("secrets", "default", `{metadata: {name: hub}, type: kubernetes.io/dockercfg,
		stringData: {.dockercfg: '{"https://index.docker.io/v1/": {}}'}}`))
	p.Must(p.Create("secrets", "default", `{metadata: {name: own}, type: kubernetes.io/dockerconfigjson,
		stringData: {.dockerconfigjson: '{"auths": {"example.com:5000": {}}}'}}`))
	p.Must(p.Create("serviceaccounts", "default",
		`{metadata: {name: ci}, secrets: [{name: absent}, {name: own}], imagePullSecrets: [{name: hub}]}`))
	p.configure("shop", `serviceAccount: ci, strategy: {dockerStrategy: {from: {kind: DockerImage, name: library/ruby}}},
		source: {images: [{from: {kind: DockerImage, name: example.com/assets}, as: [assets]}]},
		output: {to: {kind: DockerImage, name: 'example.com:5000/shop'}}`)

	same(t, "the secrets", p.Get(buildKey(p.start("shop").Name)).Get(
		"[spec.strategy.dockerStrategy.pullSecret.name,spec.source.images.0.pullSecret,spec.output.pushSecret.name]").Raw,
		`["hub","own"]`)
}
