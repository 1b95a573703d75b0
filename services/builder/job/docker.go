package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/services/builder/job/bundle"
	"github.com/decklog/decklog/services/builder/job/dockerfile"
	"github.com/decklog/decklog/services/builder/job/engine"
)

// buildDockerfile is the Docker strategy.
func (w *work) buildDockerfile(ctx context.Context, from sources) (*product, error) {
	options, err := w.dockerOptions()
	if err != nil {
		return nil, err
	}

	text, err := w.readDockerfile(from)
	if err != nil {
		return nil, failed(buildv1.StatusReasonManageDockerfileFailed, "Reading the Dockerfile", err)
	}

	sent := w.store.Folder()

	plan, err := dockerfile.Rewrite(text, options, w.dockerInputs(ctx, sent))
	if err != nil {
		return nil, failed(buildv1.StatusReasonManageDockerfileFailed, "Preparing the build", err)
	}

	err = errors.Join(w.completeContext(from.context), sent.Graft(dockerfile.ContextDir, from.context),
		sent.Add("Dockerfile", 0o644, strings.NewReader(plan.Text)))
	if err != nil {
		return nil, failed(buildv1.StatusReasonFetchSourceFailed, "Preparing the context", err)
	}

	policy := w.Build.Spec.Strategy.DockerStrategy.ImageOptimizationPolicy
	if ptr.Deref(policy, "") == buildv1.ImageOptimizationSkipLayersAndWarn {
		w.log.sayf("Warning: this builder does not skip layers")
	}

	archive := bundle.Archive(bundle.Placement{Folder: sent})
	defer archive.Close()

	id, err := w.engine.Build(ctx, w.box, engine.Recipe{Context: archive, Steps: plan.Steps, Args: plan.Args, Log: w.log})

	return &product{id: id}, failed(buildv1.StatusReasonDockerBuildFailed, "Building the Dockerfile", err)
}

func (w *work) dockerOptions() (dockerfile.Options, error) {
	strategy := w.Build.Spec.Strategy.DockerStrategy
	options := dockerfile.Options{Platform: w.platform.String(), Aliases: map[string]string{}, Args: map[string]string{}}

	if strategy.From != nil {
		options.From = strategy.From.Name
	}

	for _, input := range w.Build.Spec.Source.Images {
		for _, alias := range input.As {
			options.Aliases[alias] = input.From.Name
		}
	}

	args, err := w.resolveEnv(strategy.BuildArgs)
	if err != nil {
		return options, err
	}

	for _, pair := range args {
		name, value, _ := strings.Cut(pair, "=")
		options.Args[name] = value
	}

	options.Env, err = w.resolveEnv(strategy.Env)

	return options, err
}

// readDockerfile starts from the top of the source, since the file may be a link that leaves the contextDir.
func (w *work) readDockerfile(from sources) (string, error) {
	spec := &w.Build.Spec
	if spec.Source.Dockerfile != nil {
		return *spec.Source.Dockerfile, nil
	}

	name := cmp.Or(spec.Strategy.DockerStrategy.DockerfilePath, "Dockerfile")

	return from.all.ReadText(path.Join(spec.Source.ContextDir, name))
}

func (w *work) dockerInputs(ctx context.Context, sent bundle.Folder) dockerfile.Inputs {
	strategy, downloads := w.Build.Spec.Strategy.DockerStrategy, 0

	return dockerfile.Inputs{
		Image: func(name string) (dockerfile.Base, error) {
			found, err := w.pull(ctx, name, strategy.PullSecret, strategy.ForcePull)
			if err != nil {
				return dockerfile.Base{}, failed(buildv1.StatusReasonPullBuilderImageFailed, "Pulling an image", err)
			}

			return dockerfile.Base{Name: found.name, Env: found.Config.Config.Env, Triggers: found.Config.Config.OnBuild}, nil
		},
		Download: func(address string) (string, error) {
			downloads++
			folder, name := fmt.Sprint("download", downloads), "download"

			if parsed, err := url.Parse(address); err == nil && strings.Trim(path.Base(parsed.Path), "./") != "" {
				name = path.Base(parsed.Path)
			}

			err := w.download(ctx, address, sent, path.Join(folder, name), 0o600)

			return folder, failed(buildv1.StatusReasonFetchSourceFailed, "ADD", err)
		},
	}
}

// completeContext adds the Secrets and ConfigMaps, and then takes out what is to be ignored.
func (w *work) completeContext(files bundle.Folder) error {
	injections, err := w.injections()
	if err != nil {
		return err
	}

	for _, injected := range injections {
		if err := addFiles(files, injected.dir, injected.files, injected.mode()); err != nil {
			return err
		}
	}

	return files.Ignore(".dockerignore")
}
