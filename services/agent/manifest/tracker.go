package manifest

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
)

// The annotations by which Argo CD knows what it has deployed.
const (
	TrackingAnnotation     = argoPrefix + "tracking-id"
	InstallationAnnotation = argoPrefix + "installation-id"
)

var errAnnotations = errors.New("metadata.annotations must map names to strings: quote numbers and booleans")

// Tracker marks objects as an application's in the way that Argo CD does, so that each can take over from the other.
type Tracker struct {
	ControlNamespace string
	// Installation keeps apart the applications of one name that several agents deploy to one cluster.
	Installation string
}

// Instance returns the name by which an application is tracked.
func (t Tracker) Instance(namespace, name string) string {
	if namespace == t.ControlNamespace {
		return name
	}

	return namespace + "_" + name
}

// Application reverses [Tracker.Instance]. No object's name holds an underscore.
func (t Tracker) Application(instance string) events.Key {
	namespace, name, elsewhere := strings.Cut(instance, "_")
	if !elsewhere {
		namespace, name = t.ControlNamespace, instance
	}

	return events.Key{Resource: argocd.Applications, Namespace: namespace, Name: name}
}

// Track marks an object as an instance's. Definitions are left unmarked, and so are never pruned: that would take every
// object of their kind with them.
func (t Tracker) Track(object *Object, instance, destinationNamespace string) error {
	key := KeyOf(object)
	if key.GroupKind == Definition {
		return nil
	}

	// Templates often leave "annotations:" with nothing under it.
	if held, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "annotations"); held == nil {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations")
	}

	annotations, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", "annotations")
	if err != nil {
		return errAnnotations
	}

	if annotations == nil {
		annotations = map[string]string{}
	}

	annotations[TrackingAnnotation] = trackingID(instance, key, cmp.Or(key.Namespace, destinationNamespace))

	if delete(annotations, InstallationAnnotation); t.Installation != "" {
		annotations[InstallationAnnotation] = t.Installation
	}

	object.SetAnnotations(annotations)

	return nil
}

// Owner returns the instance that a live object belongs to, or nothing.
func (t Tracker) Owner(live *Object) string {
	return t.OwnerBy(KeyOf(live), Annotation(live, TrackingAnnotation), Annotation(live, InstallationAnnotation))
}

// Claimant is [Tracker.Owner] in whichever installation.
func (t Tracker) Claimant(live *Object) string {
	return t.OwnerBy(KeyOf(live), Annotation(live, TrackingAnnotation), t.Installation)
}

// OwnerBy is [Tracker.Owner] from the two annotations. One that describes another object was copied by a controller, as
// from a Deployment to its ReplicaSets, and makes nobody the owner.
func (t Tracker) OwnerBy(key Key, tracking, installation string) string {
	instance, described, _ := strings.Cut(tracking, ":")
	kind, place, _ := strings.Cut(described, ":")
	namespace, name, _ := strings.Cut(place, "/")

	if installation != t.Installation || kind != key.Group+"/"+key.Kind || name != key.Name ||
		key.Namespace != "" && namespace != key.Namespace {
		return ""
	}

	return instance
}

func trackingID(instance string, key Key, namespace string) string {
	return instance + ":" + key.Group + "/" + key.Kind + ":" + namespace + "/" + key.Name
}
