package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/render"
)

// wanted says what to render.
type wanted struct {
	sources []message.Source
	// revisions are as named. Without them, each source's own counts.
	revisions []string
	notBefore time.Time
	hard      bool
}

// render returns the manifests of some sources, if the project accepts where they come from.
func (p *placement) render(ctx context.Context, want wanted) (*render.Result, error) {
	for i := range want.sources {
		if _, err := p.access(want.sources[i].RepoURL); err != nil {
			return nil, err
		}
	}

	rendered, err := p.renderer.Render(ctx, &render.Request{
		Application: p.application, Instance: p.instance, Sources: want.sources, Revisions: want.revisions, Access: p.access,
		KubeVersion: p.cluster.Version(), APIVersions: p.cluster.APIVersions(), NotBefore: want.notBefore, Hard: want.hard,
	})
	if err != nil {
		return nil, err
	}

	for i := range want.sources {
		if err := p.checkSignature(ctx, &want.sources[i], rendered.Revisions[i]); err != nil {
			return nil, fmt.Errorf("commit %s of %s: %w", rendered.Revisions[i], argocd.WithoutPassword(want.sources[i].RepoURL), err)
		}
	}

	return rendered, nil
}

func (p *placement) checkSignature(ctx context.Context, from *message.Source, commit string) error {
	for _, rule := range argocd.SigningRules(p.project, from) {
		if rule.Mode != "head" {
			return fmt.Errorf("the project asks for the signature mode %q, and the agent can check only \"head\"", rule.Mode)
		}

		access, err := p.access(from.RepoURL)
		if err != nil {
			return err
		}

		var keys []string

		for id, key := range configMap(p.view, p.Namespace, signingKeysMap) {
			if slices.ContainsFunc(rule.Keys, func(listed string) bool { return strings.EqualFold(listed, id) }) {
				keys = append(keys, key)
			}
		}

		if len(keys) == 0 {
			return errors.New("the project asks for a signature, and none of its keys is in the ConfigMap " + signingKeysMap)
		}

		if _, err := p.fetcher.Verify(ctx, access, commit, keys); err != nil {
			return err
		}
	}

	return nil
}

// prepare makes rendered objects ready to apply, in place: each gets the namespace that its kind calls for, and is marked as
// the application's. Of several with one key, the last counts.
func (p *placement) prepare(objects []*manifest.Object) (desired []*manifest.Object, repeated []manifest.Key, err error) {
	defined, places := definedIn(objects), map[manifest.Key]int{}
	fallback := p.application.Spec.Destination.Namespace

	for _, object := range objects {
		kind := object.GroupVersionKind().GroupKind()

		namespaced, known := p.cluster.Namespaced(kind)
		if !known {
			namespaced = defined[kind] != "Cluster"
		}

		if object.SetNamespace(cmp.Or(object.GetNamespace(), fallback)); !namespaced {
			object.SetNamespace("")
		} else if known && object.GetNamespace() == "" {
			return nil, nil, invalidSpecError{fmt.Errorf(
				"%s %s has no namespace, and neither has the application's destination", kind.Kind, object.GetName())}
		}

		key := manifest.KeyOf(object)
		if err := p.tracker.Track(object, p.instance, fallback); err != nil {
			return nil, nil, fmt.Errorf("%s: %w", key, err)
		}

		if place, taken := places[key]; taken && key.Name != "" {
			desired[place], repeated = object, append(repeated, key)
		} else {
			places[key], desired = len(desired), append(desired, object)
		}
	}

	return desired, repeated, nil
}

// definedIn returns the scopes of the kinds that some of the objects define, which the cluster may not know yet.
func definedIn(objects []*manifest.Object) map[schema.GroupKind]string {
	scopes := map[schema.GroupKind]string{}

	for _, object := range objects {
		if manifest.KeyOf(object).GroupKind == manifest.Definition {
			spec := func(path ...string) string {
				value, _, _ := unstructured.NestedString(object.Object, append([]string{"spec"}, path...)...)

				return value
			}

			scopes[schema.GroupKind{Group: spec("group"), Kind: spec("names", "kind")}] = spec("scope")
		}
	}

	return scopes
}

// compare pairs desired objects with the cluster's. What the project does not permit is not even looked at, or a manifest
// could name any object in order to read it.
func (p *placement) compare(ctx context.Context, desired []*manifest.Object) ([]compare.Resource, error) {
	desired = slices.DeleteFunc(slices.Clone(desired),
		func(object *manifest.Object) bool { return p.cluster.Excludes(manifest.KeyOf(object).GroupKind) })
	permitted := slices.DeleteFunc(slices.Clone(desired),
		func(object *manifest.Object) bool { return p.permits(manifest.KeyOf(object)) != nil })

	var remembered []manifest.Key

	for _, had := range p.application.Status.Resources {
		kind := schema.GroupKind{Group: had.Group, Kind: had.Kind}
		if key := (manifest.Key{GroupKind: kind, Namespace: had.Namespace, Name: had.Name}); p.permits(key) == nil {
			remembered = append(remembered, key)
		}
	}

	live, err := p.cluster.Live(ctx, p.instance, permitted, remembered...)
	if err != nil {
		return nil, err
	}

	maps.DeleteFunc(live, func(key manifest.Key, _ *manifest.Object) bool { return p.permits(key) != nil })

	return compare.Resources(ctx, desired, live, p.rules())
}

// resourcesOf compares a copy of what was rendered, which can therefore be used again.
func (p *placement) resourcesOf(ctx context.Context, rendered *render.Result) ([]compare.Resource, error) {
	objects := make([]*manifest.Object, len(rendered.Objects))
	for i, object := range rendered.Objects {
		objects[i] = object.DeepCopy()
	}

	desired, _, err := p.prepare(objects)
	if err != nil {
		return nil, err
	}

	return p.compare(ctx, desired)
}
