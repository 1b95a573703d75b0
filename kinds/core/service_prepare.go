package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// prepareService gives a Service the address and ports that its type calls for. Manifests seldom state them, so
// an update that leaves them out keeps them, and one that changes the type need not clear them.
func prepareService(ctx kinds.Context, service, old *corev1.Service) field.ErrorList {
	spec := &service.Spec

	if old != nil {
		keepAllocated(spec, &old.Spec)
		dropOutdated(spec, &old.Spec)

		if isBalanced(&old.Spec) && !isBalanced(spec) {
			service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
		}
	}

	allocator := newAllocator(ctx, service)
	problems := allocator.assignClusterIP(spec)

	if len(spec.ClusterIPs) == 0 && spec.ClusterIP != "" {
		spec.ClusterIPs = []string{spec.ClusterIP}
	}

	if hasClusterIP(spec) {
		fillFamilies(spec)
	} else {
		spec.InternalTrafficPolicy = nil
	}

	return append(problems, allocator.assignNodePorts(spec)...)
}

func keepAllocated(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) {
		typed.Fill(&spec.ClusterIP, old.ClusterIP)
		typed.Fill(&spec.IPFamilyPolicy, old.IPFamilyPolicy)

		if len(spec.IPFamilies) == 0 {
			spec.IPFamilies = old.IPFamilies
		}
	}

	// A client that knows only clusterIP changes that and leaves the list, which then follows it.
	if spec.ClusterIP != old.ClusterIP && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
		spec.ClusterIPs = nil
	}

	if needsNodePorts(spec) && needsNodePorts(old) {
		stated := nodePortsOf(spec)

		for _, previous := range old.Ports {
			i := slices.IndexFunc(spec.Ports, func(port corev1.ServicePort) bool { return port.Name == previous.Name })
			if i >= 0 && !slices.Contains(stated, previous.NodePort) {
				typed.Fill(&spec.Ports[i].NodePort, previous.NodePort)
			}
		}
	}

	if needsHealthCheckPort(spec) && needsHealthCheckPort(old) {
		typed.Fill(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
}

// dropOutdated clears what only the old type has, unless the update changes it: that is left to be refused.
func dropOutdated(spec, old *corev1.ServiceSpec) {
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(old) && !has(spec) }

	if lost(hasClusterIP) {
		dropUnchanged(&spec.ClusterIP, old.ClusterIP)
		dropUnchangedList(&spec.ClusterIPs, old.ClusterIPs)
		dropUnchangedList(&spec.IPFamilies, old.IPFamilies)
		dropUnchangedPointer(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}

	if lost(mayHaveNodePorts) {
		held := nodePortsOf(old)

		for i, port := range spec.Ports {
			if slices.Contains(held, port.NodePort) {
				spec.Ports[i].NodePort = 0
			}
		}
	}

	if lost(needsHealthCheckPort) {
		dropUnchanged(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}

	if lost(isBalanced) {
		dropUnchangedPointer(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		dropUnchangedPointer(&spec.LoadBalancerClass, old.LoadBalancerClass)
	}

	if lost(isExternal) {
		dropUnchanged(&spec.ExternalTrafficPolicy, old.ExternalTrafficPolicy)
	}
}

func dropUnchanged[T comparable](value *T, old T) {
	if *value == old {
		*value = *new(T)
	}
}

func dropUnchangedPointer[T comparable](value **T, old *T) {
	if ptr.Equal(*value, old) {
		*value = nil
	}
}

func dropUnchangedList[T comparable](value *[]T, old []T) {
	if slices.Equal(*value, old) {
		*value = nil
	}
}

func nodePortsOf(spec *corev1.ServiceSpec) (numbers []int32) {
	for _, port := range spec.Ports {
		if port.NodePort != 0 {
			numbers = append(numbers, port.NodePort)
		}
	}

	return numbers
}

// spansFamilies reports whether a Service is free of the cluster's one IP family: it has neither an address nor pods.
func spansFamilies(spec *corev1.ServiceSpec) bool { return isHeadless(spec) && len(spec.Selector) == 0 }

func fillFamilies(spec *corev1.ServiceSpec) {
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{corev1.IPv4Protocol}
	}

	if !spansFamilies(spec) {
		typed.Fill(&spec.IPFamilyPolicy, new(corev1.IPFamilyPolicySingleStack))

		return
	}

	typed.Fill(&spec.IPFamilyPolicy, new(corev1.IPFamilyPolicyRequireDualStack))

	switch {
	case *spec.IPFamilyPolicy == corev1.IPFamilyPolicySingleStack:
		spec.IPFamilies = spec.IPFamilies[:1]
	case slices.Equal(spec.IPFamilies, []corev1.IPFamily{corev1.IPv4Protocol}):
		spec.IPFamilies = append(spec.IPFamilies, corev1.IPv6Protocol)
	case len(spec.IPFamilies) == 1:
		spec.IPFamilies = append(spec.IPFamilies, corev1.IPv4Protocol)
	}
}
