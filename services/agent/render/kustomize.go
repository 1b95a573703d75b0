package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"

	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/openapi"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// kustomize does what `kustomize build --enable-helm` does: no plugins, and no file from above its kustomization.
func (t *task) kustomize(ctx context.Context) error {
	if version := cmp.Or(t.Source.Kustomize, &message.Kustomize{}).Version; version != "" {
		return fmt.Errorf("kustomize.version %q is not supported: leave it out, to use the agent's Kustomize 5", version)
	}

	if t.files.kustomizationIn(t.Folder) == "" {
		return fmt.Errorf("the folder %q has no kustomization.yaml", t.Folder)
	}

	files := newKustomizeFiles(ctx, t)

	// Kustomize keeps a kustomization's own schema in a global variable, where the next job would find it.
	defer func() {
		if files.ownSchema {
			openapi.ResetOpenAPI()
		}
	}()

	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionUnspecified

	built, err := krusty.MakeKustomizer(options).Run(files, path.Join(ownMount, t.Folder))

	switch {
	case files.refusal != nil:
		return errors.New(files.unmounted(files.refusal.Error()))
	case err != nil:
		return errors.New(files.unmounted(discreet(err.Error())))
	}

	for _, resource := range built.Resources() {
		encoded, err := resource.MarshalJSON()
		if err != nil {
			return fmt.Errorf("%s: %s", resource.CurId(), discreet(err.Error()))
		}

		parsed, err := document.ParseJSON(encoded)
		if err == nil {
			err = t.out.add(parsed.Value)
		}

		if err != nil {
			return fmt.Errorf("%s: %w", resource.CurId(), err)
		}
	}

	return nil
}
