package core

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

func validateService(service, old *corev1.Service) field.ErrorList {
	spec, path := &service.Spec, field.NewPath("spec")

	problems := slices.Concat(
		typed.OneOf(path.Child("type"), spec.Type, corev1.ServiceTypeClusterIP, corev1.ServiceTypeExternalName,
			corev1.ServiceTypeLoadBalancer, corev1.ServiceTypeNodePort),
		validateServicePorts(path.Child("ports"), spec),
		metavalidation.ValidateLabels(spec.Selector, path.Child("selector")),
		validateAffinity(path, spec),
		typed.Each(path.Child("externalIPs"), spec.ExternalIPs, validateIP),
		validateTraffic(path, spec),
		validateBalancer(path, spec),
		validateIngress(field.NewPath("status", "loadBalancer", "ingress"), service),
	)

	if hasClusterIP(spec) {
		problems = slices.Concat(problems, validateClusterIP(path, spec), validateFamilies(path, spec))
	} else {
		problems = append(problems, validateExternalName(path, spec)...)
	}

	if old != nil {
		problems = append(problems, validateServiceChange(path, spec, &old.Spec)...)
	}

	return problems
}

func validateIP(path *field.Path, address *string) field.ErrorList {
	return validation.IsValidIPForLegacyField(path, *address, false, nil)
}

func validateServicePorts(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	if len(spec.Ports) == 0 {
		return typed.If(hasClusterIP(spec) && !isHeadless(spec), field.Required(path, ""))
	}

	names, ports, nodePorts := typed.Seen[string]{}, typed.Seen[string]{}, typed.Seen[string]{}

	return typed.Each(path, spec.Ports, func(path *field.Path, port *corev1.ServicePort) field.ErrorList {
		problems := slices.Concat(
			typed.If(port.Name == "" && len(spec.Ports) > 1, field.Required(path.Child("name"), "")),
			typed.Optional(path.Child("name"), port.Name, validation.IsDNS1123Label),
			names.Unique(path.Child("name"), port.Name),
			typed.Check(path.Child("port"), int(port.Port), validation.IsValidPortNum),
			workload.ValidateProtocol(path.Child("protocol"), port.Protocol),
			workload.ValidatePortReference(path.Child("targetPort"), port.TargetPort),
			typed.Optional(path.Child("appProtocol"), ptr.Deref(port.AppProtocol, ""), validation.IsQualifiedName),
			ports.Unique(path, fmt.Sprintf("%d/%s", port.Port, port.Protocol)),
		)

		if port.NodePort == 0 {
			return problems
		}

		return slices.Concat(
			problems,
			typed.If(spec.Type == corev1.ServiceTypeClusterIP,
				field.Forbidden(path.Child("nodePort"), "may not be used when `type` is 'ClusterIP'")),
			nodePorts.Unique(path.Child("nodePort"), fmt.Sprintf("%d/%s", port.NodePort, port.Protocol)),
		)
	})
}

func validateAffinity(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		return typed.OneOf(path.Child("sessionAffinity"), spec.SessionAffinity,
			corev1.ServiceAffinityClientIP, corev1.ServiceAffinityNone)
	}

	return typed.Check(path.Child("sessionAffinityConfig", "clientIP", "timeoutSeconds"),
		*spec.SessionAffinityConfig.ClientIP.TimeoutSeconds,
		func(seconds int32) []string { return validation.IsInRange(int(seconds), 1, 24*60*60) })
}

func validateTraffic(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	external := path.Child("externalTrafficPolicy")

	return slices.Concat(
		typed.If(spec.ExternalTrafficPolicy != "" && !isExternal(spec),
			field.Invalid(external, spec.ExternalTrafficPolicy, "may only be set for externally-accessible services")),
		typed.OneOf(external, spec.ExternalTrafficPolicy,
			corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal),
		typed.OneOf(path.Child("internalTrafficPolicy"), ptr.Deref(spec.InternalTrafficPolicy, ""),
			corev1.ServiceInternalTrafficPolicyCluster, corev1.ServiceInternalTrafficPolicyLocal),
		typed.If(spec.HealthCheckNodePort != 0 && !needsHealthCheckPort(spec),
			field.Invalid(path.Child("healthCheckNodePort"), spec.HealthCheckNodePort,
				"may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'")),
	)
}

func validateBalancer(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	// The capital letter is kube-apiserver's.
	ranges, class := path.Child("LoadBalancerSourceRanges"), path.Child("loadBalancerClass")

	if isBalanced(spec) {
		return slices.Concat(
			typed.Each(ranges, spec.LoadBalancerSourceRanges, func(path *field.Path, cidr *string) field.ErrorList {
				return validation.IsValidCIDRForLegacyField(path, strings.TrimSpace(*cidr), false, nil)
			}),
			typed.Optional(class, ptr.Deref(spec.LoadBalancerClass, ""), validation.IsQualifiedName),
		)
	}

	const message = "may only be used when `type` is 'LoadBalancer'"

	return slices.Concat(
		typed.If(len(spec.LoadBalancerSourceRanges) > 0, field.Forbidden(ranges, message)),
		typed.If(spec.AllocateLoadBalancerNodePorts != nil,
			field.Forbidden(path.Child("allocateLoadBalancerNodePorts"), message)),
		typed.If(spec.LoadBalancerClass != nil, field.Forbidden(class, message)),
	)
}

func validateIngress(path *field.Path, service *corev1.Service) field.ErrorList {
	points := service.Status.LoadBalancer.Ingress
	if len(points) > 0 && !isBalanced(&service.Spec) {
		return field.ErrorList{field.Forbidden(path, "may only be used when `spec.type` is 'LoadBalancer'")}
	}

	return typed.Each(path, points, func(path *field.Path, point *corev1.LoadBalancerIngress) field.ErrorList {
		problems := typed.Optional(path.Child("hostname"), point.Hostname, validation.IsDNS1123Subdomain)
		if point.IP != "" {
			problems = append(problems, validateIP(path.Child("ip"), &point.IP)...)
		}

		return problems
	})
}

func validateClusterIP(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	list := path.Child("clusterIPs")

	switch {
	case len(spec.ClusterIPs) == 0:
		return nil // the range is full, which has been reported
	case spec.ClusterIP == "":
		return field.ErrorList{field.Invalid(list, spec.ClusterIPs, "must be empty when `clusterIP` is not specified")}
	case len(spec.ClusterIPs) > 1 || spec.ClusterIPs[0] != spec.ClusterIP:
		return field.ErrorList{field.Invalid(list, spec.ClusterIPs, "must hold `clusterIP` and nothing else")}
	case isHeadless(spec):
		return typed.If(mayHaveNodePorts(spec),
			field.Invalid(list.Index(0), spec.ClusterIP, fmt.Sprintf("may not be set to 'None' for %s services", spec.Type)))
	default:
		// Strictly, so that an address has one spelling in the index.
		return validation.IsValidIP(list.Index(0), spec.ClusterIP)
	}
}

func validateFamilies(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	policy, policyPath := *spec.IPFamilyPolicy, path.Child("ipFamilyPolicy")
	seen := typed.Seen[corev1.IPFamily]{}

	return slices.Concat(
		typed.OneOf(policyPath, policy,
			corev1.IPFamilyPolicyPreferDualStack, corev1.IPFamilyPolicyRequireDualStack, corev1.IPFamilyPolicySingleStack),
		typed.If(policy == corev1.IPFamilyPolicyRequireDualStack && !spansFamilies(spec),
			field.Invalid(policyPath, policy, "this cluster is not configured for dual-stack services")),
		typed.Each(path.Child("ipFamilies"), spec.IPFamilies, func(path *field.Path, family *corev1.IPFamily) field.ErrorList {
			return slices.Concat(
				typed.OneOf(path, *family, corev1.IPv4Protocol, corev1.IPv6Protocol),
				seen.Unique(path, *family),
				typed.If(*family == corev1.IPv6Protocol && !spansFamilies(spec),
					field.Invalid(path, *family, "not configured on this cluster")),
			)
		}),
	)
}

func validateExternalName(path *field.Path, spec *corev1.ServiceSpec) field.ErrorList {
	const message = "may not be set for ExternalName services"

	return slices.Concat(
		typed.If(len(spec.ClusterIPs) > 0, field.Forbidden(path.Child("clusterIPs"), message)),
		typed.If(len(spec.IPFamilies) > 0, field.Forbidden(path.Child("ipFamilies"), message)),
		typed.If(spec.IPFamilyPolicy != nil, field.Forbidden(path.Child("ipFamilyPolicy"), message)),
		typed.Required(path.Child("externalName"), strings.TrimSuffix(spec.ExternalName, "."), validation.IsDNS1123Subdomain),
	)
}

func validateServiceChange(path *field.Path, spec, old *corev1.ServiceSpec) field.ErrorList {
	const message = "may not change once set"

	return slices.Concat(
		typed.If(hasClusterIP(spec) && hasClusterIP(old) && spec.ClusterIP != old.ClusterIP,
			field.Invalid(path.Child("clusterIPs").Index(0), spec.ClusterIPs, message)),
		typed.If(isBalanced(spec) && isBalanced(old) && !ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass),
			field.Invalid(path.Child("loadBalancerClass"), spec.LoadBalancerClass, message)),
		typed.If(needsHealthCheckPort(spec) && needsHealthCheckPort(old) && spec.HealthCheckNodePort != old.HealthCheckNodePort,
			field.Forbidden(path.Child("healthCheckNodePort"), "field is immutable")),
	)
}
