package compare

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// Manager is the field manager of every write. It is Argo CD's, so that each can take over from the other.
	Manager = "argocd-controller"
	// ShapeAnnotation is a digest of which fields a manifest has and which are empty, but not of values. It goes on an object
	// that has no last-applied annotation. Managed fields do not look inside an atomic list, so without it a field that was
	// removed there could not be told from a default.
	ShapeAnnotation = "decklog.io/applied-shape"
)

var serverSetMetadata = []string{
	"creationTimestamp", "deletionGracePeriodSeconds", "deletionTimestamp", "generation", "managedFields",
	"resourceVersion", "selfLink", "uid",
}

// Recorded returns a manifest as a client-side apply sends it: with itself in the last-applied annotation.
func Recorded(desired *manifest.Object) (*manifest.Object, error) {
	object := writable(desired)

	record, err := document.Encode(object.Object)
	if err != nil {
		return nil, err
	}

	annotate(object, corev1.LastAppliedConfigAnnotation, string(record)+"\n")

	return object, nil
}

// Shaped returns a manifest as a server-side apply or a replace sends it: with the [ShapeAnnotation].
func Shaped(desired *manifest.Object) *manifest.Object {
	object := writable(desired)
	annotate(object, ShapeAnnotation, shapeOf(desired))

	return object
}

// Patch returns the three-way patch that takes a live object to a [Recorded] one. Its errors may quote either.
func Patch(recorded, live *manifest.Object) (types.PatchType, []byte, error) {
	var sides [3][]byte

	for i, side := range []*manifest.Object{lastApplied(live), recorded, live} {
		if side == nil {
			continue
		}

		var err error
		if sides[i], err = json.Marshal(side.Object); err != nil {
			return "", nil, err
		}
	}

	// A strategic patch confuses items that share a key, and would never converge. A pod's lists cannot change in any case.
	goType := builtIn(recorded)
	if at := (slot{goType: goType}); goType != nil &&
		(recorded.GetKind() == "Pod" || !repeatsKey(at, recorded.Object) && !repeatsKey(at, live.Object)) {
		patch, err := strategicpatch.CreateThreeWayMergePatch(sides[0], sides[1], sides[2],
			strategicpatch.PatchMetaFromStruct{T: goType}, true)

		return types.StrategicMergePatchType, patch, err
	}

	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(sides[0], sides[1], sides[2])

	return types.MergePatchType, patch, err
}

// lastApplied is nil if there is no record, or none that can be read. The next apply then writes one.
func lastApplied(live *manifest.Object) *manifest.Object {
	last, err := document.ReadTree([]byte(manifest.Annotation(live, corev1.LastAppliedConfigAnnotation)))
	if err != nil {
		return nil
	}

	return writable(&manifest.Object{Object: last})
}

// writable returns a copy without what only a server or an apply may set.
func writable(object *manifest.Object) *manifest.Object {
	metadata, _ := object.Object["metadata"].(map[string]any)
	if object = (&manifest.Object{Object: maps.Clone(object.Object)}); metadata != nil {
		metadata = maps.Clone(metadata)
		object.Object["metadata"] = metadata
	}

	// These go before the copy is made, since managedFields alone are half of a live object.
	for _, name := range serverSetMetadata {
		delete(metadata, name)
	}

	object = object.DeepCopy()
	metadata, _ = object.Object["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, ShapeAnnotation)

	// An empty map would be recorded, and its later absence would remove the annotations of others.
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}

	if manifest.KeyOf(object).GroupKind == manifest.Secret {
		foldStringData(object)
	}

	return object
}

// essence returns a copy of the part that is compared.
func essence(object *manifest.Object) *manifest.Object {
	object = writable(object)
	delete(object.Object, "status")

	return object
}

// foldStringData does what the server would, so that a key which leaves stringData also leaves the Secret. What is not a
// string stays, for the server to refuse.
func foldStringData(secret *manifest.Object) {
	plain, _ := secret.Object["stringData"].(map[string]any)
	if secret.Object["data"] == nil && len(plain) > 0 {
		secret.Object["data"] = map[string]any{}
	}

	data, isMap := secret.Object["data"].(map[string]any)

	for name, value := range plain {
		if text, isText := value.(string); isMap && (isText || value == nil) {
			data[name] = base64.StdEncoding.EncodeToString([]byte(text))
			delete(plain, name)
		}
	}

	if plain != nil && len(plain) == 0 {
		delete(secret.Object, "stringData")
	}
}

func annotate(object *manifest.Object, name, value string) {
	// It fails only on metadata that is not a map, which no server accepts.
	_ = unstructured.SetNestedField(object.Object, value, "metadata", "annotations", name)
}

// shapeOf prefers the annotation, which [KeepIgnored] sets before it adds fields that are not the manifest's.
func shapeOf(desired *manifest.Object) string {
	digest := sha256.New()
	writeShape(digest, essence(desired).Object)

	return cmp.Or(manifest.Annotation(desired, ShapeAnnotation), hex.EncodeToString(digest.Sum(nil)[:8]))
}

func writeShape(to io.Writer, value any) {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			fmt.Fprintf(to, "%q%t{", name, isZero(value[name]))
			writeShape(to, value[name])
			fmt.Fprint(to, "}")
		}
	case []any:
		for _, item := range value {
			writeShape(to, item)
			fmt.Fprint(to, ",")
		}
	}
}
