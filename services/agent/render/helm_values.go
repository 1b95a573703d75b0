package render

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/strvals"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// helmValues merges what an application gives a chart. Each of these overrides those before it: value files,
// valuesObject or else values, parameters, those with forceString, and file parameters.
func (t *task) helmValues(options *message.Helm) (document.Tree, error) {
	files, err := t.valueFiles(options)
	if err != nil {
		return nil, fmt.Errorf("helm.valueFiles: %w", err)
	}

	values := document.Tree{}

	for _, file := range files {
		data, err := file.read()
		if isMissing(err) && options.IgnoreMissingValueFiles {
			continue
		}

		if err == nil {
			values, err = mergeValues(values, data)
		}

		if err != nil {
			return nil, fmt.Errorf("the value file %s: %w", file.name, err)
		}
	}

	inline := []byte(options.Values)
	if options.ValuesObject != nil && len(options.ValuesObject.Raw) > 0 {
		inline = options.ValuesObject.Raw
	}

	if values, err = mergeValues(values, inline); err != nil {
		return nil, fmt.Errorf("helm.values: %w", err)
	}

	return values, errors.Join(t.setParameters(values, options.Parameters), t.setFiles(values, options.FileParameters))
}

func mergeValues(values document.Tree, data []byte) (document.Tree, error) {
	text, err := document.ToUTF8(data)
	if err != nil {
		return nil, err
	}

	more, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, errors.New(discreet(err.Error()))
	}

	return loader.MergeMaps(values, more), nil
}

// valueFile is a path among the files of the source, or of a lender.
type valueFile struct{ root, name string }

func (f valueFile) read() ([]byte, error) {
	files, err := openTree(f.root)
	if err != nil {
		return nil, err
	}
	defer files.Close()

	data, err := files.ReadFile(f.name)

	return data, withoutPath(err)
}

// place finds the tree and folder that a name starts from, and expands the rest of it.
func (t *task) place(written string) (root, folder, name string, err error) {
	first, rest, _ := strings.Cut(written, "/")
	ref, isVariable := strings.CutPrefix(first, "$")

	if root, lent := t.Lent[ref]; isVariable && lent {
		return root, ".", t.Environment.expand(rest), nil
	}

	if isVariable && refName.MatchString(ref) && !strings.HasPrefix(ref, "ARGOCD_") {
		return "", "", "", fmt.Errorf("%s: no source of the application has the ref %q", written, ref)
	}

	if name = t.Environment.expand(written); strings.Contains(name, "://") {
		address, _, _ := strings.Cut(argocd.WithoutPassword(name), "?")

		return "", "", "", fmt.Errorf("%s: a URL is not read: commit the file, or take it from a source with a ref", address)
	}

	return t.Root, t.Folder, name, nil
}

func (t *task) valueFile(written string) (valueFile, error) {
	root, folder, name, err := t.place(written)
	if err == nil {
		name, err = locate(folder, name)
	}

	return valueFile{root, name}, err
}

func isPattern(name string) bool { return strings.ContainsAny(name, "*?[") }

// valueFiles lists each file once, where it is first named. A pattern leaves out those that are named outright.
func (t *task) valueFiles(options *message.Helm) (files []valueFile, err error) {
	outright := map[valueFile]bool{}

	for _, written := range options.ValueFiles {
		file, err := t.valueFile(written)
		if err != nil {
			return nil, err
		}

		outright[file] = !isPattern(written)
	}

	for _, written := range options.ValueFiles {
		found, err := t.matches(written)
		if err != nil {
			return nil, err
		}

		if len(found) == 0 && !options.IgnoreMissingValueFiles {
			return nil, fmt.Errorf("the pattern %s matches no file", written)
		}

		for _, file := range found {
			if outright[file] != isPattern(written) && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}

	return files, nil
}

func (t *task) matches(written string) (found []valueFile, err error) {
	if !isPattern(written) {
		file, err := t.valueFile(written)

		return []valueFile{file}, err
	}

	root, folder, pattern, err := t.place(written)
	if err != nil {
		return nil, err
	}

	files, err := openTree(root)
	if err != nil {
		return nil, err
	}
	defer files.Close()

	names, err := files.glob(folder, pattern)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", written, err)
	}

	for _, name := range names {
		found = append(found, valueFile{root, name})
	}

	return found, nil
}

var commas = regexp.MustCompile(`\\?,`)

func (t *task) setParameters(values document.Tree, parameters []message.HelmParameter) error {
	for _, forceString := range []bool{false, true} {
		for _, parameter := range parameters {
			if parameter.ForceString != forceString {
				continue
			}

			// A comma parts the items of {a,b}. Anywhere else it would begin another parameter.
			value := t.Environment.expand(parameter.Value)
			if !strings.HasPrefix(value, "{") || !strings.HasSuffix(value, "}") {
				value = commas.ReplaceAllLiteralString(value, `\,`)
			}

			set := strvals.ParseInto
			if forceString {
				set = strvals.ParseIntoString
			}

			if set(parameter.Name+"="+value, values) != nil { // its error may quote the value
				return fmt.Errorf("helm.parameters: %q is malformed, or does not fit the other values", parameter.Name)
			}
		}
	}

	return nil
}

func (t *task) setFiles(values document.Tree, parameters []message.HelmFileParameter) error {
	for _, parameter := range parameters {
		file, err := t.valueFile(parameter.Path)
		if err != nil {
			return fmt.Errorf("helm.fileParameters: %w", err)
		}

		data, err := file.read()
		if err != nil {
			return fmt.Errorf("helm.fileParameters: %s: %w", file.name, err)
		}

		content := func([]rune) (any, error) { return string(data), nil }
		if strvals.ParseIntoFile(parameter.Name+"=file", values, content) != nil {
			return fmt.Errorf("helm.fileParameters: %q is malformed, or does not fit the other values", parameter.Name)
		}
	}

	return nil
}
