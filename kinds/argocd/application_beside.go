package argocd

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// HarnessAnnotation holds what only Harness's API knows of an application. It is decklog's to write: whatever a client
// sends in its place, or leaves out, the application keeps the value that it has.
const HarnessAnnotation = "harness.decklog.io/application"

// OwnAnnotations returns the annotations that are the client's. The result must not be changed.
func OwnAnnotations(application *kinds.Object) map[string]string {
	if !metav1.HasAnnotation(application.ObjectMeta, HarnessAnnotation) {
		return application.Annotations
	}

	own := maps.Clone(application.Annotations)
	delete(own, HarnessAnnotation)

	return own
}

// keepBeside gives an application the [HarnessAnnotation] of the one that it replaces, if there is one.
func keepBeside(application, old *kinds.Object) {
	application.Annotations = OwnAnnotations(application)

	if old != nil && metav1.HasAnnotation(old.ObjectMeta, HarnessAnnotation) {
		application.Annotations = overlay(application.Annotations,
			map[string]string{HarnessAnnotation: old.Annotations[HarnessAnnotation]})
	}
}

// Admit implements [kinds.Schema]. A restore puts back what decklog itself once wrote.
func (s applicationSchema) Admit(ctx kinds.Context, object, old *kinds.Object) field.ErrorList {
	if !ctx.Subject().System && ctx.Command().Action != events.Restore {
		keepBeside(object, old)
		signOperation(ctx, object, old)
	}

	return s.Schema.Admit(ctx, object, old)
}
