package kinds

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/document"
)

// AnyItem stands, in the path of a secret, for each item of a list.
const AnyItem = "#"

// ChangeCause is the annotation in which kubectl's --record keeps a whole command line.
const ChangeCause = "kubernetes.io/change-cause"

const lastAppliedPath = `metadata.annotations.kubectl\.kubernetes\.io/last-applied-configuration`

// copies are the annotations in which clients repeat what they sent.
var copies = []string{corev1.LastAppliedConfigAnnotation, ChangeCause}

// Secrecy is where objects hold secrets: paths, each a list of keys. The empty path is the whole object.
type Secrecy [][]string

// WholeBody is the secrecy of a [Kind.Sealed] kind.
var WholeBody = Secrecy{{}}

// Secrecy returns where the kind's objects hold secrets, or nil if they hold none.
func (k *Kind) Secrecy() Secrecy {
	if k.Sealed {
		return WholeBody
	}

	var secrecy Secrecy
	for _, path := range k.Secrets {
		secrecy = append(secrecy, strings.Split(path, "."))
	}

	return secrecy
}

// IsSealed reports whether a record's event was sealed.
func (r *Registry) IsSealed(record *Record) bool {
	versions := r.byResource[record.Key.Resource]

	return versions != nil && versions[0].Secrecy().In(record.JSON) != nil
}

// SecrecyOf returns what must not be shown of an event's body. That is all of a sealed one, unless its kind says less.
func (r *Registry) SecrecyOf(event *events.Event) Secrecy {
	if !event.Sealed {
		return nil
	}

	if r == nil || r.byResource[event.Resource] == nil || r.Must(event.Resource).Secrets == nil {
		return WholeBody
	}

	secrecy := r.Must(event.Resource).Secrecy()
	for _, name := range copies {
		secrecy = append(secrecy, []string{"metadata", "annotations", name})
	}

	return secrecy
}

// Covers reports whether the value at a path is a secret, is part of one, or could hold one.
func (s Secrecy) Covers(path []string) bool {
	return slices.ContainsFunc(s, func(secret []string) bool {
		shared := min(len(secret), len(path))

		return slices.Equal(secret[:shared], path[:shared])
	})
}

// In returns the secrets in an object's JSON, as JSON. Those in kubectl's record of what it applied count too,
// since that can outlive the field.
func (s Secrecy) In(object []byte) (secrets []string) {
	if len(s) == 0 {
		return nil
	}

	whole := gjson.ParseBytes(object)
	applied := gjson.Parse(whole.Get(lastAppliedPath).Str)

	for _, path := range s {
		secrets = appendFound(appendFound(secrets, whole, path), applied, path)
	}

	return secrets
}

func appendFound(found []string, value gjson.Result, path []string) []string {
	switch {
	case value.Type == gjson.Null || value.Raw == `""`:
		return found
	case len(path) == 0:
		return append(found, value.Raw)
	case path[0] != AnyItem:
		return appendFound(found, value.Get(path[0]), path[1:])
	}

	for _, item := range value.Array() {
		found = appendFound(found, item, path[1:])
	}

	return found
}

// WithoutSecrets returns a record less the values at [Kind.Secrets] and the annotations that may repeat them. They
// are left out, not masked, so that applying the result cannot set a secret to the mask.
func (k *Kind) WithoutSecrets(record *Record) *Record {
	secrecy := k.Secrecy()
	if secrecy.In(record.JSON) == nil {
		return record
	}

	object, err := k.Decode(record)
	if err != nil {
		panic(err) // every stored object can be decoded
	}

	for _, path := range secrecy {
		remove(object.Content, path)
	}

	for _, name := range copies {
		delete(object.Annotations, name)
	}

	return k.Present(object)
}

func remove(value document.Value, path []string) {
	switch value := value.(type) {
	case []document.Value:
		for _, item := range value {
			if path[0] == AnyItem && len(path) > 1 {
				remove(item, path[1:])
			}
		}
	case document.Tree:
		if len(path) == 1 {
			delete(value, path[0])
		} else {
			remove(value[path[0]], path[1:])
		}
	}
}
