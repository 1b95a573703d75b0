package conformance

import (
	"context"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/distribution/reference"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/builder/registry/registrytest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

// importing has a server of its own, since a builder would import every other test's streams. It may reach one registry.
type importing struct {
	terminal

	server   *servers.Decklog
	registry *registrytest.Registry
}

func newImporting(t *testing.T) importing {
	t.Helper()
	beyondPeer(t)
	i := importing{server: servers.DecklogFor(t), registry: registrytest.New(t)}
	i.terminal = openTerminal(t, "oc", i.server.Kubeconfig)
	i.run("patch image.config cluster --type=merge",
		`--patch={"spec":{"allowedRegistriesForImport":[{"domainName":"`+i.registry.Host+`"}]}}`)
	i.namespace = createNamespace(t, i.server.Endpoint, uniqueName())
	return i
}

func (i importing) startBuilder(config registry.Config) {
	i.t.Helper()
	gateway, err := clientcmd.BuildConfigFromFlags("", i.server.Kubeconfig)
	must(i.t, err)
	ctx, stop := context.WithCancel(context.WithoutCancel(i.t.Context()))
	ended := make(chan error)
	go func() { ended <- builder.Run(ctx, builder.Config{Gateway: gateway, Registries: registry.New(config)}) }()
	i.t.Cleanup(func() { stop(); must(i.t, <-ended) })
	i.await("true", "image.config/cluster", "{.metadata.annotations.decklog/background-import}")
}

func (i importing) await(want, target, jsonPath string) {
	i.t.Helper()
	servicetest.Poll(i.t, target+" to show "+want, func() bool { return i.run("get "+target, "--output=jsonpath="+jsonPath) == want })
}

func TestOcImportsImages(t *testing.T) {
	t.Parallel()
	i := newImporting(t)
	ruby := i.registry.Host + "/base/ruby"
	first, list := i.registry.Push("base/ruby:3", "3.1"), i.registry.PushList("base/ruby:latest", "s390x", "riscv64")

	contains(t, i.fails("import-image ruby:3 --confirm --from="+ruby+":3"), "no builder is running")
	i.startBuilder(registry.Config{})

	contains(t, i.run("import-image ruby:3 --confirm --insecure --dry-run --from="+ruby+":3"), "dry run", first)
	contains(t, i.fails("get is ruby"), "not found")
	contains(t, i.fails("import-image ruby:3 --confirm --from="+ruby+":3"), "imported with errors", "--insecure")
	contains(t, i.run("describe is ruby"), "Import failed", "plain HTTP")
	contains(t, i.run("import-image ruby:3 --insecure --scheduled"), "ruby imported", "updates automatically", first, "VERSION=3.1")

	i.run("annotate image.config cluster decklog/import-interval=1s")
	i.await(i.registry.Push("base/ruby:3", "3.2")+" "+first, "itag/ruby:3", "{.status.items[*].image}")
	contains(t, i.run("describe istag ruby:3"), "VERSION=3.2", "8080/tcp")

	contains(t, i.run("import-image all --all --confirm --insecure --from="+ruby), "all:3", "all:latest", list[1])
	contains(t, i.fails("import-image none --all --confirm --insecure --from="+ruby+"-none"), "no such image")

	i.run("tag --source=docker --insecure --import-mode=PreserveOriginal " + ruby + ":latest ruby:list")
	i.await(list[0], "itag/ruby:list", "{.image.metadata.name}")
	contains(t, i.run("describe istag ruby:list"), "linux/s390x", "linux/riscv64")

	contains(t, i.run("new-app --name=web --insecure-registry --image="+ruby+":3"), "Found container image", `service "web" created`)
	i.shows("8080", "service/web", "{.spec.ports[0].port}")
	i.await("VERSION=3.2", "itag/web:3", "{.image.dockerImageMetadata.Config.Env[0]}")
}

// TestCorpusImageStreamsAreImported moves every source to the test's registry, and expects an image for every tag.
func TestCorpusImageStreamsAreImported(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(filepath.Join(servers.ReferenceFor(t, "corpus", "the corpus of image streams"), "[lm]*", "*"))
	must(t, err)
	i := newImporting(t)
	i.startBuilder(registry.Config{Insecure: []string{i.registry.Host}})
	total := 0
	for _, path := range paths {
		for _, stream := range streamsIn(t, path) {
			name, tags := uniqueName(), i.relocate(stream)
			body, err := json.Marshal(object{
				"apiVersion": "image.openshift.io/v1", "kind": "ImageStream", "metadata": object{"name": name}, "spec": stream["spec"],
			})
			must(t, err)
			i.feeding(string(body)).run("create --validate=false -f -")
			servicetest.Poll(t, "the images of "+path, func() bool {
				return strings.Count(i.run("get is "+name, "--output=jsonpath={.status.tags[*].items[0].image}"), "sha256:") == tags
			})
			total += tags
		}
	}
	t.Logf("%d tags have images", total)
	same(t, "the corpus has tags", total > 0, true)
}

// relocate pushes what a stream names, has it name that, and returns how many of its tags should get an image.
func (i importing) relocate(stream object) (count int) {
	i.t.Helper()
	pathOf := func(pullSpec string) string {
		named, err := reference.ParseNormalizedNamed(pullSpec)
		must(i.t, err)
		return strings.TrimPrefix(named.String(), reference.Domain(named)+"/")
	}
	spec, _ := stream["spec"].(object)
	repository, _ := spec["dockerImageRepository"].(string)
	if repository != "" {
		repository = pathOf(repository)
		spec["dockerImageRepository"] = i.registry.Host + "/" + repository
	}
	tags, _ := spec["tags"].([]any)
	for _, item := range tags {
		tag, _ := item.(object)
		name, _ := tag["name"].(string)
		switch from, _ := tag["from"].(object); {
		case from["kind"] == "DockerImage":
			source, _ := from["name"].(string)
			i.registry.Push(pathOf(source), name)
			from["name"] = i.registry.Host + "/" + pathOf(source)
		case from == nil && repository != "":
			i.registry.Push(repository+":"+name, name)
		case from == nil:
			continue
		}
		count++
	}
	return count
}
