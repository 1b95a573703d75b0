package render

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/google/go-jsonnet"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// jsonnet evaluates one file, to a manifest or an array of them.
func (t *task) jsonnet() error {
	options := cmp.Or(t.Source.Directory, &message.Directory{}).Jsonnet
	imports := &importer{files: t.files, libraries: []string{t.Folder}, read: map[string]jsonnet.Contents{}}

	for _, library := range options.Libs {
		located, err := locate(".", library)
		if err != nil {
			return fmt.Errorf("jsonnet.libs: %w", err)
		}

		imports.libraries = slices.Insert(imports.libraries, 0, located) // the last has the first say, as with -J
	}

	vm := jsonnet.MakeVM()
	vm.Importer(imports)
	t.define(options.ExtVars, vm.ExtVar, vm.ExtCode)
	t.define(options.TLAs, vm.TLAVar, vm.TLACode)

	program, _, err := vm.ImportAST("", t.File)
	if err != nil {
		return errors.New(discreet(err.Error()))
	}

	text, err := vm.Evaluate(program)
	if err != nil {
		return evaluationError(err, slices.Concat(options.ExtVars, options.TLAs))
	}

	// One array may hold more than a single document is allowed to.
	reader := document.NewReader([]byte(text))
	defer reader.Close()

	value, err := reader.Value()
	if err != nil || value == nil {
		return err
	}

	if items, isArray := value.([]document.Value); isArray {
		return t.out.addItems(nil, slices.DeleteFunc(items, func(item document.Value) bool { return item == nil }))
	}

	return t.out.add(value)
}

func (t *task) define(variables []message.JsonnetVariable, asText, asCode func(name, value string)) {
	for _, variable := range variables {
		if value := t.Environment.expand(variable.Value); variable.Code {
			asCode(variable.Name, value)
		} else {
			asText(variable.Name, value)
		}
	}
}

// evaluationError says where evaluation failed, without the variables' values or the lines of source that Jsonnet's
// own report shows.
func evaluationError(err error, variables []message.JsonnetVariable) error {
	failed, _ := errors.AsType[jsonnet.RuntimeError](err)
	cause := cmp.Or(failed.Msg, err.Error())

	secrets := make([]string, 0, len(variables))
	for _, variable := range variables {
		secrets = append(secrets, quotedIn(cause, variable.Value)...)
	}

	cause = discreet(without(cause, secrets))

	for _, frame := range slices.Backward(failed.StackTrace) {
		if frame.Loc.IsSet() && frame.Loc.FileName != "" {
			return fmt.Errorf("%s:%d: %s", frame.Loc.FileName, frame.Loc.Begin.Line, cause)
		}
	}

	return errors.New(cause)
}

// importer looks beside the importing file, and then in the libraries.
type importer struct {
	files     *tree
	libraries []string
	read      map[string]jsonnet.Contents // Jsonnet wants the very same value for each import of a file
}

func (i *importer) Import(from, name string) (jsonnet.Contents, string, error) {
	for _, folder := range append([]string{path.Dir(from)}, i.libraries...) {
		located, err := locate(folder, name)
		if err != nil || path.IsAbs(name) || !i.files.hasFile(located) {
			continue
		}

		if contents, known := i.read[located]; known {
			return contents, located, nil
		}

		data, err := i.files.ReadFile(located)
		if err == nil && slices.Contains([]string{".jsonnet", ".libsonnet", ".json"}, path.Ext(located)) {
			data, err = document.ToUTF8(data)
		}

		if err != nil {
			return jsonnet.Contents{}, "", fmt.Errorf("%s: %w", located, withoutPath(err))
		}

		i.read[located] = jsonnet.MakeContentsRaw(data)

		return i.read[located], located, nil
	}

	return jsonnet.Contents{}, "", fmt.Errorf("the import %q is not in the repository", name)
}
