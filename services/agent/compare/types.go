package compare

import (
	"encoding/json"
	"reflect"
	"strings"
	"sync"

	appsv1 "github.com/openshift/api/apps/v1"
	buildv1 "github.com/openshift/api/build/v1"
	imagev1 "github.com/openshift/api/image/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/decklog/decklog/services/agent/manifest"
)

var clusterRole = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}

// openShiftTypes leaves out Route, which some clusters serve from a definition, and so without strategic patches.
var openShiftTypes = map[schema.GroupVersionKind]reflect.Type{
	appsv1.GroupVersion.WithKind("DeploymentConfig"): reflect.TypeFor[appsv1.DeploymentConfig](),
	buildv1.GroupVersion.WithKind("BuildConfig"):     reflect.TypeFor[buildv1.BuildConfig](),
	imagev1.GroupVersion.WithKind("ImageStream"):     reflect.TypeFor[imagev1.ImageStream](),
}

// builtIn returns the Go type of a kind that takes strategic patches, or nil.
func builtIn(object *manifest.Object) reflect.Type {
	// Helm adds definitions to the scheme wherever it is linked, and their schemas cannot be walked as Go types.
	kind := object.GroupVersionKind()
	if goType := scheme.Scheme.AllKnownTypes()[kind]; goType != nil && kind.Group != manifest.Definition.Group {
		return goType
	}

	return openShiftTypes[kind]
}

// slot is what is known of a place in an object. The zero slot is one where the server stores what it is sent.
type slot struct {
	goType reflect.Type
	// omitsZero means that the server cannot tell a zero here from nothing.
	omitsZero bool
	// merged is set for a list that others may add to. Its items are told apart by mergeKey, or else by their values.
	merged   bool
	mergeKey string
}

var (
	// opaque is a place in a Go type that we do not have.
	opaque = slot{goType: reflect.TypeFor[any](), omitsZero: true}
	custom = slot{goType: reflect.TypeFor[metav1.PartialObjectMetadata]()}

	slotsByType sync.Map
)

func typeOf(object *manifest.Object) slot {
	if goType := builtIn(object); goType != nil {
		return slot{goType: goType}
	}

	switch object.GroupVersionKind().Group {
	case manifest.Definition.Group, "apiregistration.k8s.io", "route.openshift.io", "template.openshift.io",
		"authorization.openshift.io", "user.openshift.io", "oauth.openshift.io", "project.openshift.io":
		return opaque
	default:
		return custom
	}
}

func slotOf(goType reflect.Type) slot {
	if goType.Kind() == reflect.Pointer {
		return slot{goType: goType.Elem()}
	}

	return slot{goType: goType}
}

func (s slot) is(kind reflect.Kind) bool { return s.goType != nil && s.goType.Kind() == kind }

func (s slot) field(name string) slot {
	switch {
	case s.is(reflect.Struct):
		fields, known := slotsByType.Load(s.goType)
		if !known {
			fields, _ = slotsByType.LoadOrStore(s.goType, addFields(map[string]slot{}, s.goType))
		}

		return fields.(map[string]slot)[name]
	case s == opaque && name == "metadata":
		return custom.field(name)
	default:
		return s.item()
	}
}

func (s slot) item() slot {
	switch {
	case s.is(reflect.Map), s.is(reflect.Slice):
		return slotOf(s.goType.Elem())
	case s == opaque:
		return opaque
	default:
		return slot{}
	}
}

func addFields(fields map[string]slot, parent reflect.Type) map[string]slot {
	for field := range parent.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")

		found := slotOf(field.Type)
		if name == "" && field.Anonymous && found.is(reflect.Struct) {
			addFields(fields, found.goType)

			continue
		}

		found.omitsZero = field.Type.Kind() != reflect.Pointer
		found.merged, found.mergeKey = strings.Contains(field.Tag.Get("patchStrategy"), "merge"), field.Tag.Get("patchMergeKey")
		fields[name] = found
	}

	// Admission adds tolerations to a pod, though not to a template.
	if parent == reflect.TypeFor[corev1.Pod]() {
		fields["spec"] = slot{goType: reflect.TypeFor[admittedPodSpec]()}
	}

	return fields
}

type admittedPodSpec struct {
	corev1.PodSpec `json:",inline"`

	Tolerations []corev1.Toleration `json:"tolerations" patchMergeKey:"key" patchStrategy:"merge"`
}

// same reports whether a desired scalar means what a live one does, as 0.5 and 500m do in a quantity.
func (s slot) same(a, b any) bool {
	if reflect.DeepEqual(asFloat(a), asFloat(b)) && (reflect.TypeOf(a) != reflect.TypeOf(b) || reflect.DeepEqual(a, b)) {
		return true
	}

	if !s.is(reflect.Struct) && !s.is(reflect.Slice) || s.goType == reflect.TypeFor[runtime.RawExtension]() {
		return false
	}

	first, second := s.decode(a), s.decode(b)

	// Servers round resources up to a thousandth.
	if wanted, is := first.(*resource.Quantity); is && !equality.Semantic.DeepEqual(first, second) {
		wanted.RoundUp(resource.Milli)
	}

	return first != nil && second != nil && equality.Semantic.DeepEqual(first, second)
}

func (s slot) decode(value any) any {
	decoded := reflect.New(s.goType).Interface()
	if text, err := json.Marshal(value); err != nil || json.Unmarshal(text, decoded) != nil {
		return nil
	}

	return decoded
}

func asFloat(value any) any {
	if whole, is := value.(int64); is {
		return float64(whole)
	}

	return value
}

func isZero(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	default:
		return value == nil || reflect.ValueOf(value).IsZero()
	}
}
