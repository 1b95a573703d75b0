package job

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/types"
	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/services/builder/job/engine"
)

// product is an image that a strategy has made on the engine. What differs from build to build is added only as it
// leaves, so that a build which changes nothing is all cache.
type product struct {
	id      string
	builder string // the pull spec of a Source build's
}

func hasHook(hook *buildv1.BuildPostCommitSpec) bool {
	return hook.Script != "" || len(hook.Command)+len(hook.Args) > 0
}

func (w *work) runHook(ctx context.Context, made *product) error {
	hook := &w.Build.Spec.PostCommit
	if !hasHook(hook) {
		return nil
	}

	process := engine.Process{Image: made.id, Command: hook.Command, Args: hook.Args, Env: w.provenance()}
	if hook.Script != "" {
		// Builder images enable their languages in the file that an interactive shell reads. The arguments begin at $1.
		process.Command, process.Args = []string{"/bin/sh", "-ic"}, slices.Concat([]string{hook.Script, "/bin/sh"}, hook.Args)
	}

	w.log.sayf("Running the postCommit hook")

	container, err := w.engine.Create(ctx, w.box, process)
	if err != nil {
		return err
	}

	return container.Run(ctx, w.log, w.log)
}

// revision is the commit that was fetched, or else what the Build says of its upload.
func (w *work) revision() buildv1.GitSourceRevision {
	switch given := w.Build.Spec.Revision; {
	case w.commit != nil:
		return w.commit.GitSourceRevision
	case given != nil && given.Git != nil:
		return *given.Git
	default:
		return buildv1.GitSourceRevision{}
	}
}

// provenance returns the variables that tell an image where it comes from.
func (w *work) provenance() []string {
	values := map[string]string{
		"OPENSHIFT_BUILD_NAME": w.Build.Name, "OPENSHIFT_BUILD_NAMESPACE": w.Build.Namespace,
		"OPENSHIFT_BUILD_COMMIT": w.revision().Commit,
	}
	if git := w.Build.Spec.Source.Git; git != nil {
		values["OPENSHIFT_BUILD_SOURCE"], values["OPENSHIFT_BUILD_REFERENCE"] = shownURL(git.URI), git.Ref
	}

	return pairsOf(values)
}

// labels replaces the image's. Those that its base has of its own build do not stay.
func (w *work) labels(made *product, inherited map[string]string) map[string]string {
	spec, revision := &w.Build.Spec, w.revision()
	facts := map[string]string{
		"name": w.Build.Name, "namespace": w.Build.Namespace, "image": made.builder,
		"source-location": "", "source-context-dir": spec.Source.ContextDir,
		"commit.id": revision.Commit, "commit.message": revision.Message, "commit.author": "", "commit.ref": "", "commit.date": "",
	}

	if revision.Author.Name != "" {
		facts["commit.author"] = fmt.Sprintf("%s <%s>", revision.Author.Name, revision.Author.Email)
	}

	if w.commit != nil {
		facts["source-location"], facts["commit.ref"] = shownURL(spec.Source.Git.URI), spec.Source.Git.Ref
		facts["commit.date"] = w.commit.date.Format(time.RFC3339)
	}

	labels := map[string]string{}
	maps.Copy(labels, inherited)
	delete(labels, engine.LeaseLabel)

	for name, value := range facts {
		if labels["io.openshift.build."+name] = value; value == "" {
			delete(labels, "io.openshift.build."+name)
		}
	}

	for _, label := range spec.Output.ImageLabels {
		labels[label.Name] = label.Value
	}

	return labels
}

func (w *work) push(ctx context.Context, made *product) (Result, error) {
	output := w.Build.Status.OutputDockerImageReference
	if output == "" {
		w.log.sayf("The build has no output, so nothing is pushed")

		return Result{}, nil
	}

	transfer, err := w.transfer(w.Build.Spec.Output.PushSecret)
	if err != nil {
		return Result{}, failed(buildv1.StatusReasonMissingPushSecret, "The push secret", err)
	}

	w.log.sayf("Pushing %s", output)

	saved, err := w.engine.Save(ctx, made.id, filepath.Join(w.dir, "image.tar"), w.Limits.Image)
	if err != nil {
		return Result{}, err
	}

	finished, err := w.finish(made, saved)
	if err != nil {
		return Result{}, err
	}

	pullSpec, err := transfer.Push(ctx, output, finished)
	if err != nil {
		return Result{}, err
	}

	w.log.sayf("Pushed %s", pullSpec)

	pushed, err := transfer.Describe(ctx, pullSpec)

	return Result{pushed}, err
}

// finish returns the image to push.
func (w *work) finish(made *product, saved v1.Image) (v1.Image, error) {
	config, err := saved.ConfigFile()
	if err != nil {
		return nil, err
	}

	config = config.DeepCopy()
	config.Created = v1.Time{Time: time.Now().UTC()}
	config.Container, config.Config.Image, config.Config.Hostname = "", "", ""
	config.Config.Env = overlay(config.Config.Env, w.provenance())
	config.Config.Labels = w.labels(made, config.Config.Labels)

	layers, originals := []mutate.Addendum{}, w.originalLayers()

	for _, id := range config.RootFS.DiffIDs {
		layer, found := originals[id]
		if !found {
			if layer, err = saved.LayerByDiffID(id); err != nil {
				return nil, err
			}
		}

		layers = append(layers, mutate.Addendum{Layer: layer, MediaType: types.DockerLayer})
	}

	stacked, err := mutate.Append(empty.Image, layers...)
	if err != nil {
		return nil, err
	}

	return mutate.ConfigFile(stacked, config)
}

// originalLayers are the gzipped ones of the images that were pulled. Compressed again they would have other digests, and
// no registry or node could share them with the base.
func (w *work) originalLayers() map[v1.Hash]v1.Layer {
	originals := map[v1.Hash]v1.Layer{}

	for _, pulled := range w.pulled {
		for i, layer := range pulled.Layers {
			if format, _ := layer.MediaType(); format == types.DockerLayer || format == types.OCILayer {
				originals[pulled.Config.RootFS.DiffIDs[i]] = layer
			}
		}
	}

	return originals
}
