package compare

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	customizations = "resource.customizations"
	ignorePrefix   = customizations + ".ignoreDifferences."
)

// selector finds ignored values in one version of an object.
type selector func(object map[string]any) ([]path, error)

type ignoreRule struct {
	message.IgnoredDifferences

	selectors []selector
}

type ignoreList []ignoreRule

func (r Rules) ignored(ctx context.Context) (ignoreList, error) {
	declared, err := declaredIn(r.Settings)
	if err != nil {
		return nil, err
	}

	var list ignoreList

	for _, differences := range append(declared, r.Ignored...) {
		rule := ignoreRule{IgnoredDifferences: differences}

		for _, pointer := range rule.JSONPointers {
			rule.selectors = append(rule.selectors, byPointer(pointer))
		}

		for _, expression := range rule.JQPathExpressions {
			selector, err := byJQ(ctx, expression)
			if err != nil {
				return nil, fmt.Errorf("ignoreDifferences: the jq expression %q: %w", expression, err)
			}

			rule.selectors = append(rule.selectors, selector)
		}

		list = append(list, rule)
	}

	return list, nil
}

// declaredIn reads both forms of argocd-cm: a key for each GROUP_KIND, and one document with an entry for each GROUP/KIND.
func declaredIn(settings map[string]string) (declared []message.IgnoredDifferences, err error) {
	var entries map[string]struct {
		IgnoreDifferences string `json:"ignoreDifferences"`
	}

	if text := settings[customizations]; text != "" {
		if err := yaml.Unmarshal([]byte(text), &entries); err != nil {
			return nil, fmt.Errorf("argocd-cm: %s: %w", customizations, err)
		}
	}

	texts := map[string]string{}
	for kind, entry := range entries {
		texts[strings.Replace(kind, "/", "_", 1)] = entry.IgnoreDifferences
	}

	for key, text := range settings {
		if kind, is := strings.CutPrefix(key, ignorePrefix); is {
			texts[kind] = text
		}
	}

	for _, name := range slices.Sorted(maps.Keys(texts)) {
		var rule message.IgnoredDifferences
		if err := yaml.Unmarshal([]byte(texts[name]), &rule); err != nil {
			return nil, fmt.Errorf("argocd-cm: %s: %w", ignorePrefix+name, err)
		}

		switch group, kind, grouped := strings.Cut(name, "_"); {
		case name == "all":
			rule.Group, rule.Kind = "*", "*"
		case grouped:
			rule.Group, rule.Kind = group, kind
		default:
			rule.Group, rule.Kind = "", name
		}

		declared = append(declared, rule)
	}

	return declared, nil
}

func (l ignoreList) selectors(key manifest.Key, live *manifest.Object) (selectors []selector) {
	for _, rule := range l {
		if !argocd.Matches(rule.Group, key.Group) || !argocd.Matches(rule.Kind, key.Kind) ||
			rule.Name != "" && rule.Name != key.Name || rule.Namespace != "" && rule.Namespace != key.Namespace {
			continue
		}

		selectors = append(selectors, rule.selectors...)

		for _, set := range fieldSets(live, func(manager, _ any) bool {
			return slices.Contains(rule.ManagedFieldsManagers, fmt.Sprint(manager))
		}) {
			selectors = append(selectors, func(object map[string]any) ([]path, error) { return set.paths(object, nil, nil), nil })
		}
	}

	return selectors
}

var unescapePointer = strings.NewReplacer("~1", "/", "~0", "~")

func byPointer(pointer string) selector {
	return func(object map[string]any) ([]path, error) {
		var found path

		for token := range strings.SplitSeq(strings.TrimPrefix(pointer, "/"), "/") {
			var step any = unescapePointer.Replace(token)

			parent, _ := found.in(object)
			if _, isList := parent.([]any); isList {
				if index, err := strconv.Atoi(token); err == nil {
					step = index
				}
			}

			found = found.then(step)
		}

		return []path{found}, nil
	}
}

// KeepIgnored returns a manifest whose ignored fields are as they are live, so that applying it leaves them alone.
func KeepIgnored(ctx context.Context, desired, live *manifest.Object, rules Rules) (*manifest.Object, error) {
	ignored, err := rules.ignored(ctx)
	if err != nil {
		return nil, err
	}

	selectors := ignored.selectors(manifest.KeyOf(desired), live)
	if live == nil || len(selectors) == 0 {
		return desired, nil
	}

	live = essence(live)

	paths, err := selected(live, selectors)
	if err != nil {
		return nil, err
	}

	kept, err := without(writable(desired), selectors)
	if err != nil {
		return nil, err
	}

	for _, at := range paths {
		at.graft(kept.Object, live.Object)
	}

	annotate(kept, ShapeAnnotation, shapeOf(desired))

	return kept, nil
}
