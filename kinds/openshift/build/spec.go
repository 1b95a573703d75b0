package build

import (
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

// strategy shows the fields that several strategies have, in whichever one a spec uses. Those that it lacks are nil.
type strategy struct {
	name       buildv1.BuildStrategyType
	from       *corev1.ObjectReference
	env        *[]corev1.EnvVar
	pullSecret **corev1.LocalObjectReference
}

// strategyOf goes by the block that is set. Validation holds the type to that.
func strategyOf(spec *buildv1.CommonSpec) strategy {
	switch blocks := &spec.Strategy; {
	case blocks.CustomStrategy != nil:
		custom := blocks.CustomStrategy

		return strategy{buildv1.CustomBuildStrategyType, &custom.From, &custom.Env, &custom.PullSecret}
	case blocks.SourceStrategy != nil:
		source := blocks.SourceStrategy

		return strategy{buildv1.SourceBuildStrategyType, &source.From, &source.Env, &source.PullSecret}
	case blocks.DockerStrategy != nil:
		docker := blocks.DockerStrategy

		return strategy{buildv1.DockerBuildStrategyType, docker.From, &docker.Env, &docker.PullSecret}
	case blocks.JenkinsPipelineStrategy != nil:
		return strategy{name: buildv1.JenkinsPipelineBuildStrategyType, env: &blocks.JenkinsPipelineStrategy.Env}
	default:
		return strategy{}
	}
}

// inputsOf returns the references to the images that a build pulls.
func inputsOf(spec *buildv1.CommonSpec) (inputs []*corev1.ObjectReference) {
	if from := strategyOf(spec).from; from != nil {
		inputs = append(inputs, from)
	}

	for i := range spec.Source.Images {
		inputs = append(inputs, &spec.Source.Images[i].From)
	}

	return inputs
}

func defaultSpec(spec *buildv1.CommonSpec) {
	typed.Fill(&spec.Strategy.Type, strategyOf(spec).name)

	if spec.Strategy.Type == buildv1.DockerBuildStrategyType {
		typed.Fill(&spec.Strategy.DockerStrategy, &buildv1.DockerBuildStrategy{})
	}

	for _, input := range inputsOf(spec) {
		typed.Fill(&input.Kind, image.StreamTag)
		pointAtTag(input)
	}

	if to := spec.Output.To; to != nil {
		typed.Fill(&to.Kind, "ImageStream")
		pointAtTag(to)
	}

	if revision := spec.Revision; revision != nil && revision.Git != nil {
		typed.Fill(&revision.Type, buildv1.BuildSourceGit)
	}

	defaultSource(spec)
	workload.RoundQuantities(spec.Resources.Limits, spec.Resources.Requests)
}

// pointAtTag reads a reference to a whole stream as one to its latest tag.
func pointAtTag(reference *corev1.ObjectReference) {
	if reference.Kind != "ImageStream" {
		return
	}

	if reference.Kind = image.StreamTag; reference.Name != "" && !strings.Contains(reference.Name, ":") {
		reference.Name += ":latest"
	}
}

func defaultSource(spec *buildv1.CommonSpec) {
	source := &spec.Source
	typed.Fill(&source.Type, sourceTypeOf(source))

	if source.Type == buildv1.BuildSourceBinary {
		typed.Fill(&source.Binary, &buildv1.BinaryBuildSource{})
	}

	if used := spec.Strategy.Type; used == buildv1.CustomBuildStrategyType || used == buildv1.JenkinsPipelineBuildStrategyType {
		typed.Fill(&source.Type, buildv1.BuildSourceNone)
	}
}

// sourceTypeOf names a source after its main input, if it has any.
func sourceTypeOf(source *buildv1.BuildSource) buildv1.BuildSourceType {
	switch {
	case source.Git != nil:
		return buildv1.BuildSourceGit
	case source.Binary != nil:
		return buildv1.BuildSourceBinary
	case source.Dockerfile != nil:
		return buildv1.BuildSourceDockerfile
	case len(source.Images) > 0:
		return buildv1.BuildSourceImage
	default:
		return ""
	}
}
