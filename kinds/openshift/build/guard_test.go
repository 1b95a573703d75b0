package build_test

import (
	"fmt"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/enginetest"
)

// member returns a way to send commands as the user "dev", who has a role in the project.
func (p *project) member(role string) func(events.Command) enginetest.Result {
	user, token := p.Must(p.Create(rbac.Users, "", "metadata: {name: dev}")), oauth.ObjectName("dev")
	p.Must(p.Create(rbac.AccessTokens, "",
		fmt.Sprintf("{metadata: {name: %s}, clientName: test, userName: dev, userUID: %s}", token, user.GetUID())))
	p.grant("default", role)

	return func(command events.Command) enginetest.Result {
		command.Credential = &events.Credential{Token: token}

		return p.Do(command)
	}
}

func (p *project) grant(namespace, role string) {
	p.Must(p.Create(rbac.RoleBindings, namespace, fmt.Sprintf(
		"{metadata: {name: %q}, roleRef: {kind: ClusterRole, name: %[1]q}, subjects: [{kind: User, name: dev}]}", role)))
}

func patching(key events.Key, patch string) events.Command {
	return events.Command{Action: events.Patch, Target: key, MediaType: string(types.MergePatchType), Payload: []byte(patch)}
}

const custom = "strategy: {customStrategy: {from: {kind: DockerImage, name: tool}}}"

func TestACustomBuildTakesAGrantByEveryWay(t *testing.T) {
	p := newProject(t)
	send := p.member("admin")
	p.configure("tool", custom)
	p.start("tool")
	p.start("tool")
	p.Must(send(posting(configKey(""), "", named("shop", plain))))
	p.Must(send(posting(configKey("shop"), "instantiate", "{}")))
	p.Must(send(patching(buildKey("tool-2"), `{"status":{"cancelled":true}}`)))

	ways := []events.Command{
		posting(configKey(""), "", named("own", custom)),
		posting(buildKey(""), "", named("own", custom)),
		posting(configKey("tool"), "instantiate", "{}"),
		posting(buildKey("tool-1"), "clone", "{}"),
		patching(configKey("tool"), `{"spec":{"runPolicy":"Parallel"}}`),
		patching(buildKey("tool-1"), `{"metadata":{"labels":{"a":"b"}}}`),
		patching(configKey("shop"),
			`{"spec":{"strategy":{"type":"Custom","dockerStrategy":null,"customStrategy":{"from":{"name":"tool:1"}}}}}`),
	}

	for _, way := range ways {
		p.refused(send(way), http.StatusForbidden, "build strategy Custom is not allowed")
	}

	p.grant("default", "system:build-strategy-custom")

	for _, way := range ways {
		p.Must(send(way))
	}
}

func TestABuilderReportsAndDoesNothingElse(t *testing.T) {
	p := newProject(t)
	send := p.member("system:image-builder")
	p.configure("tool", custom)

	p.Must(send(reporting("tool-1", p.start("tool").ResourceVersion, "status: {phase: Running}")))
	p.refused(send(patching(buildKey("tool-1"), "{}")), http.StatusForbidden, "cannot patch")
	p.refused(send(posting(buildKey("tool-1"), "clone", "{}")), http.StatusForbidden, "builds/clone")
	p.expect("tool-1 Running")
}

func TestAnotherProjectsStreamsTakeItsPermission(t *testing.T) {
	p := newProject(t)
	send := p.member("edit")
	p.Must(p.Create("namespaces", "", "metadata: {name: base}"))

	const (
		theirs = "{namespace: base, name: 'ruby:3'}"
		pushes = plain + ", output: {to: " + theirs + "}"
	)

	pulls := []string{
		fromGit + ", strategy: {sourceStrategy: {from: " + theirs + "}}",
		"source: {images: [{as: [a], from: " + theirs + "}]}, strategy: {type: Docker}",
		plain + ", triggers: [{type: ImageChange, imageChange: {from: " + theirs + "}}]",
	}
	create := func(resource, spec string) enginetest.Result {
		return send(posting(events.Key{Resource: resource, Namespace: "default"}, "",
			"{metadata: {generateName: a}, spec: {"+spec+"}}"))
	}

	for _, spec := range append(pulls, pushes) {
		p.refused(create(build.Configs, spec), http.StatusForbidden, `in the namespace "base"`)
	}

	p.refused(create(build.Builds, pulls[0]), http.StatusForbidden, `in the namespace "base"`)

	p.configure("shop", pulls[0])
	p.Must(send(patching(configKey("shop"), `{"metadata":{"labels":{"a":"b"}}}`)))
	p.refused(send(patching(configKey("shop"), `{"spec":{"source":{"git":{"ref":"mine"}}}}`)), http.StatusForbidden, "base")

	p.grant("base", "system:image-puller")

	for _, spec := range pulls {
		p.Must(create(build.Configs, spec))
	}

	p.refused(create(build.Configs, pushes), http.StatusForbidden, `cannot update resource "imagestreams/layers"`)
	p.grant("base", "system:image-builder")
	p.Must(create(build.Configs, pushes))
}

func TestAConfigFollowsAnotherProjectOnlyWhileItMay(t *testing.T) {
	p := newProject(t)
	send := p.member("edit")
	p.Must(p.Create("namespaces", "", "metadata: {name: base}"))
	p.grant("base", "system:image-puller")
	p.tag("base", "ruby:3", "example.com/ruby:3.0")
	p.Must(send(posting(configKey(""), "", named("shop", fromGit+", runPolicy: Parallel, triggers: [{type: ImageChange}], "+
		"strategy: {sourceStrategy: {from: {namespace: base, name: 'ruby:3'}}}"))))
	p.expect("shop-1" + ready)

	p.Must(p.Delete(events.Key{Resource: rbac.RoleBindings, Namespace: "base", Name: "system:image-puller"}))
	p.tag("base", "ruby:3", "example.com/ruby:3.1")

	claim := send(patching(configKey("shop"),
		`{"metadata":{"annotations":{"decklog/stream-sponsors":"{\"base/ruby\":\"admin\"}"}}}`))
	same(t, "the sponsors", p.Must(claim).GetAnnotations()["decklog/stream-sponsors"], `{"base/ruby":"dev"}`)
	same(t, "the count of warnings", len(claim.Warnings), 1)
	p.refused(send(posting(configKey("shop"), "instantiate", "{}")), http.StatusForbidden, "no longer follows")
	p.expect("shop-1" + ready)

	p.openTo("base")
	p.expect("shop-1"+ready, "shop-2"+ready)
	same(t, "the image", p.imageOf("shop-2"), "example.com/ruby:3.1")
}

// openTo lets the project's service accounts pull from another.
func (p *project) openTo(namespace string) {
	p.Must(p.Create(rbac.RoleBindings, namespace, `{metadata: {name: pullers},
		roleRef: {kind: ClusterRole, name: "system:image-puller"}, subjects: [{kind: Group, name: "system:serviceaccounts:default"}]}`))
}
