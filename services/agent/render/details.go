package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// Details describes the one source of a request.
func (r *Renderer) Details(ctx context.Context, request *Request) (details message.SourceDetails, _ error) {
	own, err := r.resolve(ctx, request, 0)
	if err != nil {
		return details, err
	}

	b := &build{Renderer: r, request: request, own: own, timeLeft: r.limits.Time}
	defer b.close()

	files, err := b.enter(ctx)
	if err != nil {
		return details, err
	}
	defer files.Close()

	switch details.Type, _, err = b.chooseTool(ctx, files); {
	case err != nil:
	case details.Type == TypeHelm:
		details.Helm, err = b.helmDetails(files)
	case details.Type == TypeKustomize:
		details.Kustomize, err = b.kustomizeDetails(ctx)
	}

	return details, err
}

// helmDetails lists as parameters the chart's values, as those of the source's value files that are in its own repository
// leave them.
func (b *build) helmDetails(files *tree) (*message.HelmDetails, error) {
	options := cmp.Or(b.job.Source.Helm, &message.Helm{})
	details := &message.HelmDetails{FileParameters: options.FileParameters}

	entries, err := fs.ReadDir(files.FS(), b.job.Folder)
	if err != nil {
		return nil, withoutPath(err)
	}

	for _, entry := range entries {
		if name := entry.Name(); strings.Contains(name, "values") && slices.Contains([]string{".yaml", ".yml"}, path.Ext(name)) {
			details.ValueFiles = append(details.ValueFiles, name)
		}
	}

	parameters := map[string]string{}

	for i, written := range slices.Concat([]string{"values.yaml"}, options.ValueFiles) {
		name, err := locate(b.job.Folder, b.job.Environment.expand(written))
		if err != nil || !files.hasFile(name) {
			continue
		}

		text, err := files.text(name, document.MaxBytes)
		if err == nil {
			err = flattenAll(text, parameters, b.limits.Output)
		}

		if err != nil {
			return nil, fmt.Errorf("the value file %s: %w", name, err)
		} else if i == 0 {
			details.Values = string(text)
		}
	}

	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		details.Parameters = append(details.Parameters, message.HelmParameter{Name: name, Value: parameters[name]})
	}

	return details, nil
}

// flattenAll names each value as --set would. Names repeat their parents', so they can outgrow the text.
func flattenAll(text []byte, into map[string]string, room int) error {
	var flatten func(name string, value document.Value)

	flatten = func(name string, value document.Value) {
		if room -= len(name); room < 0 {
			return
		}

		switch value := value.(type) {
		case document.Tree:
			for key, member := range value {
				flatten(strings.TrimPrefix(name+"."+strings.ReplaceAll(key, ".", `\.`), "."), member)
			}
		case []document.Value:
			for i, item := range value {
				flatten(fmt.Sprintf("%s[%d]", name, i), item)
			}
		case string:
			into[name] = value
		default:
			encoded, _ := document.Encode(value) // it has just been parsed
			into[name] = string(encoded)
		}
	}

	for values, err := range documents(text) {
		if err != nil {
			return err
		}

		flatten("", values)
	}

	if room < 0 {
		return errTooManyValues
	}

	return nil
}

var errTooManyValues = errors.New("it has too many values to list")

// kustomizeDetails lists the images of the containers that the source renders to.
func (b *build) kustomizeDetails(ctx context.Context) (*message.KustomizeDetails, error) {
	b.job.Tool = TypeKustomize

	manifests, err := b.delegate(ctx)
	if err != nil {
		return nil, err
	}

	objects, err := newRendering(TypeKustomize, manifests, nil, nil).objects()
	if err != nil {
		return nil, err
	}

	images := map[string]bool{}
	for _, object := range objects {
		findImages(object.Object, images)
	}

	return &message.KustomizeDetails{Images: slices.Sorted(maps.Keys(images))}, nil
}

func findImages(value document.Value, images map[string]bool) {
	fields, _ := value.(document.Tree)

	for name, member := range fields {
		findImages(member, images)

		items, _ := member.([]document.Value)
		for _, item := range items {
			container, _ := item.(document.Tree)
			if image, has := container["image"].(string); has && (name == "containers" || name == "initContainers") {
				images[image] = true
			}

			findImages(item, images)
		}
	}
}
