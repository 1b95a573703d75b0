package agent

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

// recordManifests keeps what a sync applies, and names it in the state. It can differ from what the state last named: after
// a retry, or after a crash if a chart draws random values.
func (t *turn) recordManifests(ctx context.Context, state *message.OperationState, resources []compare.Resource) error {
	if t.recorded {
		return nil
	}

	list := struct {
		APIVersion string          `json:"apiVersion"`
		Kind       string          `json:"kind"`
		Items      []document.Tree `json:"items"`
	}{APIVersion: "v1", Kind: "List"}

	for _, resource := range resources {
		if resource.Desired != nil {
			list.Items = append(list.Items, fitToKeep(resource.Desired).Object)
		}
	}

	encoded, err := json.Marshal(&list, json.Deterministic(true))
	if err != nil {
		return fmt.Errorf("encode the manifests: %w", err)
	}

	digest, err := t.link.Record(ctx, t.record.Key, t.record.UID, encoded)
	if err != nil {
		return fmt.Errorf("record the manifests: %w", err)
	}

	note := message.NamedValue{Name: argocd.ManifestsInfo, Value: digest}
	if info := state.Operation.Info; len(info) == 0 || info[len(info)-1] != note {
		state.Operation.Info = append(slices.Clip(info), note)
	}

	return nil
}

// secretFields are those that the log hides too, such as a Route's key. They go by the kind's name, so as to cover the forms
// that OpenShift had before API groups.
var secretFields = sync.OnceValue(func() map[string]kinds.Secrecy {
	fields := map[string]kinds.Secrecy{}

	for _, kind := range catalog.New().BuiltIn() {
		if kind.Secrets != nil && !kind.Sealed {
			fields[kind.Kind] = kind.Secrecy()
		}
	}

	return fields
})

// fitToKeep masks whatever the history of an application must not give away.
func fitToKeep(desired *manifest.Object) *manifest.Object {
	paths := secretFields()[desired.GetKind()]
	if paths == nil {
		return manifest.Mask(desired)[0]
	}

	masked := desired.DeepCopy()
	for _, path := range append(slices.Clip(paths), []string{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}) {
		manifest.MaskAt(masked.Object, path)
	}

	return masked
}
