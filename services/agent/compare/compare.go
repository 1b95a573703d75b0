// Package compare tells whether applying a manifest would change what a cluster holds, and makes the patch that does it.
//
// A comparison has three sides: the manifest, the live object, and what was last applied. A field that the manifest sets
// must have that value. A field that it does not set counts only if it was last applied, and so has been removed since. Any
// other field is a default or somebody else's.
package compare

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

// Rules say what does not count as a difference.
type Rules struct {
	Ignored []message.IgnoredDifferences
	// Settings is the data of argocd-cm.
	Settings map[string]string
	// ServerSide says how objects are applied, unless their own options say otherwise.
	ServerSide bool
}

// Resource is an object that an application has, or should have.
type Resource struct {
	Key manifest.Key
	// Either may be nil. Desired is ready to apply.
	Desired, Live *manifest.Object
	// Hook is also set for what is marked Skip. Neither is ever out of sync, or pruned.
	Hook bool
	// Modified means that both exist, and that they differ.
	Modified bool
}

// Resources pairs manifests with live objects, in the order of their keys. A manifest without a name stands alone.
func Resources(
	ctx context.Context, desired []*manifest.Object, live map[manifest.Key]*manifest.Object, rules Rules,
) ([]Resource, error) {
	ignored, err := rules.ignored(ctx)
	if err != nil {
		return nil, err
	}

	resources, paired := make([]Resource, 0, len(desired)), map[manifest.Key]bool{}

	for _, object := range desired {
		key := manifest.KeyOf(object)
		resource := Resource{Key: key, Desired: object, Live: live[key], Hook: manifest.Hooks(object) != nil}

		if paired[key] = true; resource.Live != nil && !resource.Hook {
			before, after, err := resource.states(ignored, rules.ServerSide)
			if err != nil {
				return nil, err
			}

			resource.Modified = !reflect.DeepEqual(before, after)
		}

		resources = append(resources, resource)
	}

	for key, object := range live {
		if !paired[key] {
			resources = append(resources, Resource{Key: key, Live: object, Hook: manifest.Hooks(object) != nil})
		}
	}

	slices.SortStableFunc(resources, func(a, b Resource) int { return a.Key.Compare(b.Key) })

	return resources, nil
}

// InSync reports whether the resource leaves its application Synced.
func (r *Resource) InSync() bool {
	switch {
	case r.Hook:
		return true
	case r.Desired == nil:
		return slices.Contains(manifest.CompareOptions(r.Live), "IgnoreExtraneous")
	default:
		return r.Live != nil && !r.Modified
	}
}

// States returns the live object as it is and as a sync would leave it, both without what is ignored. Either is nil if
// there is no such object. Neither is masked.
func (r *Resource) States(ctx context.Context, rules Rules) (normalizedLive, predictedLive *manifest.Object, err error) {
	ignored, err := rules.ignored(ctx)
	if err != nil {
		return nil, nil, err
	}

	return r.states(ignored, rules.ServerSide)
}

func (r *Resource) states(ignored ignoreList, serverSide bool) (before, after *manifest.Object, err error) {
	selectors := ignored.selectors(r.Key, r.Live)
	sides := []*manifest.Object{r.Live, r.Desired, lastApplied(r.Live)}

	for i, side := range sides {
		if side == nil {
			continue
		}

		if sides[i], err = without(essence(side), selectors); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", r.Key, err)
		}
	}

	live, desired, recorded := sides[0], sides[1], sides[2]
	if live == nil || desired == nil {
		return live, desired, nil
	}

	options := manifest.Options(r.Desired)
	serverSide = slices.Contains(options, "ServerSideApply=true") ||
		serverSide && !slices.Contains(options, "ServerSideApply=false")

	var last any
	if recorded != nil {
		last = recorded.Object
	}

	if owned := appliedFields(r.Live); recorded == nil || serverSide && owned != nil {
		last = owned

		if was, now := manifest.Annotation(r.Live, ShapeAnnotation), shapeOf(r.Desired); was != "" && was != now {
			annotate(live, ShapeAnnotation, was)
			annotate(desired, ShapeAnnotation, now)
		}
	}

	// The rules of such a role are its controller's, whatever the manifest says.
	if r.Key.GroupKind == clusterRole && desired.Object["aggregationRule"] != nil {
		delete(desired.Object, "rules")
		delete(live.Object, "rules")
	}

	return live, &manifest.Object{Object: predictMap(typeOf(desired), last, desired.Object, live.Object)}, nil
}
