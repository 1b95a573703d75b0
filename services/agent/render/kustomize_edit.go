package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	imageutil "sigs.k8s.io/kustomize/api/pkg/util"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// edit applies an application's options to its kustomization, as the `kustomize edit` commands would.
func (t *task) edit(k *types.Kustomization, options *message.Kustomize) error {
	k.NamePrefix, k.NameSuffix = cmp.Or(options.NamePrefix, k.NamePrefix), cmp.Or(options.NameSuffix, k.NameSuffix)
	k.Namespace = cmp.Or(options.Namespace, k.Namespace)

	annotations := options.CommonAnnotations
	if options.CommonAnnotationsEnvsubst {
		annotations = t.expandAll(annotations)
	}

	return cmp.Or(
		t.setImages(k, options.Images), setReplicas(k, options.Replicas), t.addLabels(k, options),
		addPairs(&k.CommonAnnotations, annotations, options.ForceCommonAnnotations, "forceCommonAnnotations"),
		addPatches(k, options.Patches), t.addComponents(k, options),
	)
}

func (t *task) expandAll(pairs map[string]string) map[string]string {
	expanded := make(map[string]string, len(pairs))
	for key, value := range pairs {
		expanded[key] = t.Environment.expand(value)
	}

	return expanded
}

// setImages takes NAME:TAG, NAME@DIGEST and NAME=OTHER with either. A * keeps that part from the kustomization.
func (t *task) setImages(k *types.Kustomization, images []string) error {
	if len(images) == 0 {
		return nil
	}

	written := map[string]types.Image{}
	for _, image := range k.Images {
		written[image.Name] = image
	}

	edited := maps.Clone(written)

	for _, text := range images {
		text = t.Environment.expand(text)

		var image types.Image

		name, replacement, renames := strings.Cut(text, "=")
		if renames {
			image.Name = name
			image.NewName, image.NewTag, image.Digest = imageutil.SplitImageName(replacement)
		} else {
			image.Name, image.NewTag, image.Digest = imageutil.SplitImageName(text)
		}

		if image.Name == "" || image.NewName+image.NewTag+image.Digest == "" {
			return fmt.Errorf("kustomize.images: %q must be NAME:TAG, NAME@DIGEST or NAME=OTHER", text)
		}

		old := written[image.Name]
		image.NewName, image.NewTag = orKept(image.NewName, old.NewName), orKept(image.NewTag, old.NewTag)
		image.Digest = orKept(image.Digest, old.Digest)
		edited[image.Name] = image
	}

	k.Images = slices.SortedFunc(maps.Values(edited), func(a, b types.Image) int { return cmp.Compare(a.Name, b.Name) })

	return nil
}

func orKept(given, old string) string {
	if given == "*" {
		return old
	}

	return given
}

func setReplicas(k *types.Kustomization, replicas []message.KustomizeReplica) error {
	for _, replica := range replicas {
		count, err := strconv.ParseInt(replica.Count.String(), 10, 32)
		if err != nil || count < 0 {
			return fmt.Errorf("kustomize.replicas: the count of %q must be a whole number", replica.Name)
		}

		k.Replicas = slices.DeleteFunc(k.Replicas, func(other types.Replica) bool { return other.Name == replica.Name })
		k.Replicas = append(k.Replicas, types.Replica{Name: replica.Name, Count: count})
	}

	return nil
}

func (t *task) addLabels(k *types.Kustomization, options *message.Kustomize) error {
	pairs := &k.CommonLabels //nolint:staticcheck // kustomizations still have it, and the application must override it

	switch {
	case len(options.CommonLabels) == 0:
		return nil
	case options.LabelWithoutSelector:
		at := slices.IndexFunc(k.Labels, func(labels types.Label) bool {
			return !labels.IncludeSelectors && labels.IncludeTemplates == options.LabelIncludeTemplates
		})
		if at < 0 {
			at, k.Labels = len(k.Labels), append(k.Labels, types.Label{IncludeTemplates: options.LabelIncludeTemplates})
		}

		pairs = &k.Labels[at].Pairs
	case options.LabelIncludeTemplates:
		return errors.New("kustomize.labelIncludeTemplates needs labelWithoutSelector")
	}

	return addPairs(pairs, t.expandAll(options.CommonLabels), options.ForceCommonLabels, "forceCommonLabels")
}

func addPairs(to *map[string]string, pairs map[string]string, force bool, forceOption string) error {
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		if _, taken := (*to)[key]; taken && !force {
			return fmt.Errorf("it already sets %q: set kustomize.%s to override that", key, forceOption)
		}

		if *to == nil {
			*to = map[string]string{}
		}

		(*to)[key] = pairs[key]
	}

	return nil
}

func addPatches(k *types.Kustomization, patches []message.KustomizePatch) error {
	for _, given := range patches {
		var patch types.Patch

		encoded, err := document.Encode(given)
		if err == nil {
			err = yaml.UnmarshalStrict(encoded, &patch)
		}

		if err != nil {
			return fmt.Errorf("kustomize.patches: %s", discreet(err.Error()))
		}

		k.Patches = append(k.Patches, patch)
	}

	return nil
}

func (t *task) addComponents(k *types.Kustomization, options *message.Kustomize) error {
	for _, name := range options.Components {
		if options.IgnoreMissingComponents && !looksRemote(name) {
			located, err := locate(t.Folder, name)
			if err != nil {
				return fmt.Errorf("kustomize.components: %w", err)
			}

			if _, err := t.files.Stat(located); isMissing(err) {
				continue
			}
		}

		same := func(other string) bool { return path.Clean(other) == path.Clean(name) }
		if !slices.ContainsFunc(k.Components, same) {
			k.Components = append(k.Components, name)
		}
	}

	return nil
}
