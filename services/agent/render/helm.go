package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
	release "helm.sh/helm/v4/pkg/release/v1"
	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// helm does what `helm template --include-crds` does.
func (t *task) helm(ctx context.Context) error {
	options := cmp.Or(t.Source.Helm, &message.Helm{})
	if !slices.Contains([]string{"", "v3", "v4"}, options.Version) {
		return fmt.Errorf("helm.version %q is not supported: charts are rendered by Helm 4", options.Version)
	}

	given, err := t.helmValues(options)
	if err != nil {
		return err
	}

	return t.template(ctx, given, options)
}

// template renders the chart in the task's folder with some values.
func (t *task) template(ctx context.Context, given document.Tree, options *message.Helm) error {
	top, err := loadChart(t.files, t.Folder)
	if err != nil {
		return err
	}

	if err := t.addDependencies(top); err != nil || len(t.lacks) > 0 {
		return err
	}

	values, err := t.templateValues(top, given, options)
	if err != nil {
		return err
	}

	// This engine has no cluster and no DNS, so lookup and getHostByName find nothing.
	rendered, err := engine.Engine{}.RenderWithContext(ctx, top, values)
	if err != nil {
		return chartError(err.Error(), mergedValues(values), top)
	}

	if !options.SkipCRDs {
		for _, definition := range top.CRDObjects() {
			if err := t.addFile(ctx, definition.Filename, definition.File.Data); err != nil {
				return err
			}
		}
	}

	return t.addTemplates(ctx, rendered, options.SkipTests)
}

// templateValues drops the subcharts that are turned off, and returns what the templates see.
func (t *task) templateValues(top *chart.Chart, given document.Tree, options *message.Helm) (common.Values, error) {
	installing := common.ReleaseOptions{
		Name: cmp.Or(options.ReleaseName, t.Name), Namespace: cmp.Or(options.Namespace, t.Namespace, "default"),
		Revision: 1, IsInstall: true,
	}
	if err := chartutil.ValidateReleaseName(installing.Name); err != nil {
		return nil, fmt.Errorf("the release name %q: %w; set helm.releaseName", installing.Name, err)
	}

	cluster, err := t.capabilities(options)
	if err != nil {
		return nil, err
	}

	switch wanted := top.Metadata.KubeVersion; {
	case top.Metadata.Type == "library":
		return nil, errors.New("a library chart cannot be deployed")
	case wanted != "" && !chartutil.IsCompatibleRange(wanted, cluster.KubeVersion.String()):
		return nil, fmt.Errorf("the chart requires Kubernetes %s, not %s", wanted, cluster.KubeVersion.String())
	}

	if err := chartutil.ProcessDependencies(top, given); err != nil {
		return nil, chartError(discreet(err.Error()), given, top)
	}

	// Helm's own check of the schemas would follow their references to files and URLs.
	values, err := valuesutil.ToRenderValuesWithSchemaValidation(top, given, installing, cluster, true)
	if err != nil {
		return nil, chartError(discreet(err.Error()), given, top)
	}

	if options.SkipSchemaValidation {
		return values, nil
	}

	return values, checkValues(top, mergedValues(values))
}

func mergedValues(all common.Values) document.Tree {
	merged, _ := all["Values"].(common.Values)

	return merged
}

func (t *task) capabilities(options *message.Helm) (*common.Capabilities, error) {
	cluster := common.DefaultCapabilities.Copy()

	served := options.APIVersions
	if len(served) == 0 {
		served = t.APIVersions
	}

	cluster.APIVersions = slices.Concat(cluster.APIVersions, served)

	plain, err := plainVersion(cmp.Or(options.KubeVersion, t.KubeVersion))
	if err != nil || plain == "" {
		return cluster, err
	}

	version, err := common.ParseKubeVersion(plain)
	if err != nil {
		return nil, err
	}

	cluster.KubeVersion = *version

	return cluster, nil
}

// addTemplates adds the manifests in Helm's order, with the hooks last.
func (t *task) addTemplates(ctx context.Context, rendered map[string]string, skipTests bool) error {
	maps.DeleteFunc(rendered, func(name, _ string) bool { return strings.HasSuffix(name, "NOTES.txt") })

	size := 0
	for _, text := range rendered {
		size += len(text)
	}

	if size > t.Limits.Output {
		return t.Limits.tooLarge()
	}

	hooks, manifests, err := releaseutil.SortManifests(rendered, nil, releaseutil.InstallOrder)
	if err != nil {
		return errors.New(discreet(err.Error()))
	}

	for _, hook := range hooks {
		if !t.skipHooks && (!skipTests || !slices.Contains(hook.Events, release.HookTest)) {
			manifests = append(manifests, releaseutil.Manifest{Name: hook.Path, Content: hook.Manifest})
		}
	}

	for _, one := range manifests {
		if err := t.addFile(ctx, one.Name, []byte(one.Content)); err != nil {
			return err
		}
	}

	return nil
}

// addFile ends a text with a newline, as Helm does, which a block of text at its end takes in.
func (t *task) addFile(ctx context.Context, name string, text []byte) error {
	if err := t.out.addAll(ctx, append(slices.Clip(text), '\n')); err != nil {
		return fmt.Errorf("%s: %w", path.Clean(name), err)
	}

	return nil
}

// chartError hides the values in a message, since any of them may be bound for a Secret. One that is part of a
// template's name is no secret.
func chartError(message string, values document.Value, top *chart.Chart) error {
	secrets := slices.DeleteFunc(quotedIn(message, values), func(text string) bool { return namesFile(top, text) })

	return errors.New(without(message, secrets))
}

func namesFile(c *chart.Chart, text string) bool {
	return slices.ContainsFunc(c.Templates, func(file *common.File) bool {
		return strings.Contains(path.Join(c.ChartFullPath(), file.Name), text)
	}) || slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return namesFile(sub, text) })
}
