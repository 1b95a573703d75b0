package build_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
)

func TestDefaults(t *testing.T) {
	p := newProject(t)
	p.configure("shop", fromGit+`, strategy: {sourceStrategy: {from: {kind: ImageStream, name: ruby}}}, output: {to: {name: shop}},
		triggers: [{type: github, github: {secret: s3cret}}, {type: imageChange}]`)

	for path, want := range map[string]string{
		"[source.type,strategy.type,runPolicy]":                   `["Git","Source","Serial"]`,
		"[successfulBuildsHistoryLimit,failedBuildsHistoryLimit]": `[5,5]`,
		"strategy.sourceStrategy.from":                            `{"kind":"ImageStreamTag","name":"ruby:latest"}`,
		"output.to":                                               `{"kind":"ImageStreamTag","name":"shop:latest"}`,
		"triggers":                                                `[{"github":{"secret":"s3cret"},"type":"GitHub"},{"imageChange":{},"type":"ImageChange"}]`,
	} {
		same(t, path, p.Get(configKey("shop")).Get("spec."+path).Raw, want)
	}

	same(t, "whether a config with a webhook is sealed", p.Log[len(p.Log)-1].Sealed, true)

	p.Must(p.Do(events.Command{
		Action: events.Create, Target: configKey(""), Legacy: true, MediaType: document.YAML, Payload: []byte(named("old", plain)),
	}))
	same(t, "the limit of a config made by the legacy path", p.config("old").Spec.FailedBuildsHistoryLimit, nil)
}

func TestEachProblemHasItsField(t *testing.T) {
	p := newProject(t)

	const docker = ", strategy: {type: Docker}"

	for spec, want := range map[string]string{
		"source: {dockerfile: FROM x}" + docker:                                              "",
		"source: {type: None}" + docker:                                                      "",
		"source: {git: {uri: 'git@example.com:a/b.git', httpProxy: '10.0.0.1:80'}}" + docker: "",
		"strategy: {jenkinsPipelineStrategy: {jenkinsfile: x}}":                              "",
		plain + ", triggers: [{type: GitLab, gitlab: {secretReference: {name: hook}}}]":      "",

		"":                                        "source strategy.type",
		fromGit + ", strategy: {type: Magic}":     "strategy.type",
		fromGit + ", strategy: {type: Source}":    "strategy.sourceStrategy",
		"strategy: {type: Custom}":                "strategy.customStrategy",
		"strategy: {jenkinsPipelineStrategy: {}}": "strategy.jenkinsPipelineStrategy.jenkinsfile",
		"source: {type: Git}" + docker:            "source.git",
		"source: {git: {}, binary: {}}" + docker:  "source.binary source.git.uri",

		"source: {git: {uri: 'http://[', ref: --all}, contextDir: a/../..}" + docker: "source.git.uri source.git.ref source.contextDir",
		"source: {binary: {asFile: a/b}, sourceSecret: {}}" + docker:                 "source.binary.asFile source.sourceSecret.name",
		"source: {images: [{from: {name: 'a1:b'}, paths: [{sourcePath: a, destinationDir: /b}]}]}" + docker: "" +
			"source.images[0].paths[0].sourcePath source.images[0].paths[0].destinationDir",

		fromGit + ", strategy: {type: Docker, customStrategy: {}}":     "strategy.customStrategy",
		fromGit + ", strategy: {sourceStrategy: {from: {name: ruby}}}": "strategy.sourceStrategy.from.name",
		fromGit + ", strategy: {dockerStrategy: {dockerfilePath: ../x, volumes: [{name: a, source: {type: Secret}}]}}": "" +
			"strategy.dockerStrategy.dockerfilePath strategy.dockerStrategy.volumes[0].source.secret " +
			"strategy.dockerStrategy.volumes[0].mounts",

		plain + ", revision: {}, output: {to: {kind: Pod, name: a}}":            "revision.type output.to.kind",
		plain + ", postCommit: {script: a, command: [b]}, runPolicy: Sometimes": "runPolicy postCommit.script",
		plain + ", completionDeadlineSeconds: 0, failedBuildsHistoryLimit: -1":  "completionDeadlineSeconds failedBuildsHistoryLimit",
		plain + ", triggers: [{}, {type: GitHub}, {type: Generic, generic: {}}]": "" +
			"triggers[0].type triggers[1].github triggers[2].generic.secret",
		plain + ", triggers: [{type: ImageChange}]": "triggers[0].imageChange.from",
		onRuby + ", triggers: [{type: ImageChange}, {type: ImageChange, imageChange: {from: {name: 'ruby:3'}}}]": "" +
			"triggers[1].imageChange.from",
		plain + ", triggers: [" + strings.Repeat("{type: ConfigChange},", 101) + "]": "triggers",
	} {
		var fields []string

		if result := p.Create(build.Configs, "default", "{metadata: {generateName: a}, spec: {"+spec+"}}"); result.Err != nil {
			p.refused(result, http.StatusUnprocessableEntity, "")

			for _, cause := range result.Refusal.Details.Causes {
				fields = append(fields, strings.TrimPrefix(cause.Field, "spec."))
			}
		}

		same(t, "what is wrong with "+spec, strings.Join(fields, " "), want)
	}
}

func TestTriggersThatCannotFireAreKeptWithAWarning(t *testing.T) {
	p := newProject(t)
	result := p.Create(build.Configs, "default", named("shop", fromGit+
		", strategy: {sourceStrategy: {from: {kind: DockerImage, name: ruby}}}, triggers: [{type: Nightly}, {type: ImageChange}]"))

	same(t, "the warnings", strings.Join(result.Warnings, "; "),
		`spec.triggers[0]: "Nightly" is no known type of trigger; spec.triggers[1]: only an ImageStreamTag can be watched`)
	same(t, "the number of triggers", len(p.config("shop").Spec.Triggers), 2)
	p.expect()
}
