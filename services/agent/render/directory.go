package render

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/gobwas/glob"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

const skipMark = "+argocd:skip-file-rendering"

var manifestExtensions = []string{".yaml", ".yml", ".json", ".jsonnet"}

// readDirectory gathers a folder's manifests, in the order of the files' names.
func (b *build) readDirectory(ctx context.Context, files *tree) ([]byte, error) {
	names, err := manifestFiles(files, b.job.Folder, cmp.Or(b.job.Source.Directory, &message.Directory{}))
	if err != nil {
		return nil, err
	}

	out := &output{limits: b.limits}

	for _, name := range names {
		switch err := b.readFile(ctx, files, name, out); {
		case err == nil:
		case strings.HasPrefix(err.Error(), name+":"): // Jsonnet has given the line too
			return nil, err
		default:
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	return out.manifests, nil
}

func manifestFiles(files *tree, folder string, options *message.Directory) (names []string, err error) {
	// A pattern that matched nothing by mistake would deploy what was to be left out, or prune everything.
	for _, pattern := range []string{options.Include, options.Exclude} {
		if _, err := glob.Compile(pattern); err != nil {
			return nil, fmt.Errorf("the pattern %q is malformed: %w", pattern, err)
		}
	}

	err = fs.WalkDir(files.FS(), folder, func(name string, entry fs.DirEntry, err error) error {
		relative := strings.TrimPrefix(name, folder+"/")

		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", name, withoutPath(err))
		case entry.IsDir() && name != folder && !options.Recurse:
			return fs.SkipDir
		case !options.DisableExtensionFilter && !slices.Contains(manifestExtensions, path.Ext(name)):
		case options.Exclude != "" && argocd.Matches(options.Exclude, relative):
		case options.Include != "" && !argocd.Matches(options.Include, relative):
		case files.hasFile(name):
			names = append(names, name)
		}

		return nil
	})

	return names, err
}

func (b *build) readFile(ctx context.Context, files *tree, name string, out *output) error {
	text, err := files.text(name, b.limits.Output)
	if err != nil || bytes.Contains(text, []byte(skipMark)) {
		return err
	}

	if path.Ext(name) == ".jsonnet" {
		b.job.Tool, b.job.File = toolJsonnet, name

		manifests, err := b.delegate(ctx)
		if err != nil {
			return err
		}

		return out.addLines(manifests)
	}

	return b.timed(ctx, func(ctx context.Context) error {
		before := out.count

		err := out.addAll(ctx, text)
		if err == nil || ctx.Err() != nil {
			return err
		}

		if out.count == before && isOtherData(name, text) {
			return nil
		}

		return failure{err}
	})
}

var manifestFields = []*regexp.Regexp{
	regexp.MustCompile(`apiVersion["']?\s*:`),
	regexp.MustCompile(`kind["']?\s*:`),
	regexp.MustCompile(`(metadata|items)["']?\s*:`),
}

// topLevelField finds those of a manifest that is cut short, or in which one of them is misspelt.
var topLevelField = regexp.MustCompile(`(?m)^(apiVersion|kind|metadata):`)

// isOtherData tells a file that was never meant as a manifest, such as Helm's values, from a broken manifest.
func isOtherData(name string, text []byte) bool {
	if path.Ext(name) == ".json" && !document.LooksLikeJSON(text) {
		return false
	}

	text = bytes.ReplaceAll(text, []byte{0}, nil) // UTF-16 without its mark

	// Passing over a broken manifest would have its object pruned.
	if len(topLevelField.FindAll(text, 2)) > 1 {
		return false
	}

	return slices.ContainsFunc(manifestFields, func(field *regexp.Regexp) bool { return !field.Match(text) })
}
