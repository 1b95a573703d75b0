package render

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// inflateCharts puts a file of manifests in place of each of helmCharts, for which Kustomize would run the program helm.
func (k *kustomizeFiles) inflateCharts(folder string, kustomization *types.Kustomization) error {
	home := cmp.Or(cmp.Or(kustomization.HelmGlobals, &types.HelmGlobals{}).ChartHome, types.HelmDefaultHome)
	lacked := len(k.task.lacks)

	for i, chart := range kustomization.HelmCharts {
		chart.Namespace = cmp.Or(chart.Namespace, kustomization.Namespace)

		lines, err := k.inflate(folder, home, &chart)
		if err != nil {
			return fmt.Errorf("helmCharts: %s: %w", chart.Name, err)
		}

		if name := fmt.Sprintf("@helmCharts-%d.yaml", i); len(lines) > 0 {
			k.inflated[path.Join(folder, name)] = bytes.ReplaceAll(append([]byte("\n"), lines...), []byte("\n"), []byte("\n---\n"))
			kustomization.Resources = append(kustomization.Resources, name)
		}
	}

	if kustomization.HelmCharts = nil; len(k.task.lacks) > lacked {
		return errors.New("a chart has yet to be fetched")
	}

	return nil
}

// inflate returns a line of JSON for each manifest, or nothing if something has yet to be fetched.
func (k *kustomizeFiles) inflate(folder, home string, chart *types.HelmChart) (_ []byte, err error) {
	if chart.NameTemplate != "" {
		return nil, errors.New("nameTemplate is not supported: set releaseName")
	}

	job := *k.task.job
	if job.Root, job.Folder, err = k.findChart(folder, home, chart); err != nil || job.Root == "" {
		return nil, err
	}

	own := &task{job: &job, out: output{limits: job.Limits}, skipHooks: chart.SkipHooks}
	if own.files, err = openTree(job.Root); err != nil {
		return nil, err
	}
	defer own.files.Close()

	values, err := k.chartValues(folder, chart, valueFile{job.Root, path.Join(job.Folder, "values.yaml")})
	if err != nil {
		return nil, err
	}

	given := cmp.Or(job.Source.Kustomize, &message.Kustomize{})
	options := &message.Helm{
		ReleaseName: cmp.Or(chart.ReleaseName, "release-name"), Namespace: chart.Namespace,
		KubeVersion: cmp.Or(given.KubeVersion, chart.KubeVersion),
		APIVersions: slices.Concat(given.APIVersions, chart.ApiVersions),
		SkipCRDs:    !chart.IncludeCRDs, SkipTests: chart.SkipTests,
	}

	err = own.template(k.ctx, values, options)
	k.task.lacks = append(k.task.lacks, own.lacks...)

	return own.out.manifests, err
}

// findChart prefers a copy in the repository, where Kustomize would have put its download.
func (k *kustomizeFiles) findChart(folder, home string, chart *types.HelmChart) (root, inner string, err error) {
	if chart.Name == "" {
		return "", "", errors.New("a chart needs a name")
	}

	if chart.Version != "" && chart.Repo != "" {
		home = path.Join(home, chart.Name+"-"+chart.Version)
	}

	local, err := k.fileAt(folder, path.Join(home, chart.Name))
	if err != nil {
		return "", "", err
	}

	switch _, err := (valueFile{local.root, path.Join(local.name, "Chart.yaml")}).read(); {
	case err == nil:
		return local.root, local.name, nil
	case chart.Repo == "":
		return "", "", fmt.Errorf("it names no repo, and is not in the folder %s", home)
	case !strings.Contains(chart.Repo, "://"):
		return "", "", fmt.Errorf("give the URL of its repository, not %s", argocd.WithoutPassword(chart.Repo))
	}

	newest := "*"
	if chart.Devel {
		newest = ">=0.0.0-0"
	}

	root, _ = k.task.rootOf(remote{URL: chart.Repo, Chart: chart.Name, Revision: cmp.Or(chart.Version, newest)})

	return root, ".", nil
}

// fileAt finds a name that a kustomization has, in that one's own repository.
func (k *kustomizeFiles) fileAt(folder, name string) (valueFile, error) {
	if strings.Contains(name, "://") {
		return valueFile{}, errDownload
	}

	mount, inner := splitMount(folder)
	located, err := locate(inner, name)

	return valueFile{k.mounts[mount], located}, err
}

// chartValues merges valuesInline with valuesFile, or else with the chart's own, as valuesMerge says. The additional files
// override both.
func (k *kustomizeFiles) chartValues(folder string, chart *types.HelmChart, own valueFile) (document.Tree, error) {
	values := document.Tree{}

	// As a file, so that its numbers are of the types that a file's would be.
	text, err := yaml.Marshal(chart.ValuesInline)
	if err != nil {
		return nil, errors.New("valuesInline is malformed")
	}

	inline, err := mergeValues(document.Tree{}, text)
	if err != nil {
		return nil, fmt.Errorf("valuesInline: %w", err)
	}

	if chart.ValuesFile != "" {
		values, err = k.mergeFiles(values, folder, chart.ValuesFile)
	} else if defaults, missing := own.read(); missing == nil {
		values, err = mergeValues(values, defaults)
	}

	switch merge := cmp.Or(chart.ValuesMerge, "override"); {
	case err != nil:
		return nil, err
	case !slices.Contains([]string{"override", "merge", "replace"}, merge):
		return nil, fmt.Errorf("valuesMerge must be override, merge or replace, not %q", merge)
	case merge == "merge":
		values = loader.MergeMaps(inline, values)
	case merge == "replace" && len(inline) > 0:
		values = inline
	default:
		values = loader.MergeMaps(values, inline)
	}

	return k.mergeFiles(values, folder, chart.AdditionalValuesFiles...)
}

func (k *kustomizeFiles) mergeFiles(values document.Tree, folder string, names ...string) (document.Tree, error) {
	for _, name := range names {
		file, err := k.fileAt(folder, name)
		if err != nil {
			return nil, err
		}

		data, err := file.read()
		if err == nil {
			values, err = mergeValues(values, data)
		}

		if err != nil {
			return nil, fmt.Errorf("the value file %s: %w", file.name, err)
		}
	}

	return values, nil
}
