package harness

import (
	"cmp"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
)

// References are how a request named what an application depends on, each as it was spelled.
type References struct {
	Agent              string   `json:"agentIdentifier"`
	Cluster            string   `json:"clusterIdentifier,omitzero"`
	Repository         string   `json:"repoIdentifier,omitzero"`
	Repositories       []string `json:"repoIdentifiers,omitempty"`
	SkipRepoValidation bool     `json:"skipRepoValidation,omitzero"`
}

func nonEmpty(reference string) []string {
	if reference == "" {
		return nil
	}

	return []string{reference}
}

// Beside is what only Harness knows of an application. It is kept in [argocd.HarnessAnnotation].
type Beside struct {
	// Scope is the project in which the references were made. It is the AppProject that says where the application is.
	Scope Scope `json:"scope"`
	References

	// Namespace is the one that the application declared, if that is not its agent's.
	Namespace string `json:"namespace,omitzero"`
	// Default is the AppProject that stands in for "default", if the application asked for that.
	Default string  `json:"default,omitzero"`
	Ksonnet Ksonnet `json:"ksonnet,omitzero"`
}

var besidePath = "metadata.annotations." + gjson.Escape(argocd.HarnessAnnotation)

// BesideOf returns what is kept beside an application, which is nothing if it has never been written by Harness's API.
func BesideOf(application *kinds.Record) *Beside {
	beside := new(Beside)

	if kept := application.Get(besidePath); kept.Exists() {
		_ = json.Unmarshal([]byte(kept.Str), beside) // nobody but decklog writes it
	}

	return beside
}

// spec returns a stored spec as it was sent. It does not change the original.
func (b *Beside) spec(stored document.Tree) document.Tree {
	spec := maps.Clone(stored)
	b.Ksonnet.addTo(spec)

	if b.Default != "" && spec["project"] == b.Default {
		spec["project"] = argocd.DefaultProject
	}

	return spec
}

// ShownApplication is an application as Harness knows it.
type ShownApplication struct {
	Beside
	Times

	// JSON is in Argo CD's form. It has nothing of decklog's in its metadata, and its spec is as it was sent.
	JSON []byte
}

// ShowApplication copies the stored bytes, and decodes only a spec that it must add to.
func ShowApplication(record *kinds.Record, served bool) *ShownApplication {
	whole := gjson.ParseBytes(argocd.ShownOnce(record, served))
	shown := &ShownApplication{Beside: *BesideOf(record), JSON: make([]byte, 0, len(whole.Raw))}

	shown.JSON = appendMembers(shown.JSON, whole, func(out []byte, name string, value gjson.Result) []byte {
		switch {
		case name == "metadata":
			created := value.Get("creationTimestamp")
			shown.note(created.Time(), gjson.Result{})

			return append(append(appendMembers(out, value, shown.appendMetadata), `,"creationTimestampTs":`...), created.Raw...)
		case name == "spec" && (shown.Ksonnet.Source != nil || shown.Ksonnet.Sources != nil):
			stored, _ := document.TreeOf(jsontext.Value(value.Raw)) // it is a stored object
			spec, _ := document.Encode(shown.spec(stored))

			return append(out, spec...)
		case name == "spec" && shown.Default != "":
			return appendMembers(out, value, shown.appendSpec)
		default:
			return append(out, value.Raw...)
		}
	})

	return shown
}

func (s *ShownApplication) appendSpec(out []byte, name string, value gjson.Result) []byte {
	if name == "project" && value.Str == s.Default {
		return append(out, `"`+argocd.DefaultProject+`"`...)
	}

	return append(out, value.Raw...)
}

func (s *ShownApplication) appendMetadata(out []byte, name string, value gjson.Result) []byte {
	switch name {
	case "namespace":
		out, _ = jsontext.AppendQuote(out, cmp.Or(s.Namespace, value.Str)) // both came as JSON

		return out
	case "managedFields":
		s.note(s.Created, value)

		return out
	case "annotations":
		own := appendMembers(out, value, func(out []byte, name string, text gjson.Result) []byte {
			if name == argocd.HarnessAnnotation {
				return out
			}

			return append(out, text.Raw...)
		})
		if len(own) == len(out)+len("{}") {
			return out
		}

		return own
	}

	return append(out, value.Raw...)
}

// appendMembers appends an object, with the value that show appends for each member, and without those that get none.
func appendMembers(out []byte, object gjson.Result, show func(out []byte, name string, value gjson.Result) []byte) []byte {
	out = append(out, '{')
	empty := len(out)

	object.ForEach(func(name, value gjson.Result) bool {
		named := out
		if len(out) > empty {
			named = append(named, ',')
		}

		named = append(append(named, name.Raw...), ':')

		if whole := show(named, name.Str, value); len(whole) > len(named) {
			out = whole
		}

		return true
	})

	return append(out, '}')
}
