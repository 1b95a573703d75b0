package build_test

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
)

// waysToASecret are specs that each name the Secret "key".
var waysToASecret = map[string]string{
	"source":   "source: {git: {uri: 'https://git.example.com/a'}, sourceSecret: {name: key}}, strategy: {type: Docker}",
	"copy":     "source: {dockerfile: x, secrets: [{secret: {name: key}}]}, strategy: {type: Docker}",
	"push":     plain + ", output: {pushSecret: {name: key}}",
	"pull":     fromGit + ", strategy: {dockerStrategy: {pullSecret: {name: key}}}",
	"env":      fromGit + ", strategy: {dockerStrategy: {env: [" + keyVariable + "]}}",
	"argument": fromGit + ", strategy: {dockerStrategy: {buildArgs: [" + keyVariable + "]}}",
	"volume": fromGit + ", strategy: {dockerStrategy: {volumes: [{name: v, mounts: [{destinationPath: /v}], " +
		"source: {type: Secret, secret: {secretName: key}}}]}}",
	"image": "source: {images: [{from: {kind: DockerImage, name: a}, as: [b], pullSecret: {name: key}}]}, strategy: {type: Docker}",
}

const keyVariable = "{name: K, valueFrom: {secretKeyRef: {name: key, key: k}}}"

// supplies creates a build, and returns what its builder would get.
func (p *project) supplies(name, spec string) *build.Supplies {
	p.t.Helper()
	p.Must(p.Create(build.Builds, "default", named(name, spec)))

	return build.SuppliesOf(p.Snapshot, p.Get(buildKey(name)))
}

func (p *project) lacks(supplies *build.Supplies, words string) {
	p.t.Helper()

	if supplies.Lack == nil || !strings.Contains(supplies.Lack.Message, words) || supplies.Build != nil {
		p.t.Errorf("the build lacks %v, want %q", supplies.Lack, words)
	}
}

func TestABuildIsSuppliedWhatItNamesAndOnlyTheLoginsOfItsAccount(t *testing.T) {
	p := newProject(t)

	for way, spec := range waysToASecret {
		p.lacks(p.supplies("early-"+way, spec), "secrets/key")
	}

	p.Must(p.Create("serviceaccounts", "default", "{metadata: {name: builder}, secrets: [{name: login}, {name: linked}]}"))
	p.Must(p.Create("secrets", "default",
		`{metadata: {name: login}, stringData: {.dockerconfigjson: '{"auths":{"a.test":{}}}', extra: x}}`))

	for _, name := range []string{"key", "linked", "other"} {
		p.Must(p.Create("secrets", "default", "{metadata: {name: "+name+"}, stringData: {k: v}}"))
	}

	for way, spec := range waysToASecret {
		given := p.supplies(way, spec)
		same(t, "the Secrets by "+way, fmt.Sprint(slices.Sorted(maps.Keys(given.Secrets)), given.Logins), "[key login] [login]")
		same(t, "the keys of the login", len(given.Secrets["login"].Data), 1)
	}
}

func TestWhoeverCannotReadASecretCannotReachItThroughABuild(t *testing.T) {
	p := newProject(t)
	p.Must(p.Create(rbac.ClusterRoles, "",
		"{metadata: {name: maker}, rules: [{apiGroups: [build.openshift.io], resources: ['*'], verbs: ['*']}]}"))
	send := p.member("maker")
	p.configure("bare", plain)
	p.configure("secretive", waysToASecret["copy"])
	p.configure("private", waysToASecret["source"])

	// The steps of a build do not see the login of its source.
	p.Must(send(posting(configKey("private"), "instantiate", "{env: [{name: A, value: b}]}")))
	p.Must(send(posting(configKey("secretive"), "instantiate", "{}")))

	ways := []events.Command{
		posting(configKey("bare"), "instantiate", "{env: ["+keyVariable+"]}"),
		posting(configKey("secretive"), "instantiate", "{env: [{name: BASH_ENV, value: x}]}"),
		posting(configKey("secretive"), "instantiate", "{binary: {asFile: Dockerfile}}"),
		posting(configKey("secretive"), "instantiate", "{revision: {git: {commit: 0123abc}}}"),
		posting(configKey("secretive"), "instantiate",
			"{from: {name: 'ruby:3'}, triggeredByImage: {kind: DockerImage, name: example.com/mine}}"),
		posting(buildKey("secretive-1"), "clone", "{dockerStrategyOptions: {buildArgs: [{name: A, value: b}]}}"),
		patching(configKey("private"), `{"spec":{"source":{"git":{"uri":"https://elsewhere.example.com/a"}}}}`),
	}

	for _, way := range ways {
		p.refused(send(way), http.StatusForbidden, `"secrets"`)
	}

	for way, spec := range waysToASecret {
		p.refused(send(posting(configKey(""), "", named(way, spec))), http.StatusForbidden, `"secrets"`)
		p.refused(send(posting(buildKey(""), "", named(way, spec))), http.StatusForbidden, `"secrets"`)
	}

	asDeployer := posting(buildKey(""), "", named("other", plain+", serviceAccount: deployer"))
	p.refused(send(asDeployer), http.StatusForbidden, "impersonate")
	p.grant("default", "edit")

	for _, way := range append(ways, asDeployer) {
		p.Must(send(way))
	}
}

func TestTheRegistryIsOpenOnlyWhereTheProjectHasRights(t *testing.T) {
	p := newProject(t)
	p.nameRegistry()
	p.Must(p.Create("namespaces", "", "metadata: {name: base}"))
	p.Must(p.Create(image.Streams, "default", "{metadata: {name: shop}, spec: {dockerImageRepository: registry.test/base/ruby}}"))
	p.Must(p.Create(image.Streams, "base", "metadata: {name: ruby}"))

	allow := func(role string) {
		p.Must(p.Create(rbac.RoleBindings, "base", fmt.Sprintf("{metadata: {name: %q}, roleRef: {kind: ClusterRole, name: %[1]q}, "+
			"subjects: [{kind: ServiceAccount, namespace: default, name: builder}]}", role)))
	}
	pull := fromGit + ", strategy: {dockerStrategy: {from: {kind: DockerImage, name: 'Registry.test:443/base/ruby:3'}}}"
	pushes := []string{
		plain + toShop,
		plain + ", output: {to: {kind: DockerImage, name: 'registry.test/base/ruby:3'}}",
		plain + ", output: {to: {namespace: base, name: ruby}}",
	}

	given := p.supplies("alone", plain)
	same(t, "what is open", fmt.Sprint(given.Registry, given.Open), "[registry.test] [default openshift]")
	p.lacks(p.supplies("barred", pull), "system:image-puller")

	allow("system:image-puller")
	same(t, "what is open to a puller", fmt.Sprint(p.supplies("puller", pull).Open), "[base base/ruby default openshift]")

	for i, push := range pushes {
		p.lacks(p.supplies(fmt.Sprint("barred-", i), push), "system:image-builder")
	}

	allow("system:image-builder")

	for i, push := range pushes {
		same(t, "what a pusher lacks", p.supplies(fmt.Sprint("pusher-", i), push).Lack, nil)
	}
}
