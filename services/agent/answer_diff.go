package agent

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

// shown returns versions of one object in JSON, with a Secret's values masked. Every object leaves the agent this way.
func shown(versions ...*manifest.Object) (texts []string) {
	for _, version := range manifest.Mask(versions...) {
		text := []byte("null")
		if version != nil {
			text, _ = json.Marshal(version.Object, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // it was JSON
		}

		texts = append(texts, string(text))
	}

	return texts
}

// compared returns the comparison that the application's status goes by, unless that has failed.
func (s *subject) compared(ctx context.Context) (*observation, error) {
	seen := s.observe(ctx, time.Time{}, false)

	return seen, seen.failure
}

func (s *subject) managedResources(
	ctx context.Context, query message.ResourcesQuery,
) (reply message.ManagedResources, _ error) {
	seen, err := s.compared(ctx)
	if err != nil {
		return reply, err
	}

	for _, resource := range seen.resources {
		key := resource.Key
		if resource.Hook || cmp.Or(query.Group, key.Group) != key.Group || cmp.Or(query.Kind, key.Kind) != key.Kind ||
			cmp.Or(query.Namespace, key.Namespace) != key.Namespace || cmp.Or(query.Name, key.Name) != key.Name {
			continue
		}

		before, after, err := resource.States(ctx, s.rules())
		if err != nil {
			return reply, err
		}

		item := diffOf(&resource)
		states := shown(resource.Desired, resource.Live, dress(before, resource.Live), dress(after, resource.Live))
		item.TargetState, item.LiveState = states[0], states[1]
		item.NormalizedLiveState, item.PredictedLiveState = states[2], states[3]
		reply.Items = append(reply.Items, item)
	}

	return reply, nil
}

func diffOf(resource *compare.Resource) message.ResourceDiff {
	key := resource.Key
	diff := message.ResourceDiff{
		Group: key.Group, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, Hook: resource.Hook,
		Modified: !resource.Hook && (resource.Modified || resource.Live == nil),
	}

	if resource.Live != nil {
		diff.ResourceVersion = resource.Live.GetResourceVersion()
	}

	return diff
}

// dress gives a state back what a comparison has no use for. The CLI compares for itself, and without the last applied
// configuration it would not see that a field has been removed.
func dress(state, live *manifest.Object) *manifest.Object {
	if state == nil || live == nil {
		return state
	}

	state = state.DeepCopy()

	for _, path := range [][]string{
		{"metadata", "uid"}, {"metadata", "resourceVersion"}, {"metadata", "annotations", corev1.LastAppliedConfigAnnotation},
	} {
		if value, found, _ := unstructured.NestedString(live.Object, path...); found {
			_ = unstructured.SetNestedField(state.Object, value, path...) // metadata has been a map all along
		}
	}

	return state
}

// serverSideDiff takes only the manifests from the caller. What is live, it knows better.
func (s *subject) serverSideDiff(ctx context.Context, query message.DiffQuery) (reply message.ServerSideDiff, _ error) {
	seen, err := s.compared(ctx)
	if err != nil {
		return reply, err
	}

	managed := map[manifest.Key]compare.Resource{}
	for _, resource := range seen.resources {
		managed[resource.Key] = resource
	}

	for i := range max(len(query.LiveResources), len(query.TargetManifests)) {
		resource, err := seen.pairOf(&query, i, managed)
		if err != nil {
			return reply, err
		}

		item, err := seen.tryApplying(ctx, &resource)
		if err != nil {
			return reply, err
		}

		reply.Items, reply.Modified = append(reply.Items, item), reply.Modified || item.Modified
	}

	return reply, nil
}

// pairOf returns the nth object that a query asks about. One that the application does not manage counts as missing.
func (p *placement) pairOf(
	query *message.DiffQuery, n int, managed map[manifest.Key]compare.Resource,
) (resource compare.Resource, _ error) {
	if n < len(query.LiveResources) {
		named := &query.LiveResources[n]
		resource.Key = keyOf(message.ResourceRef{
			Group: named.Group, Kind: named.Kind, Namespace: named.Namespace, Name: named.Name,
		})
	}

	if n < len(query.TargetManifests) && !slices.Contains([]string{"", "null"}, query.TargetManifests[n]) {
		target := new(manifest.Object)
		if target.UnmarshalJSON([]byte(query.TargetManifests[n])) != nil {
			return resource, mistakef("targetManifests[%d] is not a Kubernetes object", n)
		}

		if _, _, err := p.prepare([]*manifest.Object{target}); err != nil {
			return resource, mistakeError{err}
		}

		resource.Key, resource.Desired, resource.Hook = manifest.KeyOf(target), target, manifest.Hooks(target) != nil
	}

	if known, found := managed[resource.Key]; found && resource.Key.GroupKind == manifest.Secret && resource.Desired != nil {
		resource.Desired = unmasked(resource.Desired, &known)
	}

	resource.Live = managed[resource.Key].Live

	return resource, nil
}

// tryApplying has the live state, and as the target what the cluster would make of the manifest.
func (p *placement) tryApplying(ctx context.Context, resource *compare.Resource) (message.ResourceDiff, error) {
	states := []*manifest.Object{resource.Live, resource.Desired}

	if resource.Live != nil && resource.Desired != nil && !resource.Hook {
		as, err := p.account()
		if err == nil {
			options := cluster.ApplyOptions{ServerSide: true, DryRun: true, As: as}
			states[1], _, err = p.cluster.Apply(ctx, resource.Desired, resource.Live, options)
		}

		if err != nil {
			return message.ResourceDiff{}, err
		}
	}

	for i, state := range states {
		var err error
		if states[i], _, err = (&compare.Resource{Key: resource.Key, Live: state}).States(ctx, p.rules()); err != nil {
			return message.ResourceDiff{}, err
		}
	}

	diff, texts := diffOf(resource), shown(states...)
	diff.LiveState, diff.TargetState = texts[0], texts[1]
	diff.Modified = !resource.Hook && !reflect.DeepEqual(states[0], states[1])

	return diff, nil
}
