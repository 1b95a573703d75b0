package kinds

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/kinds/document"
)

// Scale declares the scale subresource: where an object keeps its replica counts.
type Scale struct {
	// SpecReplicas and StatusReplicas are paths into the content, such as {"spec", "replicas"}.
	SpecReplicas, StatusReplicas []string
	// Selector returns the label selector of the object's replicas, as a string. It may be nil.
	Selector func(object *Object) string
}

// Of returns the autoscaling/v1 Scale that shows parent.
func (s *Scale) Of(parent *Object) (*Object, error) {
	spec, status := document.Tree{}, document.Tree{}

	wanted, _, err := unstructured.NestedInt64(parent.Content, s.SpecReplicas...)
	if err == nil {
		status["replicas"], _, err = unstructured.NestedInt64(parent.Content, s.StatusReplicas...)
	}

	if err != nil {
		return nil, apierrors.NewBadRequest("the object has no scale: " + err.Error())
	}

	if wanted != 0 {
		spec["replicas"] = wanted
	}

	if s.Selector != nil {
		if selector := s.Selector(parent); selector != "" {
			status["selector"] = selector
		}
	}

	scale := &Object{Content: Content{"spec": spec, "status": status}}
	scale.APIVersion, scale.Kind = "autoscaling/v1", "Scale"
	scale.Namespace, scale.Name, scale.UID = parent.Namespace, parent.Name, parent.UID
	scale.ResourceVersion, scale.CreationTimestamp = parent.ResourceVersion, parent.CreationTimestamp

	return scale, nil
}
