package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/ignore"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/document"
)

// chartText matches the files that Helm parses. The others are data, and reach .Files as they are.
var chartText = regexp.MustCompile(
	`^(charts/[^/]+/)*((templates|crds)/.*|(Chart|requirements)\.(yaml|lock)|values\.(yaml|schema\.json))$`)

func loadChart(files *tree, folder string) (*chart.Chart, error) {
	if !files.hasFile(path.Join(folder, "Chart.yaml")) {
		return nil, fmt.Errorf("the folder %q has no Chart.yaml", folder)
	}

	reader := &chartReader{files: files, folder: folder, ignored: ignore.Empty()}

	if name := path.Join(folder, ignore.HelmIgnore); files.hasFile(name) {
		text, err := files.text(name, document.MaxBytes)
		if err == nil {
			reader.ignored, err = ignore.Parse(bytes.NewReader(text))
		}

		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	reader.ignored.AddDefaults()

	if err := reader.readFolder("."); err != nil {
		return nil, err
	}

	loaded, err := loader.LoadFiles(reader.read)
	if err != nil {
		return nil, fmt.Errorf("the chart in %s: %s", folder, discreet(err.Error()))
	}

	return loaded, nil
}

// chartReader gathers a chart's files as Helm would, following links, but through a tree and in any encoding.
type chartReader struct {
	files   *tree
	folder  string
	ignored *ignore.Rules
	read    []*archive.BufferedFile
}

func (r *chartReader) readFolder(inner string) error {
	entries, err := fs.ReadDir(r.files.FS(), path.Join(r.folder, inner))
	if err != nil {
		return fmt.Errorf("%s: %w", path.Join(r.folder, inner), withoutPath(err))
	}

	for _, entry := range entries {
		name := path.Join(inner, entry.Name())

		info, err := r.files.Stat(path.Join(r.folder, name))

		switch {
		case err != nil:
			err = fmt.Errorf("%s: %w", path.Join(r.folder, name), withoutPath(err))
		case r.ignored.Ignore(name, info):
		case info.IsDir():
			err = r.readFolder(name)
		default:
			err = r.readFile(name)
		}

		if err != nil {
			return err
		}
	}

	return nil
}

func (r *chartReader) readFile(name string) error {
	data, err := r.files.ReadFile(path.Join(r.folder, name))
	if err == nil && chartText.MatchString(name) {
		data, err = document.ToUTF8(data)
	}

	if err != nil {
		return fmt.Errorf("%s: %w", path.Join(r.folder, name), withoutPath(err))
	}

	r.read = append(r.read, &archive.BufferedFile{Name: name, Data: bytes.TrimPrefix(data, []byte("\uFEFF"))})

	return nil
}

// addDependencies does what `helm dependency build` does, if the folder charts lacks any of them.
func (t *task) addDependencies(top *chart.Chart) error {
	wanted, present := top.Metadata.Dependencies, top.Dependencies()

	lacking := func(dependency *chart.Dependency) bool {
		return !slices.ContainsFunc(present, func(sub *chart.Chart) bool { return sub.Name() == dependency.Name })
	}
	if !slices.ContainsFunc(wanted, lacking) {
		return nil
	}

	// Those with a repository are all taken afresh.
	charts := slices.DeleteFunc(slices.Clone(present), func(sub *chart.Chart) bool {
		return slices.ContainsFunc(wanted, func(d *chart.Dependency) bool { return d.Name == sub.Name() && d.Repository != "" })
	})

	for _, dependency := range wanted {
		if dependency.Repository == "" && !lacking(dependency) {
			continue
		}

		sub, err := t.loadDependency(dependency, top.Lock)
		if err != nil {
			return fmt.Errorf("the dependency %s: %w", dependency.Name, err)
		}

		same := func(other *chart.Chart) bool {
			return other.Name() == sub.Name() && other.Metadata.Version == sub.Metadata.Version
		}
		if sub != nil && !slices.ContainsFunc(charts, same) {
			charts = append(charts, sub)
		}
	}

	top.SetDependencies(charts...)

	return nil
}

// loadDependency returns no chart if it has yet to be fetched.
func (t *task) loadDependency(dependency *chart.Dependency, lock *chart.Lock) (*chart.Chart, error) {
	root, folder, err := t.findDependency(dependency, lock)
	if err != nil || root == "" {
		return nil, err
	}

	files, err := openTree(root)
	if err != nil {
		return nil, err
	}
	defer files.Close()

	sub, err := loadChart(files, folder)

	switch {
	case err != nil:
		return nil, err
	case sub.Name() != dependency.Name || !allows(dependency, sub.Metadata.Version):
		return nil, fmt.Errorf("its repository has %s %s, not version %s", sub.Name(), sub.Metadata.Version, dependency.Version)
	default:
		return sub, nil
	}
}

func allows(dependency *chart.Dependency, version string) bool {
	return dependency.Version == "" || chartutil.IsCompatibleRange(dependency.Version, version)
}

func (t *task) findDependency(dependency *chart.Dependency, lock *chart.Lock) (root, folder string, err error) {
	address := dependency.Repository

	switch local, isLocal := strings.CutPrefix(address, "file://"); {
	case address == "":
		return "", "", errors.New("it names no repository, and is not in the folder charts")
	case isLocal && path.IsAbs(local):
		return "", "", fmt.Errorf("%s is outside the repository", address)
	case isLocal:
		folder, err = locate(t.Folder, local)

		return t.Root, folder, err
	case !strings.Contains(address, "://"):
		return "", "", fmt.Errorf("give the URL of its repository, not the name %s", argocd.WithoutPassword(address))
	}

	version := cmp.Or(dependency.Version, "*")

	if lock != nil {
		at := slices.IndexFunc(lock.Dependencies, func(locked *chart.Dependency) bool {
			return locked != nil && locked.Name == dependency.Name && locked.Repository == address &&
				allows(dependency, locked.Version)
		})
		if at < 0 {
			return "", "", errors.New("the lock file does not agree with Chart.yaml: run `helm dependency update`")
		}

		version = lock.Dependencies[at].Version
	}

	root, _ = t.rootOf(remote{URL: address, Chart: dependency.Name, Revision: version})

	return root, ".", nil
}
