package build

import (
	"slices"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

const maxJenkinsfileBytes = 100_000

func validateStrategy(path *field.Path, spec *buildv1.CommonSpec) field.ErrorList {
	blocks := &spec.Strategy

	if problems := slices.Concat(
		typed.Required(path.Child("type"), blocks.Type),
		typed.OneOf(path.Child("type"), blocks.Type, buildv1.SourceBuildStrategyType, buildv1.DockerBuildStrategyType,
			buildv1.CustomBuildStrategyType, buildv1.JenkinsPipelineBuildStrategyType),
	); len(problems) > 0 {
		return problems
	}

	// Permission goes by the type, so no other block may ride along.
	return slices.Concat(
		validateBlock(path, blocks.Type, buildv1.SourceBuildStrategyType, blocks.SourceStrategy, validateSourceStrategy),
		validateBlock(path, blocks.Type, buildv1.DockerBuildStrategyType, blocks.DockerStrategy, validateDockerStrategy),
		validateBlock(path, blocks.Type, buildv1.CustomBuildStrategyType, blocks.CustomStrategy, validateCustomStrategy),
		validateBlock(path, blocks.Type, buildv1.JenkinsPipelineBuildStrategyType, blocks.JenkinsPipelineStrategy,
			func(path *field.Path, pipeline *buildv1.JenkinsPipelineBuildStrategy) field.ErrorList {
				return validatePipeline(path, pipeline, spec.Source.Git != nil)
			}),
	)
}

// validateBlock checks the block of one strategy, which must be there just if that is the chosen one.
func validateBlock[T any](
	path *field.Path, chosen, own buildv1.BuildStrategyType, block *T, check func(*field.Path, *T) field.ErrorList,
) field.ErrorList {
	path = path.Child(strings.ToLower(string(own[:1])) + string(own[1:]) + "Strategy")

	switch why := "the strategy's type is " + string(chosen); {
	case chosen != own:
		return typed.If(block != nil, field.Forbidden(path, why))
	case block == nil:
		return field.ErrorList{field.Required(path, why)}
	default:
		return check(path, block)
	}
}

func validateSourceStrategy(path *field.Path, source *buildv1.SourceBuildStrategy) field.ErrorList {
	return slices.Concat(
		image.ValidateReference(path.Child("from"), &source.From),
		typed.IfSet(path.Child("pullSecret"), source.PullSecret, validateLocalReference),
		validateVariables(path.Child("env"), source.Env),
		validateVolumes(path.Child("volumes"), source.Volumes),
	)
}

func validateDockerStrategy(path *field.Path, docker *buildv1.DockerBuildStrategy) field.ErrorList {
	return slices.Concat(
		image.ValidateReference(path.Child("from"), docker.From),
		typed.IfSet(path.Child("pullSecret"), docker.PullSecret, validateLocalReference),
		validateVariables(path.Child("env"), docker.Env),
		validateVariables(path.Child("buildArgs"), docker.BuildArgs),
		typed.Optional(path.Child("dockerfilePath"), docker.DockerfilePath, staysInside),
		typed.OneOf(path.Child("imageOptimizationPolicy"), ptr.Deref(docker.ImageOptimizationPolicy, ""),
			buildv1.ImageOptimizationNone, buildv1.ImageOptimizationSkipLayers, buildv1.ImageOptimizationSkipLayersAndWarn),
		validateVolumes(path.Child("volumes"), docker.Volumes),
	)
}

func validateCustomStrategy(path *field.Path, custom *buildv1.CustomBuildStrategy) field.ErrorList {
	return slices.Concat(
		image.ValidateReference(path.Child("from"), &custom.From),
		typed.IfSet(path.Child("pullSecret"), custom.PullSecret, validateLocalReference),
		validateVariables(path.Child("env"), custom.Env),
		typed.Each(path.Child("secrets"), custom.Secrets, func(path *field.Path, secret *buildv1.SecretSpec) field.ErrorList {
			return slices.Concat(
				validateLocalReference(path.Child("secretSource"), &secret.SecretSource),
				typed.Required(path.Child("mountPath"), secret.MountPath),
			)
		}),
	)
}

func validatePipeline(path *field.Path, pipeline *buildv1.JenkinsPipelineBuildStrategy, hasGit bool) field.ErrorList {
	return slices.Concat(
		typed.If(pipeline.Jenkinsfile == "" && !hasGit,
			field.Required(path.Child("jenkinsfile"), "there is no git source to read it from")),
		typed.If(pipeline.Jenkinsfile != "" && pipeline.JenkinsfilePath != "",
			field.Forbidden(path.Child("jenkinsfilePath"), "may not be set together with jenkinsfile")),
		typed.If(len(pipeline.Jenkinsfile) > maxJenkinsfileBytes,
			field.TooLong(path.Child("jenkinsfile"), "", maxJenkinsfileBytes)),
		typed.Optional(path.Child("jenkinsfilePath"), pipeline.JenkinsfilePath, staysInside),
		validateVariables(path.Child("env"), pipeline.Env),
	)
}

func validateVariables(path *field.Path, variables []corev1.EnvVar) field.ErrorList {
	return typed.Each(path, variables, workload.ValidateVariable)
}

func validateVolumes(path *field.Path, volumes []buildv1.BuildVolume) field.ErrorList {
	names, destinations := typed.Seen[string]{}, typed.Seen[string]{}

	return typed.Each(path, volumes, func(path *field.Path, volume *buildv1.BuildVolume) field.ErrorList {
		return slices.Concat(
			typed.Required(path.Child("name"), volume.Name, validation.IsDNS1123Label),
			names.Unique(path.Child("name"), volume.Name),
			validateVolumeSource(path.Child("source"), &volume.Source),
			typed.Required(path.Child("mounts"), len(volume.Mounts)),
			typed.Each(path.Child("mounts"), volume.Mounts, func(path *field.Path, mount *buildv1.BuildVolumeMount) field.ErrorList {
				path, where := path.Child("destinationPath"), mount.DestinationPath

				return append(typed.Required(path, where, isAbsolute), destinations.Unique(path, where)...)
			}),
		)
	})
}

func validateVolumeSource(path *field.Path, source *buildv1.BuildVolumeSource) field.ErrorList {
	matches := func(sourceType buildv1.BuildVolumeSourceType, name string, isSet bool) field.ErrorList {
		return typed.If(isSet != (source.Type == sourceType),
			field.Invalid(path.Child(name), field.OmitValueType{}, "must be set just if the type is "+string(sourceType)))
	}

	return slices.Concat(
		typed.Required(path.Child("type"), source.Type),
		typed.OneOf(path.Child("type"), source.Type,
			buildv1.BuildVolumeSourceTypeSecret, buildv1.BuildVolumeSourceTypeConfigMap, buildv1.BuildVolumeSourceTypeCSI),
		matches(buildv1.BuildVolumeSourceTypeSecret, "secret", source.Secret != nil),
		matches(buildv1.BuildVolumeSourceTypeConfigMap, "configMap", source.ConfigMap != nil),
		matches(buildv1.BuildVolumeSourceTypeCSI, "csi", source.CSI != nil),
	)
}
