package render

import (
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
)

// Plugin is a program that the agent's operator has declared, in the form of Argo CD's ConfigManagementPlugin.
type Plugin struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Metadata   metav1.ObjectMeta `json:"metadata"`
	Spec       PluginSpec        `json:"spec"`
}

// PluginSpec says when a plugin applies, and what it runs.
type PluginSpec struct {
	Version  string    `json:"version"`
	Init     Command   `json:"init"`
	Generate Command   `json:"generate"`
	Discover Discovery `json:"discover"`
	// Parameters describes to people what an application may set. As in Argo CD, its defaults are not passed on.
	Parameters       jsontext.Value `json:"parameters"`
	PreserveFileMode bool           `json:"preserveFileMode"`
	ProvideGitCreds  bool           `json:"provideGitCreds"`
}

// Command is a program and its arguments. No shell reads them.
type Command struct {
	Command []string `json:"command"`
	Args    []string `json:"args"`
}

// Discovery recognises a plugin's sources by the first of these that is set.
type Discovery struct {
	FileName string `json:"fileName"`
	Find     struct {
		Glob    string   `json:"glob"`
		Command []string `json:"command"`
		Args    []string `json:"args"`
	} `json:"find"`
}

// Name is what an application calls the plugin.
func (p *Plugin) Name() string {
	if p.Spec.Version == "" {
		return p.Metadata.Name
	}

	return p.Metadata.Name + "-" + p.Spec.Version
}

// LoadPlugins reads a file of ConfigManagementPlugin documents. With no file there are no plugins.
func LoadPlugins(file string) ([]Plugin, error) {
	if file == "" {
		return nil, nil
	}

	data, err := os.ReadFile(file) //nolint:gosec // the operator's
	if err != nil {
		return nil, fmt.Errorf("reading the plugins: %w", err)
	}

	plugins, err := parsePlugins(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}

	return plugins, nil
}

func parsePlugins(data []byte) (plugins []Plugin, err error) {
	text, err := document.ToUTF8(data)
	if err != nil {
		return nil, err
	}

	for value, err := range documents(text) {
		if err != nil {
			return nil, err
		}

		plugin, err := decodeTree[Plugin](value, json.RejectUnknownMembers(true))
		if err == nil {
			err = plugin.check(plugins)
		}

		if err != nil {
			return nil, fmt.Errorf("plugin %d: %w", len(plugins)+1, err)
		}

		plugins = append(plugins, *plugin)
	}

	return plugins, nil
}

func (p *Plugin) check(others []Plugin) error {
	switch {
	case p.Kind != "ConfigManagementPlugin":
		return errors.New("kind must be ConfigManagementPlugin")
	case p.Metadata.Name == "":
		return errors.New("metadata.name is required")
	case len(p.Spec.Generate.Command) == 0:
		return errors.New("spec.generate.command is required")
	case len(p.Spec.Init.Command) == 0 && len(p.Spec.Init.Args) > 0:
		return errors.New("spec.init has args and no command")
	case p.Spec.ProvideGitCreds:
		return errors.New("spec.provideGitCreds is not supported: a plugin is given no credentials")
	case !doublestar.ValidatePattern(p.Spec.Discover.FileName) || !doublestar.ValidatePattern(p.Spec.Discover.Find.Glob):
		return errors.New("spec.discover has a malformed pattern")
	case slices.ContainsFunc(others, func(other Plugin) bool { return other.Name() == p.Name() }):
		return fmt.Errorf("the name %q is taken", p.Name())
	default:
		return nil
	}
}
