package image_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	imagev1 "github.com/openshift/api/image/v1"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/projections/enginetest"
)

// shelf stands for a builder and its registries: it has the number of the image that each pull spec stands for.
type shelf map[string]int

func (s shelf) find(from string) (status imagev1.ImageImportStatus) {
	if s[from] == 0 {
		status.Status = metav1.Status{Status: metav1.StatusFailure, Reason: metav1.StatusReasonNotFound, Message: "no " + from}

		return status
	}

	repository, _, _ := strings.Cut(from, ":")
	status.Image = &imagev1.Image{DockerImageReference: repository + "@" + digest(s[from])}
	status.Image.Name, status.Image.DockerImageMetadata.Raw = digest(s[from]), []byte(`{"Author":"registry"}`)

	return status
}

func (s shelf) answer(errand *image.Errand) {
	spec, status := &errand.Import.Spec, &errand.Import.Status
	for _, wanted := range spec.Images {
		status.Images = append(status.Images, s.find(wanted.From.Name))
	}

	if spec.Repository == nil {
		return
	}

	status.Repository = &imagev1.RepositoryImportStatus{Status: s.find(spec.Repository.From.Name + ":latest").Status}

	for from := range s {
		if tag, within := strings.CutPrefix(from, spec.Repository.From.Name+":"); within {
			found := s.find(from)
			found.Tag = tag
			status.Repository.Images = append(status.Repository.Images, found)
		}
	}
}

func (c client) plan(body string) *image.Errand {
	c.t.Helper()

	errand := &image.Errand{}
	if err := json.Unmarshal(c.expect("ok", "POST imagestreamimports", body).Preview, errand); err != nil {
		c.t.Fatal(err)
	}

	return errand
}

// record answers an errand, and returns the reply.
func (c client) record(want string, errand *image.Errand, from shelf) gjson.Result {
	c.t.Helper()
	from.answer(errand)

	command, err := errand.Command()
	if err != nil {
		c.t.Fatal(err)
	}

	if !errand.Background {
		command.Credential = c.credential
	}

	result := c.Do(command)
	if got := result.Verdict(); got != want {
		c.t.Fatalf("the import is %s (%v), want %s", got, result.Err, want)
	}

	return gjson.ParseBytes(result.Preview)
}

func importOf(stream, from string) string {
	return fmt.Sprintf(`{metadata: {name: %s}, spec: {import: true, images: [{from: {kind: DockerImage, name: %q}}]}}`, stream, from)
}

func (c client) stream() *kinds.Record {
	return c.Get(events.Key{Resource: image.Streams, Namespace: c.project, Name: "app"})
}

func (c client) importDue(occasion image.Occasion, from shelf) {
	c.t.Helper()

	for _, errand := range image.Due(c.stream(), occasion) {
		c.record("ok", errand, from)
	}
}

func (c client) hasOccasions(want ...image.Occasion) {
	c.t.Helper()

	if got := image.Occasions(c.stream()); !slices.Equal(got, want) {
		c.t.Errorf("the occasions are %v, want %v", got, want)
	}
}

// withBuilders is [newWorld] once a builder has been seen.
func withBuilders(t *testing.T) client {
	t.Helper()

	c := newWorld(t)
	c.Must(c.Patch(config.ImagesKey, `{"metadata":{"annotations":{"decklog/background-import":"true"}}}`))

	return c
}

func TestAnImportCreatesTheStreamAndItsRepeatWritesNothing(t *testing.T) {
	t.Parallel()

	for _, c := range []client{newWorld(t), withBuilders(t)} {
		for _, stream := range []string{"app", "new"} {
			request := importOf(stream, "a.test/ruby:3")

			reply := c.record("ok", c.plan(request), shelf{"a.test/ruby:3": 1})
			if got := reply.Get("[kind,status.images.0.tag,status.import.spec.tags.0.from.name]").Raw; got !=
				`["ImageStreamImport","3","a.test/ruby:3"]` {
				t.Errorf("the reply has %s", got)
			}

			c.has("imagetags/"+stream+":3", "status.items.#.image", `["`+digest(1)+`"]`)
			c.has("imagestreamtags/"+stream+":3", "image.dockerImageMetadata.Author", "registry")
			c.writesNothing(func() { c.record("ok", c.plan(request), shelf{"a.test/ruby:3": 1}) })
		}

		c.hasOccasions()
	}
}

func TestAnImportThatOnlyLooksWritesNothingAndAClientsStatusIsDropped(t *testing.T) {
	t.Parallel()

	c := newWorld(t)
	c.writesNothing(func() {
		errand := c.plan(`{metadata: {name: app}, spec: {images: [{from: {kind: DockerImage, name: "a.test/ruby:3"}}]},
status: {images: [{image: {metadata: {name: forged}}}]}}`)

		if reply := c.record("ok", errand, shelf{"a.test/ruby:3": 1}); reply.Get("status.images.#.image.metadata.name").Raw !=
			`["`+digest(1)+`"]` {
			t.Errorf("the reply is %s", reply)
		}
	})
}

func TestAMalformedImportIsRefused(t *testing.T) {
	t.Parallel()

	c := newWorld(t)
	c.expect("422 spec.images", "POST imagestreamimports", `{metadata: {name: app}}`)
	c.expect("422 metadata.name", "POST imagestreamimports", importOf("App", "ruby"))
	c.expect("422 spec.images[0].from.name", "POST imagestreamimports", importOf("app", "not a pull spec"))
	c.expect("422 spec.repository.from.name", "POST imagestreamimports",
		`{metadata: {name: app}, spec: {repository: {from: {kind: DockerImage, name: "ruby:3"}}}}`)
	c.expect("422 spec.images[1].to.name", "POST imagestreamimports", `{metadata: {name: app}, spec: {import: true, images: [
{from: {kind: DockerImage, name: "ruby:3"}}, {from: {kind: DockerImage, name: "perl:3"}}]}}`)

	c.grant("view", "viewer")
	c.as("viewer").expect("403", "POST imagestreamimports", importOf("app", "ruby:3"))
}

func TestAnImportConflictsWithAnEditAndNotWithAPush(t *testing.T) {
	t.Parallel()

	c, from := newWorld(t), shelf{"a.test/ruby:3": 1}
	request := func() string {
		return importOf(fmt.Sprintf(`app, resourceVersion: "%s"`, c.stream().Position), "a.test/ruby:3")
	}

	stale, errand := request(), c.plan(request())
	c.push("other", 2)
	c.record("ok", errand, from)
	c.expect("409", "POST imagestreamimports", stale)

	errand = c.plan(request())
	c.tag("ok", "3", "DockerImage a.test/perl:5")
	c.record("409", errand, from)
}

func TestATagWaitsForItsImportAndKeepsItsImageThroughAFailure(t *testing.T) {
	t.Parallel()

	c := withBuilders(t)
	c.tag("ok", "base", "DockerImage a.test/ruby:3")
	c.tag("ok", "edge", "ImageStreamTag app:base")
	c.has("imagestreams/app", "status.tags", "")
	c.hasOccasions(image.Wanted)

	c.importDue(image.Wanted, shelf{"a.test/ruby:3": 1})
	c.hasHistory("edge", 1)
	c.hasOccasions()

	c.tag("ok", "base", "DockerImage a.test/ruby:4")
	c.importDue(image.Wanted, nil)
	c.has("imagestreamtags/app:base", "conditions.0.[type,status,reason]", `["ImportSuccess","False","NotFound"]`)
	c.hasHistory("base", 1)
	c.hasOccasions(image.Failed)
	c.writesNothing(func() { c.importDue(image.Failed, nil) })

	c.importDue(image.Failed, shelf{"a.test/ruby:4": 2})
	c.has("imagestreamtags/app:base", "conditions", "")
	c.hasHistory("edge", 2, 1)

	c.expect("ok", "PATCH imagetags/app:base", `{"spec":{"importPolicy":{"scheduled":true}}}`)
	c.hasOccasions(image.Scheduled)
	c.writesNothing(func() { c.importDue(image.Scheduled, shelf{"a.test/ruby:4": 2}) })
	c.importDue(image.Scheduled, shelf{"a.test/ruby:4": 3})
	c.hasHistory("base", 3, 2, 1)

	c.expect("ok", "PATCH imagetags/app:base", `{"spec":{"importPolicy":{"importMode":"PreserveOriginal"}}}`)
	c.hasOccasions(image.Wanted)

	c.expect("ok", "PATCH imagetags/app:base", `{"spec":{"reference":true}}`)
	c.has("imagetags/app:base", "status.items.0.dockerImageReference", "a.test/ruby:4")
	c.hasOccasions()
}

func TestATagThatChangedMeanwhileIsLeftAlone(t *testing.T) {
	t.Parallel()

	c, from := withBuilders(t), shelf{"a.test/ruby:3": 1}

	for _, change := range []func(){
		func() { c.tag("ok", "base", "DockerImage a.test/ruby:4") },
		func() { c.push("base", 2) },
		func() { c.expect("ok", "DELETE imagetags/app:base", "") },
	} {
		c.tag("ok", "base", "DockerImage a.test/ruby:3")
		errand := image.Due(c.stream(), image.Wanted)[0]
		change()
		c.writesNothing(func() { c.record("ok", errand, from) })
	}
}

func TestAStreamsRepositoryIsImportedOnce(t *testing.T) {
	t.Parallel()

	c := withBuilders(t)
	c.push("built", 9)
	c.expect("ok", "PATCH imagestreams/app", `{"spec":{"dockerImageRepository":"a.test/ruby","tags":[
{"name":"3","annotations":{"tags":"builder"}}, {"name":"own","from":{"kind":"ImageStreamTag","name":"built"}}]}}`)

	c.importDue(image.Wanted, nil)
	c.hasOccasions(image.Failed)
	c.writesNothing(func() { c.importDue(image.Failed, nil) })

	c.importDue(image.Failed, shelf{"a.test/ruby:latest": 1, "a.test/ruby:3": 1, "a.test/ruby:own": 2, "a.test/ruby:built": 2})
	c.hasOccasions()
	c.hasHistory("latest", 1)
	c.hasHistory("own", 9)
	c.hasHistory("built", 9)
	c.has("imagestreamtags/app:3", "[metadata.annotations.tags,tag.from.name]", `["builder","a.test/ruby:3"]`)

	c.expect("ok", "PATCH imagestreams/app", `{"spec":{"dockerImageRepository":"a.test/perl"}}`)
	c.hasOccasions(image.Wanted)
}

func TestAnImportOverrulesWhatItsOwnProjectWasToldAndNoOther(t *testing.T) {
	t.Parallel()

	c := newWorld(t)
	bank := c.owning("bank")
	bank.push("latest", 1)
	c.push("latest", 1)

	reply := c.record("ok", c.plan(importOf("app", "a.test/ruby:3")), shelf{"a.test/ruby:3": 1})
	if strings.Contains(reply.Raw, "bank") {
		t.Errorf("the reply tells of another project: %s", reply)
	}

	c.has("imagestreamtags/app:latest", "image.dockerImageMetadata.Author", "registry")
	bank.has("imagestreamtags/app:latest", "image.dockerImageMetadata.Author", "bank")
	c.has("images/"+digest(1), "dockerImageReference", bank.pullSpec(1))
}

func TestTheInternalRegistryAndTheAllowedOnesAreRespected(t *testing.T) {
	t.Parallel()

	c := withBuilders(t)
	bank := c.owning("bank")
	c.Must(c.Patch(config.ImagesKey, `{"status":{"internalRegistryHostname":"own.test"}}`, "status"))

	code := func(from string) int64 {
		return c.record("ok", c.plan(importOf("app", from)), shelf{from: 1}).Get("status.images.0.status.code").Int()
	}

	if own, other := code("own.test/shop/app:a"), code("OWN.test/bank/app:b"); own != 0 || other != 403 {
		t.Errorf("the project's own repository gives %d, and another's %d", own, other)
	}

	if lookup := image.Due(c.stream(), image.Failed)[0].Lookup(c.reader()); lookup.Spec.Images[0].From.Name != "" ||
		len(lookup.Open) > 0 {
		t.Errorf("a builder is asked %+v", lookup)
	}

	// The right of one user is not that of the project.
	bank.grant("view", "shop")
	c.importDue(image.Failed, shelf{"OWN.test/bank/app:b": 1})
	c.has("imagetags/app:b", "status.conditions.0.reason", "Forbidden")

	if got := code("OWN.test/bank/app:b"); got != 0 {
		t.Errorf("a viewer of the other project gets %d", got)
	}

	c.Must(c.Patch(config.ImagesKey, `{"spec":{"allowedRegistriesForImport":[{"domainName":"*.a.test"}]}}`))

	if listed, other := code("eu.a.test/ruby:c"), code("b.test/ruby:d"); listed != 0 || other != 403 {
		t.Errorf("a listed registry gives %d, and another %d", listed, other)
	}
}

func TestALookupHasTheProjectsPullSecretsAndNoOthers(t *testing.T) {
	t.Parallel()

	c := newWorld(t)
	c.owning("bank")

	secret := func(project, metadata, kind string) enginetest.Result {
		return c.Create("secrets", project, fmt.Sprintf(
			`{metadata: {%s}, type: %q, stringData: {.dockerconfigjson: "{}", extra: x}}`, metadata, kind))
	}

	const pull = "kubernetes.io/dockerconfigjson"

	c.Must(secret("shop", "name: wanted", pull))
	c.Must(secret("shop", "name: opaque", "Opaque"))
	c.Must(secret("shop", `name: excluded, annotations: {openshift.io/image.excludeSecret: "true"}`, pull))
	c.Must(secret("bank", "name: foreign", pull))

	if got := c.plan(importOf("app", "ruby:3")).Lookup(c.reader()).Secrets; len(got) != 1 || got[0].Name != "wanted" ||
		len(got[0].Data) != 1 {
		t.Errorf("a builder is sent %v", got)
	}
}
