package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
)

const (
	ownMount    = "/@source"
	remoteMount = "/@remote-"
)

// kustomizeFiles is all that Kustomize can see: the source's repository at /@source, and each remote base's at
// /@remote-N. A kustomization is changed as it is read, to have the application's options and to name those folders
// in place of URLs. Kustomize finds no git to run for any other URL, since a worker has no PATH.
type kustomizeFiles struct {
	filesys.FileSystem // empty, for the methods that a build has no use for

	task     *task
	mounts   map[string]string
	verbatim map[string]bool   // files that a generator takes in as they are
	inflated map[string][]byte // the manifests of each of helmCharts, under a name that is on no disk

	ctx context.Context //nolint:containedctx // Kustomize's calls have none

	ownSchema bool
	// refusal is kept because Kustomize takes a kustomization that cannot be read for one that is absent.
	refusal error
}

func newKustomizeFiles(ctx context.Context, t *task) *kustomizeFiles {
	return &kustomizeFiles{
		FileSystem: filesys.MakeFsInMemory(), task: t, mounts: map[string]string{ownMount: t.Root}, verbatim: map[string]bool{},
		inflated: map[string][]byte{}, ctx: ctx,
	}
}

// splitMount parts /mount/a/b into /mount and a/b.
func splitMount(name string) (mount, inner string) {
	mount, inner, _ = strings.Cut(strings.TrimPrefix(path.Clean(name), "/"), "/")

	return "/" + mount, cmp.Or(inner, ".")
}

// follow returns the path that a name leads to once its links are followed, here and on disk.
func (k *kustomizeFiles) follow(name string) (followed, onDisk string, err error) {
	mount, inner := splitMount(name)

	root, mounted := k.mounts[mount]
	if !mounted {
		return "", "", fmt.Errorf("%s is outside the repository", name)
	}

	if root, err = filepath.EvalSymlinks(root); err == nil {
		onDisk, err = filepath.EvalSymlinks(filepath.Join(root, inner))
	}

	if err != nil {
		return "", "", &fs.PathError{Op: "open", Path: name, Err: withoutPath(err)}
	}

	if inner, err = filepath.Rel(root, onDisk); err != nil || !filepath.IsLocal(inner) {
		return "", "", fmt.Errorf("%s is outside the repository", name)
	}

	return path.Join(mount, inner), onDisk, nil
}

func (k *kustomizeFiles) CleanedAbs(name string) (filesys.ConfirmedDir, string, error) {
	if k.inflated[name] != nil {
		return filesys.ConfirmedDir(path.Dir(name)), path.Base(name), nil
	}

	followed, onDisk, err := k.follow(name)
	if err != nil {
		return "", "", err
	}

	if info, err := os.Stat(onDisk); err == nil && info.IsDir() {
		return filesys.ConfirmedDir(followed), "", nil
	}

	return filesys.ConfirmedDir(path.Dir(followed)), path.Base(followed), nil
}

func (k *kustomizeFiles) ReadFile(name string) ([]byte, error) {
	if manifests := k.inflated[name]; manifests != nil {
		return manifests, nil
	}

	_, onDisk, err := k.follow(name)
	if err != nil {
		return nil, err
	}

	data, err := os.ReadFile(onDisk) //nolint:gosec // follow has confined it
	if err != nil || k.verbatim[name] {
		return data, withoutPath(err)
	}

	folder, isKustomization := k.kustomizationAt(name)
	if !isKustomization && !slices.Contains([]string{".yaml", ".yml", ".json", ".env"}, path.Ext(name)) {
		return data, nil
	}

	if data, err = document.ToUTF8(data); err != nil || !isKustomization {
		return data, err
	}

	if data, err = k.adapt(folder, data); err != nil && k.refusal == nil {
		k.refusal = fmt.Errorf("%s: %w", name, err)
	}

	return data, err
}

// kustomizationAt returns the folder that a file is the kustomization of. Kustomize reads one that is a link by the
// name of its target, which is in or below that folder.
func (k *kustomizeFiles) kustomizationAt(name string) (string, bool) {
	for folder := path.Dir(name); folder != "/"; folder = path.Dir(folder) {
		for _, known := range kustomizationNames {
			if followed, _, err := k.follow(path.Join(folder, known)); err == nil && followed == name {
				return folder, true
			}
		}
	}

	return "", false
}

func (k *kustomizeFiles) adapt(folder string, data []byte) ([]byte, error) {
	var written, adapted types.Kustomization

	for _, into := range []*types.Kustomization{&written, &adapted} {
		if err := into.Unmarshal(data); err != nil {
			return nil, errors.New(discreet(err.Error()))
		}

		into.FixKustomization()
	}

	k.ownSchema = k.ownSchema || len(written.OpenAPI) > 0
	k.noteVerbatim(folder, &written)

	if top, _, _ := k.follow(path.Join(ownMount, k.task.Folder)); folder == top && k.task.Source.Kustomize != nil {
		if err := k.task.edit(&adapted, k.task.Source.Kustomize); err != nil {
			return nil, err
		}
	}

	for _, names := range [][]string{
		adapted.Resources, adapted.Components, adapted.Generators, adapted.Transformers, adapted.Validators,
	} {
		if err := k.localize(folder, names); err != nil {
			return nil, err
		}
	}

	if err := k.inflateCharts(folder, &adapted); err != nil {
		return nil, err
	}

	if reflect.DeepEqual(written, adapted) {
		return data, nil
	}

	return yaml.Marshal(adapted)
}

func (k *kustomizeFiles) noteVerbatim(folder string, kustomization *types.Kustomization) {
	var sources []string

	for _, generator := range kustomization.ConfigMapGenerator {
		sources = append(sources, generator.FileSources...)
	}

	for _, generator := range kustomization.SecretGenerator {
		sources = append(sources, generator.FileSources...)
	}

	for _, source := range sources {
		if followed, _, err := k.follow(path.Join(folder, source[strings.Index(source, "=")+1:])); err == nil {
			k.verbatim[followed] = true
		}
	}
}

// localize puts the folder of each remote base in place of its URL, and refuses a path that leaves its repository.
func (k *kustomizeFiles) localize(folder string, names []string) error {
	mount, _ := splitMount(folder)
	lacked := len(k.task.lacks)

	for i, name := range names {
		if _, file, err := k.CleanedAbs(path.Join(folder, name)); !looksRemote(name) || err == nil && file != "" {
			if reached, _ := splitMount(path.Join(folder, name)); reached != mount || path.IsAbs(name) {
				return fmt.Errorf("%s is outside the repository", name)
			}

			continue
		}

		base, err := parseBase(name)
		if err != nil {
			address, _, _ := strings.Cut(argocd.WithoutPassword(name), "?")

			return fmt.Errorf("%s: %w", address, err)
		}

		if root, fetched := k.task.rootOf(base); fetched {
			names[i] = strings.Repeat("../", strings.Count(folder, "/")) + path.Join(k.mount(root)[1:], base.Path)
		}
	}

	if len(k.task.lacks) > lacked {
		return errors.New("a remote base has yet to be fetched")
	}

	return nil
}

// mount gives a repository one place, however often it is named, so that Kustomize can tell when bases form a cycle.
func (k *kustomizeFiles) mount(root string) string {
	first := slices.IndexFunc(k.task.Fetched, func(one fetched) bool { return one.Root == root })
	mount := remoteMount + strconv.Itoa(first+1)
	k.mounts[mount] = root

	return mount
}

// unmounted returns a message with each path as its author knows it.
func (k *kustomizeFiles) unmounted(message string) string {
	known := append(make([]string, 0, 2+2*len(k.task.Fetched)), ownMount+"/", "")
	for i, one := range k.task.Fetched {
		known = append(known, remoteMount+strconv.Itoa(i+1)+"/", argocd.WithoutPassword(one.Remote.URL)+"//")
	}

	return strings.NewReplacer(known...).Replace(message)
}
