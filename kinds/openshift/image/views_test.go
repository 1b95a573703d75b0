package image_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
)

func TestATagCanBeWrittenBeforeItHasAnImage(t *testing.T) {
	shop := newWorld(t)

	const (
		tag  = "imagestreamtags/ruby:3"
		body = `{metadata: {name: "ruby:3", labels: {a: b}}, tag: {from: {kind: DockerImage, name: "ruby:3"}}}`
	)

	shop.expect("ok", "POST imagestreamtags", body)
	shop.has("imagestreams/ruby", "[metadata.labels.a,spec.tags.0.name]", `["b","3"]`)
	shop.has(tag, "kind", "")
	shop.has("imagetags/ruby:3", "status.items.0.dockerImageReference", "ruby:3")

	shop.expect("409", "POST imagestreamtags", body)
	shop.expect("ok", "PATCH "+tag, `{"tag":{"reference":true}}`)
	shop.has("imagestreams/ruby", "spec.tags.0.reference", "true")

	shop.expect("ok", "DELETE "+tag, "")
	shop.has("imagestreams/ruby", "[spec.tags,status.tags]", "[]")
	shop.expect("404", "DELETE "+tag, "")

	if last := shop.Log[len(shop.Log)-1]; last.Type != image.Untagged {
		t.Errorf("the log says %s", last.Type)
	}
}

func TestAnInvalidTagNamesItsOwnFields(t *testing.T) {
	shop := newWorld(t)

	shop.writesNothing(func() {
		shop.expect("422 metadata.name", "POST imagestreamtags", `metadata: {name: app}`)
		shop.expect("422 tag.name", "POST imagestreamtags", `{metadata: {name: "app:a"}, tag: {name: b}}`)
		shop.expect("422 metadata.annotations", "POST imagestreamtags", `metadata: {name: "app:a", annotations: {"a b": c}}`)
		shop.expect("422 spec", "POST imagetags", `metadata: {name: "app:a"}`)
		shop.expect("422 spec.from.kind", "POST imagetags", `{metadata: {name: "app:a"}, spec: {from: {name: b}}}`)
		shop.tag("422 tag.from.name", "a", "ImageStreamImage app@1")
		shop.expect("405", "DELETE imagestreamimages/app@1", "")
	})
}

func TestTaggingAgainUndoesAPush(t *testing.T) {
	shop := newWorld(t)
	shop.push("v1", 1)
	shop.tag("ok", "live", "ImageStreamImage app@1")
	shop.push("live", 2)

	shop.writesNothing(func() { shop.expect("ok", "PUT imagestreamtags/app:live", shop.shown("imagestreamtags/app:live")) })
	shop.expect("ok", "PATCH imagestreamtags/app:live", `{"metadata":{"annotations":{"a":"b"}}}`)
	shop.hasHistory("live", 2, 1)

	stale := shop.shown("imagestreamtags/app:live")

	shop.tag("ok", "live", "ImageStreamImage app@1")
	shop.hasHistory("live", 1, 2, 1)
	shop.expect("409", "PUT imagestreamtags/app:live", stale)
}

func TestAnnotationsOfATagCanBeChangedInEitherPlace(t *testing.T) {
	shop := newWorld(t)
	shop.push("v1", 1)

	for _, step := range [][2]string{
		{`{"metadata":{"annotations":{"a":"1","b":"1"}}}`, `{"a":"1","b":"1"}`},
		{`{"tag":{"annotations":{"a":"2"}}}`, `{"a":"2","b":"1"}`},
		{`{"metadata":{"annotations":{"a":"3","b":null}}}`, `{"a":"3"}`},
	} {
		shop.expect("ok", "PATCH imagestreamtags/app:v1", step[0])

		for _, path := range []string{"metadata", "tag", "image.metadata"} {
			shop.has("imagestreamtags/app:v1", path+".annotations", step[1])
		}
	}

	shop.expect("ok", "PATCH imagetags/app:v1", `{"spec":null}`)
	shop.has(app, "spec.tags", "")
	shop.hasHistory("v1", 1)

	if result := shop.expect("ok", "PATCH imagetags/app:v1", `{"metadata":{"labels":{"a":"b"}}}`); len(result.Warnings) != 1 {
		t.Errorf("ignored labels gave the warnings %v", result.Warnings)
	}
}

func TestTagsAreListedInOrder(t *testing.T) {
	shop := newWorld(t)
	shop.owning("acme").push("z", 1)
	shop.push("v1", 1)
	shop.tag("ok", "v1", "ImageStreamImage app@1")
	shop.tag("ok", "bare", "DockerImage ruby")
	shop.expect("ok", "POST imagestreamtags", `{metadata: {name: "app-b:v1"}, tag: {from: {kind: ImageStreamTag, name: "app:v1"}}}`)

	for plural, want := range map[string][]string{
		"imagestreamtags": {"acme/app:z", "shop/app-b:v1", "shop/app:v1"},
		"imagetags":       {"acme/app:z", "shop/app-b:v1", "shop/app:bare", "shop/app:v1"},
	} {
		kind, _, _ := shop.target(plural)

		var got []string
		for record := range kind.View(shop.reader()).Scan(kinds.Query{}) {
			got = append(got, record.Key.Namespace+"/"+record.Key.Name)
		}

		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", plural, diff)
		}
	}
}

func TestAnImageIsFoundByAPrefixOfItsID(t *testing.T) {
	shop := newWorld(t)
	shop.push("a", 11)
	shop.push("a", 12)
	shop.push("b", 12)

	for _, id := range []string{"11", "sha256:11", digest(11)} {
		shop.has("imagestreamimages/app@"+id, "metadata.name", "app@"+digest(11))
	}

	shop.has("imagestreamimages/app@12", "image.dockerImageReference", shop.pullSpec(12))

	for path, want := range map[string]metav1.StatusReason{
		"imagestreamimages/app@1":    metav1.StatusReasonConflict,
		"imagestreamimages/app@2":    metav1.StatusReasonNotFound,
		"imagestreamimages/absent@1": metav1.StatusReasonNotFound,
		"imagestreamimages/app@":     metav1.StatusReasonBadRequest,
		"imagestreamtags/app":        metav1.StatusReasonBadRequest,
		"imagestreamtags/app:c":      metav1.StatusReasonNotFound,
	} {
		kind, key, _ := shop.target(path)
		if err := kind.Missing(shop.reader(), key); shop.shown(path) != "" || apierrors.ReasonForError(err) != want {
			t.Errorf("%s gave %v, want %s", path, err, want)
		}
	}
}

func TestRows(t *testing.T) {
	shop := newWorld(t)
	shop.push("a-tag-with-a-long-name", 1)

	for _, tag := range []string{"b", "c-tag-with-a-long-name", "d"} {
		shop.tag("ok", tag, "ImageStreamTag a-tag-with-a-long-name")
	}

	shop.tag("ok", "e", "ImageStreamTag nothing")
	shop.expect("ok", "POST imagestreams", `{metadata: {name: wide}, spec: {dockerImageRepository: a/b, tags: [
{name: a-tag-with-a-long-name, from: {kind: DockerImage, name: a}}, {name: b, reference: true, from: {kind: DockerImage, name: b}},
{name: c-tag-with-a-long-name, from: {kind: DockerImage, name: c}}, {name: d, from: {kind: DockerImage, name: d}}]}}`)

	for path, want := range map[string]string{
		"imagestreams/wide":                    "|wide|a/b|a-tag-with-a-long-name,b + 2 more...|5 minutes ago",
		"images/" + digest(1):                  "|" + digest(1) + "|" + shop.pullSpec(1),
		"imagestreamtags/app:b":                "|app:b|" + shop.pullSpec(1) + "|5 minutes ago|" + digest(1),
		"imagetags/app:a-tag-with-a-long-name": "|app:a-tag-with-a-long-name|Push|image/" + digest(1) + "|1|5 minutes ago",
		"imagetags/app:e":                      "|app:e|Track|nothing|0|",
		"imagetags/wide:b":                     "|wide:b|Ref|b|1|5 minutes ago",
	} {
		kind, key, _ := shop.target(path)

		var got strings.Builder
		for _, column := range kind.Columns {
			fmt.Fprint(&got, "|", column.Cell(kind.View(shop.reader()).Get(key), time.Now().Add(5*time.Minute)))
		}

		if got.String() != want {
			t.Errorf("%s: got %s, want %s", path, &got, want)
		}
	}
}
