package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/services/builder/job/engine"
)

// minMemory is the least that the engine starts a container with.
const minMemory = 6 << 20

// Refuses returns why a Build cannot run here, whatever its source holds, or nil.
func (r *Runner) Refuses(build *buildv1.Build) *Error {
	spec := &build.Spec.CommonSpec

	objection := cmp.Or(r.strategyObjection(spec), fieldObjection(spec), r.resourceObjection(&spec.Resources))
	if objection == "" {
		return nil
	}

	return &Error{buildv1.StatusReasonCannotCreateBuildPodSpec, objection}
}

func (r *Runner) strategyObjection(spec *buildv1.CommonSpec) string {
	strategy := &spec.Strategy

	switch custom := strategy.CustomStrategy; {
	case strategy.Type == buildv1.DockerBuildStrategyType && strategy.DockerStrategy != nil,
		strategy.Type == buildv1.SourceBuildStrategyType && strategy.SourceStrategy != nil:
		return ""
	case strategy.Type != buildv1.CustomBuildStrategyType || custom == nil:
		return fmt.Sprintf("The %s strategy is not supported. Docker, Source and Custom are.", strategy.Type)
	case !r.config.AllowCustom:
		return "This builder's operator has not allowed the Custom strategy."
	case custom.ExposeDockerSocket && !r.config.AllowDockerSocket:
		return "This builder's operator has not allowed exposeDockerSocket."
	case !slices.Contains([]string{"", "v1", buildv1.GroupVersion.String()}, custom.BuildAPIVersion):
		return "buildAPIVersion must be v1 or " + buildv1.GroupVersion.String() + "."
	case hasHook(&spec.PostCommit) || len(spec.Source.Images)+len(spec.Output.ImageLabels) > 0:
		return "postCommit, source.images and output.imageLabels are not supported with the Custom strategy."
	default:
		return ""
	}
}

// fieldObjection names a field that would be passed over.
func fieldObjection(spec *buildv1.CommonSpec) string {
	docker := ptr.Deref(spec.Strategy.DockerStrategy, buildv1.DockerBuildStrategy{})
	source := ptr.Deref(spec.Strategy.SourceStrategy, buildv1.SourceBuildStrategy{})

	switch {
	case len(spec.NodeSelector) > 0:
		return "nodeSelector is not supported: builds do not run on a cluster's nodes."
	case ptr.Deref(spec.MountTrustedCA, false):
		return "mountTrustedCA is not supported: bring the certificates in source.configMaps."
	case len(docker.Volumes)+len(source.Volumes) > 0:
		return "The strategy's volumes are not supported: use source.secrets and source.configMaps."
	case ptr.Deref(docker.ImageOptimizationPolicy, "") == buildv1.ImageOptimizationSkipLayers:
		return "The imageOptimizationPolicy SkipLayers is not supported: use None or SkipLayersAndWarn."
	case spec.Strategy.SourceStrategy != nil && spec.Source.Dockerfile != nil:
		return "source.dockerfile needs the Docker strategy."
	default:
		return ""
	}
}

func (r *Runner) resourceObjection(asked *corev1.ResourceRequirements) string {
	most := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(r.config.Limits.MilliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(r.config.Limits.Memory, resource.BinarySI),
	}

	for _, list := range []corev1.ResourceList{asked.Limits, asked.Requests} {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			amount := list[name]

			if allowed, known := most[name]; !known {
				return fmt.Sprintf("The resource %s is not supported. cpu and memory are.", name)
			} else if amount.Sign() < 0 || amount.Cmp(allowed) > 0 {
				return fmt.Sprintf("The build asks for %s of %s, and this builder allows up to %s.", &amount, name, &allowed)
			}
		}
	}

	if memory := asked.Limits.Memory().Value(); memory > 0 && memory < minMemory {
		return "The limit on memory must be 6Mi or more."
	}

	if len(asked.Claims) > 0 {
		return "resources.claims is not supported."
	}

	return ""
}

func (r *Runner) boxFor(build *buildv1.Build, lease engine.Lease) engine.Box {
	asked, most := &build.Spec.Resources, &r.config.Limits

	return engine.Box{
		Lease: lease, Network: r.config.Network, Processes: most.Processes, Disk: most.Image,
		Weight:   asked.Requests.Cpu().MilliValue(),
		MilliCPU: cmp.Or(asked.Limits.Cpu().MilliValue(), most.MilliCPU),
		Memory:   cmp.Or(asked.Limits.Memory().Value(), most.Memory),
	}
}
