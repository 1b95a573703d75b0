package render

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// withOverrides returns a source's options as the .argocd-source files in its folder leave them. Nothing else of a
// source is returned, so those cannot move it.
func withOverrides(own *message.Source, files *tree, folder, instance string) (*message.Source, error) {
	options := &message.Source{Helm: own.Helm, Kustomize: own.Kustomize, Directory: own.Directory, Plugin: own.Plugin}

	merged, err := document.TreeOf(options)
	if err != nil {
		return nil, err
	}

	// Options that say nothing do not choose a tool, though `plugin: {}` does.
	for _, tool := range []string{"helm", "kustomize", "directory"} {
		if saysNothing(merged[tool]) {
			delete(merged, tool)
		}
	}

	if options, err = decodeTree[message.Source](merged); err != nil {
		return nil, err
	}

	for _, name := range []string{".argocd-source.yaml", ".argocd-source-" + instance + ".yaml"} {
		name = path.Join(folder, name)
		if !files.hasFile(name) {
			continue
		}

		if merged, err = override(merged, files, name); err == nil {
			options, err = decodeTree[message.Source](merged)
		}

		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	return options, nil
}

func override(options document.Tree, files *tree, name string) (document.Tree, error) {
	text, err := files.text(name, document.MaxBytes)
	if err != nil {
		return nil, err
	}

	for patch, err := range documents(text) {
		if err != nil {
			return nil, err
		}

		var isMap bool
		if options, isMap = document.Merge(options, patch).(document.Tree); !isMap {
			return nil, errors.New("it must hold a map of options")
		}
	}

	return options, nil
}

func saysNothing(value document.Value) bool {
	switch value := value.(type) {
	case document.Tree:
		for _, member := range value {
			if !saysNothing(member) {
				return false
			}
		}

		return true
	case []document.Value:
		return len(value) == 0
	default:
		return value == nil
	}
}

// decodeTree names the field that does not fit, and not its value.
func decodeTree[T any](value document.Value, options ...json.Options) (*T, error) {
	encoded, err := document.Encode(value)
	if err != nil {
		return nil, err
	}

	decoded := new(T)
	err = json.Unmarshal(encoded, decoded, append(options, json.MatchCaseInsensitiveNames(true))...)

	if misfit, found := errors.AsType[*json.SemanticError](err); found {
		if errors.Is(err, json.ErrUnknownName) {
			return nil, fmt.Errorf("the field %s is unknown", misfit.JSONPointer)
		}

		return nil, fmt.Errorf("the field %s has the wrong type", misfit.JSONPointer)
	}

	return decoded, err
}

// chooseTool takes the tool that the source has options for, or else the one that its files call for.
func (b *build) chooseTool(ctx context.Context, files *tree) (string, *Plugin, error) {
	options := b.job.Source

	var named []string

	for tool, given := range map[string]bool{
		TypeHelm: options.Helm != nil, TypeKustomize: options.Kustomize != nil,
		TypeDirectory: options.Directory != nil, TypePlugin: options.Plugin != nil,
	} {
		if given {
			named = append(named, tool)
		}
	}

	slices.Sort(named)

	switch {
	case len(named) > 1:
		return "", nil, fmt.Errorf("a source takes options for one tool, not for %s", strings.Join(named, " and "))
	case len(named) == 1 && options.Plugin == nil:
		return named[0], nil, nil
	}

	switch plugin, err := b.findPlugin(ctx, files); {
	case err != nil || plugin != nil:
		return TypePlugin, plugin, err
	case files.kustomizationIn(b.job.Folder) != "":
		return TypeKustomize, nil, nil
	case files.hasFile(path.Join(b.job.Folder, "Chart.yaml")):
		return TypeHelm, nil, nil
	default:
		return TypeDirectory, nil, nil
	}
}
