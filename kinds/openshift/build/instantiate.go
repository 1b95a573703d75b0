package build

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

// defaultAccount is the service account that a build runs as unless its config names another.
const defaultAccount = "builder"

// instantiate gives a config its next build, which the reply then shows. The subject must be allowed the config's
// strategy. The streams that it names are its sponsors' to answer for.
func instantiate(tx kinds.Transaction, record *kinds.Record, request *buildv1.BuildRequest) error {
	config := typed.Read[buildv1.BuildConfig](record)

	if err := cmp.Or(authorizeStrategy(tx, config.Namespace, config.Spec.Strategy.Type), checkOpen(config)); err != nil {
		return err
	}

	if wanted, last := request.LastVersion, config.Status.LastVersion; wanted != nil && *wanted != last {
		return conflict(config, fmt.Errorf("the request is for lastVersion %d, and it is %d", *wanted, last))
	}

	watches, err := recordImages(tx, config, request)
	if err != nil {
		return err
	}

	build := &buildv1.Build{
		ObjectMeta: metav1.ObjectMeta{Namespace: config.Namespace, Labels: config.Labels},
		Spec:       buildv1.BuildSpec{CommonSpec: *config.Spec.CommonSpec.DeepCopy()},
	}
	spec := &build.Spec.CommonSpec
	typed.Fill(&spec.ServiceAccount, defaultAccount)

	if err := cmp.Or(takeBinary(spec, request.Binary), pinInputs(tx, config, spec, watches)); err != nil {
		return err
	}

	if custom := spec.Strategy.CustomStrategy; custom != nil {
		custom.Env = override(custom.Env, corev1.EnvVar{Name: buildv1.CustomBuildStrategyBaseImageKey, Value: custom.From.Name})
	}

	pickSecrets(tx, config.Namespace, spec)

	if err := applyRequest(tx, build, request); err != nil {
		return err
	}

	return addNumbered(tx, config, build, instantiated)
}

// checkOpen refuses a config that is to have no more builds for now.
func checkOpen(config *buildv1.BuildConfig) error {
	switch {
	case config.DeletionTimestamp != nil:
		return conflict(config, errors.New("it is being deleted"))
	case config.Annotations[buildv1.BuildConfigPausedAnnotation] == "true":
		return conflict(config, errors.New("it is paused by the annotation "+buildv1.BuildConfigPausedAnnotation))
	case config.Status.LastVersion > math.MaxInt32:
		return conflict(config, errors.New("its lastVersion is too high to count on from"))
	default:
		return nil
	}
}

func conflict(config *buildv1.BuildConfig, why error) error {
	return apierrors.NewConflict(buildv1.Resource("buildconfigs"), config.Name, why)
}

// recordImages notes in a config's status the image that each trigger stands at, so that none fires for what this
// build already has. A request may bring the image for one of them.
func recordImages(ctx kinds.Context, config *buildv1.BuildConfig, request *buildv1.BuildRequest) ([]watch, error) {
	watches := watchesOf(config)
	config.Status.ImageChangeTriggers = nil

	for i := range watches {
		watch := &watches[i]
		current, _ := image.Follow(ctx, &config.ObjectMeta, watch.from) // a tag that is only watched may have no image yet

		if request.TriggeredByImage != nil && watch.isOn(config.Namespace, request.From) {
			if current = request.TriggeredByImage.Name; current == watch.last.LastTriggeredImageID {
				return nil, conflict(config, fmt.Errorf("it has already had a build for the image %s", current))
			}
		}

		if current != "" && current != watch.last.LastTriggeredImageID {
			watch.last.LastTriggeredImageID, watch.last.LastTriggerTime = current, metav1.NewTime(ctx.Now())
		}

		config.Status.ImageChangeTriggers = append(config.Status.ImageChangeTriggers, watch.last)
		watch.current = current
	}

	return watches, nil
}

// pinInputs replaces each reference to a stream by the pull spec that it stands for, so that the build is of the
// images of this moment whenever it runs.
func pinInputs(view kinds.View, config *buildv1.BuildConfig, spec *buildv1.CommonSpec, watches []watch) (err error) {
	namespace := config.Namespace

	for _, input := range inputsOf(spec) {
		pinned := corev1.ObjectReference{Kind: image.DockerImage}

		if i := slices.IndexFunc(watches, func(w watch) bool { return w.current != "" && w.isOn(namespace, input) }); i >= 0 {
			pinned.Name = watches[i].current
		} else if pinned.Name, err = image.Follow(view, &config.ObjectMeta, *input); err != nil {
			return err
		}

		*input = pinned
	}

	return nil
}

// takeBinary has an upload stand in for a spec's repository. Without one, a binary source must have another input.
func takeBinary(spec *buildv1.CommonSpec, upload *buildv1.BinaryBuildSource) error {
	source := &spec.Source

	switch {
	case upload != nil:
		asFile := upload.AsFile
		if source.Binary != nil {
			asFile = cmp.Or(asFile, source.Binary.AsFile)
		}

		source.Type, source.Git, source.Binary = buildv1.BuildSourceBinary, nil, &buildv1.BinaryBuildSource{AsFile: asFile}

		if asFile == "Dockerfile" {
			source.Dockerfile = nil
		}
	case source.Binary != nil:
		source.Binary = nil

		if source.Type = sourceTypeOf(source); source.Type == "" {
			return apierrors.NewBadRequest("the source is binary, so the build needs an upload: " +
				"start it from the config with --from-dir, --from-file, --from-archive or --from-repo")
		}
	}

	return nil
}
