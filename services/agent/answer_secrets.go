package agent

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

// A client compares another revision's manifests with the states of the managed resources, which it gets in a separate
// reply. So in both a Secret is masked after its desired and its live version, and masks are equal just where values are.

// shownBeside is [shown] for each object of some revision of the application.
func (p *placement) shownBeside(ctx context.Context, objects []*manifest.Object) (texts []string) {
	managed := map[manifest.Key]compare.Resource{}

	if slices.ContainsFunc(objects, isSecret) {
		// If the comparison fails, so does the other reply.
		seen, _ := p.compared(ctx)
		for _, resource := range seen.resources {
			managed[resource.Key] = resource
		}
	}

	// Only the last of a name counts, or one commit could test any number of guesses at a value.
	for _, object := range slices.Backward(objects) {
		key := manifest.KeyOf(object)
		if key.Namespace == "" {
			key.Namespace = p.application.Spec.Destination.Namespace
		}

		if known := managed[key]; isSecret(object) {
			texts = append(texts, shown(known.Desired, known.Live, object)[2])
			delete(managed, key)
		} else {
			texts = append(texts, shown(object)...)
		}
	}

	slices.Reverse(texts)

	return texts
}

func isSecret(object *manifest.Object) bool {
	return manifest.KeyOf(object).GroupKind == manifest.Secret
}

// unmasked puts back the values of a Secret that a caller was shown. A mask of neither version stays, and so differs. With
// values of its own the caller could test guesses at the real ones, so it gets the desired version instead.
func unmasked(sent *manifest.Object, known *compare.Resource) *manifest.Object {
	masks, _, malformed := unstructured.NestedStringMap(sent.Object, "data")
	if malformed != nil || sent.Object["stringData"] != nil {
		return known.Desired
	}

	for _, mask := range masks {
		if mask == "" || strings.Trim(mask, "+") != "" {
			return known.Desired
		}
	}

	versions := []*manifest.Object{known.Desired, known.Live}

	for i, masked := range manifest.Mask(versions...) {
		if masked == nil {
			continue
		}

		for name, value := range manifest.SecretValues(versions[i]) {
			if mask, _, _ := unstructured.NestedString(masked.Object, "data", name); mask == masks[name] {
				_ = unstructured.SetNestedField(sent.Object, value, "data", name) // data is a map, or it would have no mask
			}
		}
	}

	return sent
}
