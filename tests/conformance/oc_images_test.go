package conformance

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/decklog/decklog/tests/servers"
)

const imageAPI = "/apis/image.openshift.io/v1"

// pushImage records a push to a tag of the stream "app" as a registry would, and returns the image's digest.
func (a account) pushImage(tag, hexDigit string) string {
	a.t.Helper()
	digest := "sha256:" + strings.Repeat(hexDigit, 64)
	a.feeding(fmt.Sprintf(`{"apiVersion":"image.openshift.io/v1","kind":"ImageStreamMapping","metadata":{"name":"app"},
"tag":%q,"image":{"metadata":{"name":%[2]q},"dockerImageReference":"registry.example.com/shop/app@%[2]s",
"dockerImageMetadata":{"Architecture":"riscv64","Config":{"Env":["MOTD=hello"]}}}}`, tag, digest)).run("create -f -")
	return digest
}

func (a account) tagPointsAt(digest, tag string) {
	a.t.Helper()
	a.shows(digest, "istag/"+tag, "{.image.metadata.name}")
}

func TestOcTagsImages(t *testing.T) {
	t.Parallel()
	user := newAccount(t).loggedIn()
	user.newProject()
	contains(t, user.run("create imagestream app"), "created")
	first := user.pushImage("latest", "1")

	contains(t, user.run("tag app:latest app:stable release:v1"), "Tag app:stable set to app@"+first, "Tag release:v1 set")
	contains(t, user.run("tag --alias app:latest app:edge"), "set up to track")
	second := user.pushImage("latest", "2")
	user.tagPointsAt(first, "app:stable")
	user.tagPointsAt(first, "release:v1")
	user.tagPointsAt(second, "app:edge")

	user.run("tag app@" + second + " app:stable")
	user.shows(second+" "+first, "itag/app:stable", "{.status.items[*].image}")
	contains(t, user.fails("tag app@sha256:"+strings.Repeat("3", 64)+" app:stable"), "not found")

	user.run("tag --source=docker --reference registry.example.com/ruby:3 app:base")
	user.run("tag --scheduled --reference-policy=local registry.example.com/ruby:4 app:next")
	user.run("tag app:base app:copy")
	user.run("create imagestreamtag app:tool --from-image=registry.example.com/tool:1")
	user.shows("registry.example.com/ruby:3", "itag/app:copy", "{.status.items[0].dockerImageReference}")
	user.shows("true Local", "itag/app:next", "{.spec.importPolicy.scheduled} {.spec.referencePolicy.type}")
	user.run("annotate istag/app:stable description=Tested")
	user.run("set image-lookup app")

	contains(t, user.run("get is"), "IMAGE REPOSITORY", "TAGS", "UPDATED", "release", " ago")
	contains(t, user.run("get all"), "imagestream.image.openshift.io/app")
	contains(t, user.run("get istag"), "IMAGE REFERENCE", "app:edge", "registry.example.com/shop/app@"+second)
	contains(t, user.run("get itag"), "Push", "Track", "Ref", "Scheduled")
	contains(t, user.run("get isimage app@111 --output=wide"), "app@"+first)
	contains(t, user.run("describe is app"), "local=true", "Tested", "tagged from app@"+second, first)
	contains(t, user.run("describe istag app:stable"), "riscv64", "MOTD=hello")
	contains(t, user.run("describe isimage app@"+first), "riscv64")

	contains(t, user.run("tag -d app:edge app:base"), "Deleted tag", "app:edge", "app:base")
	user.run("delete istag app:stable app:next app:copy")
	user.shows("latest tool", "is/app", "{.status.tags[*].tag}")
	contains(t, user.fails("tag -d app:edge"), "not found")
}

func TestOcTagsAcrossProjects(t *testing.T) {
	t.Parallel()
	owner, guest := newAccount(t).loggedIn(), newAccount(t).loggedIn()
	project := owner.newProject()
	guest.newProject()
	owner.run("create imagestream app")
	digest := owner.pushImage("latest", "4")

	contains(t, guest.fails("tag "+project+"/app@"+digest+" app:v1"), "cannot get resource")
	contains(t, guest.fails("get images"), "images.image.openshift.io is forbidden")
	owner.run("policy add-role-to-user view " + guest.name)
	guest.run("tag " + project + "/app:latest app:v1")
	guest.shows("riscv64", "istag/app:v1", "{.image.dockerImageMetadata.Architecture}")

	for _, tool := range []string{"oc", "kubectl"} {
		contains(t, newTerminal(t, tool).run("get images"), "IMAGE REFERENCE", digest)
	}

	shared := uniqueName()
	expect[object](t, subject, http.StatusCreated, post(imageAPI+"/namespaces/openshift/imagestreams", yamlType,
		[]byte(`{metadata: {name: `+shared+`}, spec: {tags: [{name: v1, from: {kind: DockerImage, name: "ruby:3"}}]}}`)))
	contains(t, guest.run("get is --namespace=openshift"), shared)
	guest.run("tag openshift/" + shared + ":v1 app:base")
	contains(t, guest.fails("delete is "+shared+" --namespace=openshift"), "forbidden")
}

// TestCorpusImageStreams takes those that stand alone or in a list. Those of templates have to be processed first.
func TestCorpusImageStreams(t *testing.T) {
	t.Parallel()
	beyondPeer(t)
	for _, era := range []string{"legacy", "modern"} {
		paths, err := filepath.Glob(filepath.Join(servers.ReferenceFor(t, "corpus/"+era, "the corpus of image streams"), "*"))
		must(t, err)
		accepted := 0
		for _, path := range paths {
			for _, stream := range streamsIn(t, path) {
				checkStreamIsAccepted(t, path, stream)
				accepted++
			}
		}
		t.Logf("%s: %d image streams", era, accepted)
		same(t, era+" has image streams", accepted > 0, true)
	}
}

func streamsIn(t *testing.T, path string) (streams []object) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	var file object
	must(t, kubeyaml.Unmarshal(content, &file))
	items, _ := file["items"].([]any)
	for _, item := range append(items, any(file)) {
		if candidate, _ := item.(object); candidate["kind"] == "ImageStream" {
			streams = append(streams, candidate)
		}
	}
	return streams
}

// checkStreamIsAccepted expects every tag that has a source to point at something.
func checkStreamIsAccepted(t *testing.T, path string, stream object) {
	t.Helper()
	sent := &unstructured.Unstructured{Object: stream}
	sent.SetAPIVersion("image.openshift.io/v1")
	sent.SetResourceVersion("")
	sent.SetNamespace(createNamespace(t, subject, uniqueName()))
	body, err := sent.MarshalJSON()
	must(t, err)
	created := expect[object](t, subject, http.StatusCreated, post(imageAPI+"/namespaces/"+sent.GetNamespace()+"/imagestreams", "", body))

	sourced := 0
	tags, _ := field(stream, "spec", "tags").([]any)
	for _, tag := range tags {
		if wanted, _ := tag.(object); wanted["from"] != nil {
			sourced++
		}
	}
	histories, _ := field(created, "status", "tags").([]any)
	same(t, path+": tags of "+sent.GetName()+" with a history", len(histories), sourced)
}
