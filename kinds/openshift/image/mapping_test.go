package image_test

import (
	"strings"
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/rbac"
)

const author = "image.dockerImageMetadata.Author"

func TestAMappingIsOneCommand(t *testing.T) {
	shop := newWorld(t)
	before := len(shop.Log)

	reply := shop.expect("ok", "POST imagestreammappings", `{metadata: {name: app}, tag: v1, image: {dockerImageReference: a/b,
metadata: {name: x, labels: {a: b}, finalizers: [a.example/hold], resourceVersion: "7"}}}`)
	if reply.Object.GetKind() != "Status" || !reply.Created {
		t.Errorf("the reply is %v", reply.Object)
	}

	first, last := shop.Log[before], shop.Log[len(shop.Log)-1]
	if first.Resource != image.Images || last.Type != image.Pushed || first.Command != last.Command {
		t.Errorf("the events run from %v to %v", first.Key, last.Key)
	}

	shop.has("images/x", "[dockerImageMetadata,dockerImageMetadataVersion,metadata.labels.a,metadata.finalizers]", `[{},"1.0","b"]`)
}

func TestARefusedMappingWritesNothing(t *testing.T) {
	shop := newWorld(t)
	shop.grant("view", "viewer")
	viewer := shop.as("viewer")

	const line, valid = "POST imagestreammappings", `tag: a, image: {metadata: {name: x}, dockerImageReference: x}}`

	shop.writesNothing(func() {
		shop.expect("404", line, `{metadata: {name: absent}, `+valid)
		viewer.expect("403", line, `{metadata: {name: app}, `+valid)
		shop.expect("422 metadata.name tag image.metadata.name image.dockerImageReference", line, `{}`)
		shop.expect("422 tag image.metadata.name image.dockerImageReference image.dockerImageMetadata", line,
			`{metadata: {name: app}, tag: .a, image: {metadata: {name: a/b}, dockerImageReference: "x@", dockerImageMetadata: 1}}`)
	})
}

func TestClaimingADigestNeitherRevealsNorAltersIt(t *testing.T) {
	shop := newWorld(t)
	rival := shop.owning("rival")

	shop.push("v1", 1)
	rival.push("v1", 1)
	rival.push("v2", 2)
	shop.push("v2", 2)

	for _, owner := range []client{shop, rival} {
		for _, view := range []string{"imagestreamtags/app:v1", "imagetags/app:v2", "imagestreamimages/app@1", "imagestreamimages/app@2"} {
			if owner.has(view, author, owner.project); strings.Contains(owner.shown(view), "ownerReferences") {
				t.Errorf("%s names the shared Image", view)
			}
		}
	}

	shop.has("images/"+digest(1), "dockerImageReference", shop.pullSpec(1))
	rival.expect("403", "PATCH images/"+digest(1), `{"dockerImageReference":"evil"}`)

	// Nor does passing the digest on to a second project, or writing it into a status.
	second := rival.owning("second")
	rival.grant("view", "second")
	second.tag("ok", "v1", "ImageStreamTag app:v1 rival")
	second.has("imagestreamtags/app:v1", author, "rival")

	shop.push("secret", 3)
	second.Must(second.Create(rbac.Roles, "second",
		`{metadata: {name: admin}, rules: [{apiGroups: ["*"], resources: [imagestreams/status], verbs: [patch]}]}`))
	second.Must(second.Create(rbac.RoleBindings, "second",
		`{metadata: {name: status}, roleRef: {kind: Role, name: admin}, subjects: [{kind: User, name: second}]}`))
	second.expect("ok", "PATCH "+app+"/status",
		`{"status":{"tags":[{"tag":"guess","items":[{"dockerImageReference":"x","image":"`+digest(3)+`"}]}]}}`)
	second.has("imagestreamtags/app:guess", "image.[metadata.name,dockerImageMetadata]", `["`+digest(3)+`",{}]`)
}

func TestTaggingFromAnotherProjectTakesPermission(t *testing.T) {
	shop := newWorld(t)
	shop.push("v1", 1)

	guest := shop.owning("guest")
	refusal := guest.tag("422 tag.from", "v1", "ImageStreamTag app:v1 shop").Err.Error()

	if absent := guest.tag("422 tag.from", "v1", "ImageStreamTag xyz:v1 shop").Err.Error(); strings.ReplaceAll(absent, "xyz", "app") != refusal {
		t.Errorf("the refusals tell which stream exists:\n%s\n%s", refusal, absent)
	}

	guest.expect("422 spec.tags[0].from", "PATCH "+app,
		`{"spec":{"tags":[{"name":"v1","from":{"kind":"ImageStreamImage","name":"1","namespace":"shop"}}]}}`)

	shop.grant("system:image-puller", "guest")
	guest.tag("ok", "v1", "ImageStreamImage app@1 shop")

	// The tag is the guest's own from then on.
	shop.Must(shop.Delete(events.Key{Resource: "namespaces", Name: "shop"}))
	shop.Collect()
	guest.expect("ok", "PATCH "+app, `{"metadata":{"labels":{"a":"b"}}}`)
	guest.has("imagestreamtags/app:v1", author, "shop")
}

func TestEveryoneReadsTheSharedProject(t *testing.T) {
	shop := newWorld(t)
	shared := shop.as(rbac.Administrator)
	shared.project = "openshift"
	shared.expect("ok", "POST imagestreams", "metadata: {name: app}")
	shared.push("v1", 1)

	shop.tag("ok", "base", "ImageStreamTag app:v1 openshift")
	shop.hasHistory("base", 1)

	shop.project = "openshift"
	shop.tag("403", "v1", "DockerImage evil")
}

func TestDeletingAnImageFreesItsDescriptions(t *testing.T) {
	shop := newWorld(t)
	root := shop.as(rbac.Administrator)

	shop.push("v1", 1)
	root.expect("ok", "DELETE images/"+digest(1), "")
	shop.push("v1", 1)
	shop.Collect()
	shop.has("imagestreamtags/app:v1", author, "shop")

	root.expect("ok", "DELETE images/"+digest(1), "")
	shop.Collect()
	shop.has("imagestreamtags/app:v1", "image.[dockerImageReference,dockerImageMetadata]", `["`+shop.pullSpec(1)+`",{}]`)

	for record := range shop.Scan(kinds.Query{Scope: events.Scope{Namespace: "shop"}}) {
		if record.Key.Name == digest(1) {
			t.Errorf("%v is left", record.Key)
		}
	}
}

func TestAPushFillsInWhatABareOneLeftOut(t *testing.T) {
	shop := newWorld(t)

	for _, metadata := range []string{"{}", "{Author: first}", "{Author: second}", "{}"} {
		shop.expect("ok", "POST imagestreammappings", `{metadata: {name: app}, tag: v1,
image: {metadata: {name: x}, dockerImageReference: a/b, dockerImageMetadata: `+metadata+`}}`)
	}

	shop.has("imagestreamtags/app:v1", author, "first")
}
