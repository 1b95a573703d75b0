package image_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
)

func TestResolve(t *testing.T) {
	shop := newWorld(t)
	shop.push("latest", 1)
	shop.push("latest", 2)
	shop.expect("ok", "PATCH "+app, `{"spec":{"dockerImageRepository":"local/app","tags":[
{"name":"near","referencePolicy":{"type":"Local"},"from":{"kind":"ImageStreamTag","name":"latest"}},
{"name":"far","referencePolicy":{"type":"Local"},"from":{"kind":"DockerImage","name":"ruby:3"}}]}}`)

	for from, want := range map[corev1.ObjectReference]string{
		{Kind: image.DockerImage, Name: "ruby"}:                           "ruby",
		{Kind: image.StreamTag, Name: "app"}:                              shop.pullSpec(2),
		{Kind: image.StreamTag, Name: "app:near"}:                         "local/app@" + digest(2),
		{Kind: image.StreamTag, Name: "app:far"}:                          "ruby:3",
		{Kind: image.StreamImage, Name: "app@1"}:                          shop.pullSpec(1),
		{Kind: image.StreamImage, Name: "app"}:                            "",
		{Kind: image.StreamTag, Name: "app:absent"}:                       "",
		{Kind: image.StreamTag, Name: "app:latest", Namespace: "default"}: "",
	} {
		if got, err := image.Resolve(shop, "shop", from); got != want || apierrors.IsNotFound(err) != (want == "") {
			t.Errorf("%s %s: got %q, %v, want %q", from.Kind, from.Name, got, err, want)
		}
	}
}

func TestAuthorizeUse(t *testing.T) {
	reader := kinds.ReadAs(&kinds.Subject{Actor: events.Actor{Name: "shop"}}, newWorld(t))

	for namespace, forbidden := range map[string]bool{"": false, "here": false, "shop": false, "default": true} {
		from := corev1.ObjectReference{Kind: image.StreamTag, Name: "app:1", Namespace: namespace}
		if err := image.AuthorizeUse(reader, "here", from); apierrors.IsForbidden(err) != forbidden {
			t.Errorf("a stream of %q gave %v", namespace, err)
		}
	}
}

func TestPullSpecs(t *testing.T) {
	for spec, valid := range map[string]bool{
		"ruby": true, "localhost:5000/a/b:1.0": true, "[::1]:5000/a": true, "a/b/c/d:v@" + digest(1): true, "a/b@0123abcd": true,
		"": false, "a/Ruby": false, "a:": false, "a@": false, "a@sha256:12": false, "a b": false, "https://a/b": false,
		"a\n": false, "a@b@c": false, "a@" + strings.Repeat("b", 2000): false,
	} {
		problems := image.ValidateReference(field.NewPath("from"), &corev1.ObjectReference{Kind: image.DockerImage, Name: spec})
		if (len(problems) == 0) != valid {
			t.Errorf("%.40q gave %v", spec, problems)
		}
	}
}

// FuzzReference holds that a valid reference into a stream names one, and is text.
func FuzzReference(f *testing.F) {
	for _, name := range []string{"app:latest", "app@sha256:1", "a:b:c", "@", "a/b:c", "a@\xe2"} {
		f.Add(name)
	}

	f.Fuzz(func(t *testing.T, name string) {
		for kind, separator := range map[string]string{image.StreamTag: ":", image.StreamImage: "@", image.DockerImage: ""} {
			from := corev1.ObjectReference{Kind: kind, Name: name}
			if len(image.ValidateReference(nil, &from)) > 0 {
				continue
			}

			stream, named := image.StreamOf("shop", from)
			if named != (separator != "") || !strings.HasPrefix(name, stream.Name+separator) || !events.IsText(name) {
				t.Errorf("%s %q names %v", kind, name, stream)
			}
		}
	})
}
