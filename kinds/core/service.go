package core

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

const servicesResource = "services"

func serviceKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: corev1.SchemeGroupVersion.WithKind("Service"),
		Plural:           servicesResource,
		ShortNames:       []string{"svc"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema: typed.New(typed.Rules[corev1.Service]{
			Default: defaultService, Prepare: prepareService, Validate: validateService, Warn: warnOfService,
		}),
		ValidateName:   apivalidation.NameIsDNS1035Label,
		HasStatus:      true,
		StatusMetadata: kinds.BookkeepingAndLabels,
		Fields:         kinds.OwnPaths(clusterIPPath, "spec.type"),
		Indexed:        []string{clusterIPPath, nodePortsPath, healthCheckPortPath},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("Type", "How the service is exposed.", "spec.type", ""),
			kinds.TextColumn("Cluster-IP", "Its address within the cluster.", clusterIPPath, "<none>"),
			kinds.StringColumn("External-IP", "Its addresses outside the cluster.", externalAddressCell),
			kinds.StringColumn("Port(s)", "Its ports, each with its node port if it has one.", portsCell),
			kinds.AgeColumn(),
			kinds.StringColumn("Selector", "The labels of the pods behind it.", workload.SelectorCell).Wide(),
		},
		CreatesOnReplace:    true,
		DeleteReturnsObject: true,
	}
}

func warnOfService(service *corev1.Service) (warnings []string) {
	spec := &service.Spec

	for _, ignored := range []struct {
		applies bool
		warning string
	}{
		{hasClusterIP(spec) && spec.ExternalName != "", `spec.externalName is ignored when spec.type is not "ExternalName"`},
		{!hasClusterIP(spec) && len(spec.ExternalIPs) > 0, `spec.externalIPs is ignored when spec.type is "ExternalName"`},
		{isHeadless(spec) && len(spec.ExternalIPs) > 0, "spec.externalIPs is ignored for headless services"},
		{isHeadless(spec) && spec.SessionAffinityConfig != nil, "spec.SessionAffinity is ignored for headless services"},
	} {
		if ignored.applies {
			warnings = append(warnings, ignored.warning)
		}
	}

	return warnings
}

func externalAddressCell(record *kinds.Record) string {
	addresses := kinds.Strings(record.Get("spec.externalIPs"))

	switch corev1.ServiceType(record.Get("spec.type").Str) {
	case corev1.ServiceTypeExternalName:
		return record.Get("spec.externalName").Str
	case corev1.ServiceTypeLoadBalancer:
		balancers := kinds.Strings(record.Get("status.loadBalancer.ingress.#.[ip,hostname].0"))
		slices.Sort(balancers)

		return cmp.Or(strings.Join(append(slices.Compact(balancers), addresses...), ","), "<pending>")
	default:
		return cmp.Or(strings.Join(addresses, ","), "<none>")
	}
}

func portsCell(record *kinds.Record) string {
	ports := record.Get("spec.ports").Array()

	shown := make([]string, len(ports))
	for i, port := range ports {
		shown[i] = strings.Join(kinds.Strings(port.Get("[port,nodePort]")), ":") + "/" + port.Get("protocol").Str
	}

	return cmp.Or(strings.Join(shown, ","), "<none>")
}

// What each type of Service has.

func hasClusterIP(spec *corev1.ServiceSpec) bool { return spec.Type != corev1.ServiceTypeExternalName }

func isHeadless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

func isBalanced(spec *corev1.ServiceSpec) bool { return spec.Type == corev1.ServiceTypeLoadBalancer }

func mayHaveNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isBalanced(spec)
}

func needsNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isBalanced(spec) && isSet(spec.AllocateLoadBalancerNodePorts)
}

func needsHealthCheckPort(spec *corev1.ServiceSpec) bool {
	return isBalanced(spec) && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isExternal(spec *corev1.ServiceSpec) bool {
	return mayHaveNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func defaultService(service *corev1.Service) {
	spec := &service.Spec

	typed.Fill(&spec.Type, corev1.ServiceTypeClusterIP)
	defaultAffinity(spec)

	for i := range spec.Ports {
		port := &spec.Ports[i]
		typed.Fill(&port.Protocol, corev1.ProtocolTCP)

		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}

	if isExternal(spec) {
		typed.Fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}

	if hasClusterIP(spec) {
		typed.Fill(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
	}

	if isBalanced(spec) {
		typed.Fill(&spec.AllocateLoadBalancerNodePorts, new(true))

		for i, ingress := range service.Status.LoadBalancer.Ingress {
			if ingress.IP != "" {
				typed.Fill(&service.Status.LoadBalancer.Ingress[i].IPMode, new(corev1.LoadBalancerIPModeVIP))
			}
		}
	}
}

func defaultAffinity(spec *corev1.ServiceSpec) {
	typed.Fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)

	if spec.SessionAffinity != corev1.ServiceAffinityClientIP {
		spec.SessionAffinityConfig = nil

		return
	}

	typed.Fill(&spec.SessionAffinityConfig, &corev1.SessionAffinityConfig{})
	typed.Fill(&spec.SessionAffinityConfig.ClientIP, &corev1.ClientIPConfig{})
	typed.Fill(&spec.SessionAffinityConfig.ClientIP.TimeoutSeconds, new(corev1.DefaultClientIPServiceAffinitySeconds))
}
