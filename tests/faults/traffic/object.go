package traffic

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"hash/crc32"
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

// The resources that the clients use, as the log names them.
const (
	ConfigMaps = "configmaps"
	Secrets    = "secrets"
	Namespaces = "namespaces"
	Tokens     = "oauthaccesstokens.oauth.openshift.io"
)

// Key names an object or, without a name, a collection.
type Key struct{ Resource, Namespace, Name string }

func (k Key) String() string { return path.Join(k.Resource, k.Namespace, k.Name) }

// Collection returns the key less its name.
func (k Key) Collection() Key { return Key{Resource: k.Resource, Namespace: k.Namespace} }

// Named returns the key of an object in the collection.
func (k Key) Named(name string) Key { return Key{k.Resource, k.Namespace, name} }

// Path returns the key's place in the Kubernetes API.
func (k Key) Path() string {
	root := "/api/v1"
	plural, group, grouped := strings.Cut(k.Resource, ".")
	if grouped {
		root = "/apis/" + group + "/v1"
	}
	if k.Namespace != "" {
		root += "/namespaces/" + k.Namespace
	}
	return path.Join(root, plural, k.Name)
}

// Content is the part of an object that clients choose. No two writes send the same value or note.
type Content struct {
	// Value is set by a create or an update. Note is set by a patch, which must leave the value as it is.
	Value, Note string
	// Colour is the label that selectors go by.
	Colour string
	// Owner is the uid in the owner reference.
	Owner string
}

// Object is one version of an object, reduced to what is compared.
type Object struct {
	Content

	Namespace, Name, UID string
	Version              int64
	Deleting             bool
	// Digest covers every byte of a ConfigMap but its type and its version.
	Digest uint32
}

func (o Object) String() string {
	if o == (Object{}) {
		return "nothing"
	}
	return fmt.Sprintf("%s@%d%+v (uid %.8s, digest %08x)", o.Name, o.Version, o.Content, o.UID, o.Digest)
}

// ParseObject reads an object as the API serves it, or as the log stores it: without a version.
func ParseObject(resource string, body gjson.Result) Object {
	// A part of the body would keep all of it in memory.
	text := func(from gjson.Result, path string) string { return strings.Clone(from.Get(path).Str) }
	metadata := body.Get("metadata")
	object := Object{
		Content: Content{
			Value: text(body, "data.value"), Note: text(body, "data.note"),
			Colour: text(metadata, "labels.colour"), Owner: text(metadata, "ownerReferences.0.uid"),
		},
		Namespace: text(metadata, "namespace"), Name: text(metadata, "name"), UID: text(metadata, "uid"),
		Version: metadata.Get("resourceVersion").Int(), Deleting: metadata.Get("deletionTimestamp").Exists(),
	}
	switch resource {
	case Secrets:
		value, _ := base64.StdEncoding.DecodeString(object.Value) // What does not decode equals nothing that was sent.
		object.Value = string(value)
	case ConfigMaps:
		_, rest, _ := bytes.Cut([]byte(strings.TrimSpace(body.Raw)), []byte(`"metadata":{`))
		object.Digest = crc32.ChecksumIEEE(bytes.TrimPrefix(rest, fmt.Appendf(nil, `"resourceVersion":"%d",`, object.Version)))
	}
	return object
}

// ownerName is that of the ConfigMap which a dependent, named OWNER.N, belongs to.
func ownerName(dependent string) string { return strings.TrimSuffix(dependent, path.Ext(dependent)) }

// manifest is the body of a create or an update.
func manifest(call *Call) []byte {
	metadata := fmt.Sprintf(`"name":%q,"labels":{"colour":%q}`, call.Key.Name, call.Sent.Colour)
	if call.At != 0 {
		metadata += fmt.Sprintf(`,"resourceVersion":"%d"`, call.At)
	}
	if call.Sent.Owner != "" {
		metadata += fmt.Sprintf(
			`,"ownerReferences":[{"apiVersion":"v1","kind":"ConfigMap","name":%q,"uid":%q,"blockOwnerDeletion":true}]`,
			ownerName(call.Key.Name), call.Sent.Owner)
	}
	value := call.Sent.Value
	if call.Key.Resource == Secrets {
		value = base64.StdEncoding.EncodeToString([]byte(value))
	}
	return fmt.Appendf(nil, `{"metadata":{%s},"data":{"value":%q}}`, metadata, value)
}
