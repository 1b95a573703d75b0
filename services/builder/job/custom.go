package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"path"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/services/builder/job/bundle"
	"github.com/decklog/decklog/services/builder/job/engine"
	"github.com/decklog/decklog/services/builder/registry"
)

// Where a custom builder looks for what it is given.
const (
	secretsDir    = "/var/run/secrets/openshift.io" //nolint:gosec // a path, and no secret
	configMapsDir = "/var/run/configs/openshift.io"
)

// runCustom is the Custom strategy: the image does everything, the push included.
func (w *work) runCustom(ctx context.Context) (Result, error) {
	strategy := w.Build.Spec.Strategy.CustomStrategy

	env, err := w.resolveEnv(strategy.Env)
	if err != nil {
		return Result{}, err
	}

	builder, err := w.pull(ctx, strategy.From.Name, strategy.PullSecret, strategy.ForcePull)
	if err != nil {
		return Result{}, failed(buildv1.StatusReasonPullBuilderImageFailed, "Pulling the builder image", err)
	}

	if err := w.runBuilder(ctx, builder, env); err != nil {
		return Result{}, failed(buildv1.StatusReasonGenericBuildFailed, "The custom builder", err)
	}

	result, err := w.findOutput(ctx)

	return result, failed(buildv1.StatusReasonPushImageToRegistryFailed, "Looking for what the custom builder has pushed", err)
}

func (w *work) runBuilder(ctx context.Context, builder *image, env []string) error {
	values, err := w.customEnv()
	if err != nil {
		return err
	}

	files, err := w.customFiles(values)
	if err != nil {
		return err
	}

	process := engine.Process{Image: builder.name, Stdin: w.Binary}
	if w.Build.Spec.Strategy.CustomStrategy.ExposeDockerSocket {
		process.EngineSocket, values["DOCKER_SOCKET"] = w.DockerSocket, engine.Socket
	}

	process.Env = overlay(pairsOf(values), env)

	container, err := w.engine.Create(ctx, w.box, process)
	if err != nil {
		return err
	}

	if err := container.Put(ctx, bundle.Archive(bundle.Placement{Folder: files, FilesOnly: true})); err != nil {
		return err
	}

	return container.Run(ctx, w.log, w.log)
}

func (w *work) customEnv() (map[string]string, error) {
	build, spec := *w.Build, &w.Build.Spec
	build.Kind, build.APIVersion = "Build", cmp.Or(spec.Strategy.CustomStrategy.BuildAPIVersion, buildv1.GroupVersion.String())
	encoded, err := json.Marshal(&build)

	host, repository, _ := strings.Cut(build.Status.OutputDockerImageReference, "/")
	if !strings.ContainsAny(host, ".:") && host != "localhost" || repository == "" {
		host, repository = "", build.Status.OutputDockerImageReference
	}

	values := map[string]string{
		"BUILD": string(encoded), "SOURCE_CONTEXT_DIR": spec.Source.ContextDir,
		"OUTPUT_REGISTRY": host, "OUTPUT_IMAGE": repository,
	}
	if git := spec.Source.Git; git != nil {
		values["SOURCE_REPOSITORY"], values["SOURCE_URI"], values["SOURCE_REF"] = git.URI, git.URI, git.Ref
	}

	return values, err
}

// customFiles adds to env the variables that say where they are. Anyone may read them: the image chooses its user.
func (w *work) customFiles(env map[string]string) (bundle.Folder, error) {
	spec, files := &w.Build.Spec, w.store.Folder()
	injections, err := w.injections()

	addSecret := func(name, dir string) {
		secret, missing := w.secret(name)
		if err = cmp.Or(err, missing); err == nil {
			err = addFiles(files, "."+path.Join("/", dir), secret.Data, 0o644)
		}
	}

	for _, injected := range injections {
		dir := configMapsDir
		if injected.isSecret {
			dir = secretsDir
		}

		err = cmp.Or(err, addFiles(files, path.Join(".", dir, "build", injected.name), injected.files, 0o644))
	}

	for _, login := range []struct {
		secret        *corev1.LocalObjectReference
		variable, dir string
	}{
		{spec.Output.PushSecret, "PUSH_DOCKERCFG_PATH", "push"},
		{spec.Strategy.CustomStrategy.PullSecret, "PULL_DOCKERCFG_PATH", "pull"},
		{spec.Source.SourceSecret, "SOURCE_SECRET_PATH", "source"},
	} {
		if login.secret != nil {
			env[login.variable] = path.Join(secretsDir, login.dir)
			addSecret(login.secret.Name, env[login.variable])
		}
	}

	for _, mounted := range spec.Strategy.CustomStrategy.Secrets {
		addSecret(mounted.SecretSource.Name, mounted.MountPath)
	}

	return files, err
}

// findOutput returns the image that the output has now.
func (w *work) findOutput(ctx context.Context) (Result, error) {
	output := w.Build.Status.OutputDockerImageReference
	if output == "" {
		return Result{}, nil
	}

	transfer, err := w.transfer(w.Build.Spec.Output.PushSecret)
	if err != nil {
		return Result{}, err
	}

	found, err := transfer.Describe(ctx, output)
	if failure, ok := errors.AsType[*registry.Error](err); ok && failure.Code == http.StatusNotFound {
		err = errors.New("it has pushed nothing to " + output)
	}

	return Result{found}, err
}
