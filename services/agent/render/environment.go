package render

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"regexp"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// environment is the variables that a source's options may name.
type environment map[string]string

// expand replaces $NAME and ${NAME}, an unknown one with nothing, and $$ with a dollar sign.
func (e environment) expand(text string) string {
	return os.Expand(text, func(name string) string {
		if name == "$" {
			return name
		}

		return e[name]
	})
}

func (b *build) environment() environment {
	app, revision := b.request.Application, b.own.revision

	return environment{
		"ARGOCD_APP_NAME":                   b.request.Instance,
		"ARGOCD_APP_NAMESPACE":              app.Spec.Destination.Namespace,
		"ARGOCD_APP_PROJECT_NAME":           cmp.Or(app.Spec.Project, "default"),
		"ARGOCD_APP_REVISION":               revision,
		"ARGOCD_APP_REVISION_SHORT":         fmt.Sprintf("%.7s", revision),
		"ARGOCD_APP_REVISION_SHORT_8":       fmt.Sprintf("%.8s", revision),
		"ARGOCD_APP_SOURCE_REPO_URL":        argocd.WithoutPassword(b.own.RepoURL),
		"ARGOCD_APP_SOURCE_PATH":            b.own.Path,
		"ARGOCD_APP_SOURCE_TARGET_REVISION": b.own.TargetRevision,
	}
}

var notInNames = regexp.MustCompile(`[^A-Z0-9_]`)

func variableName(parts ...string) string {
	return notInNames.ReplaceAllString(strings.ToUpper("PARAM_"+strings.Join(parts, "_")), "_")
}

// pluginEnvironment gives a prefix to every name that an application chooses, so that it cannot set PATH or its like.
func (b *build) pluginEnvironment(home string) (list []string, err error) {
	options := cmp.Or(b.job.Source.Plugin, &message.Plugin{})
	known := maps.Clone(b.job.Environment)
	known["KUBE_API_VERSIONS"] = strings.Join(b.job.APIVersions, ",")

	if known["KUBE_VERSION"], err = plainVersion(b.job.KubeVersion); err != nil {
		return nil, err
	}

	parameters, err := document.Encode(options.Parameters)
	if err != nil {
		return nil, err
	}

	all := environment{"PATH": os.Getenv("PATH"), "HOME": home, "TMPDIR": home, "ARGOCD_APP_PARAMETERS": string(parameters)}
	maps.Copy(all, known)

	for _, entry := range options.Env {
		all["ARGOCD_ENV_"+entry.Name] = known.expand(entry.Value)
	}

	for _, parameter := range options.Parameters {
		if parameter.String != nil {
			all[variableName(parameter.Name)] = *parameter.String
		}

		for key, value := range cmp.Or(parameter.MapValue, &message.MapValue{}).Map {
			all[variableName(parameter.Name, key)] = value
		}

		for i, value := range cmp.Or(parameter.ArrayValue, &message.ArrayValue{}).Array {
			all[variableName(parameter.Name, strconv.Itoa(i))] = value
		}
	}

	for name, value := range all {
		list = append(list, name+"="+value)
	}

	return list, nil
}

// plainVersion turns v1.33.4-gke.1 into 1.33.4, since a chart's range would take the suffix for a prerelease.
func plainVersion(text string) (string, error) {
	if text == "" {
		return "", nil
	}

	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return "", fmt.Errorf("the Kubernetes version is malformed: %w", err)
	}

	return parsed.String(), nil
}
