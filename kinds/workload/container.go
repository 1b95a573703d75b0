package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/typed"
)

func (m podMembers) validateContainer(path *field.Path, container *corev1.Container) field.ErrorList {
	return slices.Concat(
		typed.Required(path.Child("name"), container.Name, validation.IsDNS1123Label),
		m.containers.Unique(path.Child("name"), container.Name),
		typed.Required(path.Child("image"), container.Image),
		typed.OneOf(path.Child("imagePullPolicy"), container.ImagePullPolicy,
			corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever),
		typed.OneOf(path.Child("terminationMessagePolicy"), container.TerminationMessagePolicy,
			corev1.TerminationMessageReadFile, corev1.TerminationMessageFallbackToLogsOnError),
		validateContainerPorts(path.Child("ports"), container.Ports),
		typed.Each(path.Child("env"), container.Env, ValidateVariable),
		typed.Each(path.Child("envFrom"), container.EnvFrom, validateVariables),
		m.validateMounts(path.Child("volumeMounts"), container.VolumeMounts),
		ValidateResources(path.Child("resources"), &container.Resources),
		typed.IfSet(path.Child("livenessProbe"), container.LivenessProbe, validateRestartingProbe),
		typed.IfSet(path.Child("readinessProbe"), container.ReadinessProbe, validateProbe),
		typed.IfSet(path.Child("startupProbe"), container.StartupProbe, validateRestartingProbe),
		typed.IfSet(path.Child("lifecycle"), container.Lifecycle, validateLifecycle),
		typed.IfSet(path.Child("securityContext"), container.SecurityContext, validateContainerSecurity),
	)
}

func (m podMembers) validateInitContainer(path *field.Path, container *corev1.Container) field.ErrorList {
	isSidecar := ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
	sidecarOnly := func(name string, set bool) field.ErrorList {
		return typed.If(set && !isSidecar,
			field.Forbidden(path.Child(name), "may not be set for init containers without restartPolicy=Always"))
	}

	return slices.Concat(
		m.validateContainer(path, container),
		sidecarOnly("lifecycle", container.Lifecycle != nil),
		sidecarOnly("livenessProbe", container.LivenessProbe != nil),
		sidecarOnly("readinessProbe", container.ReadinessProbe != nil),
		sidecarOnly("startupProbe", container.StartupProbe != nil),
	)
}

func validateContainerSecurity(path *field.Path, security *corev1.SecurityContext) field.ErrorList {
	return validateIdentity(path, security.RunAsUser, security.RunAsGroup)
}

func validateContainerPorts(path *field.Path, ports []corev1.ContainerPort) field.ErrorList {
	names := typed.Seen[string]{}

	return typed.Each(path, ports, func(path *field.Path, port *corev1.ContainerPort) field.ErrorList {
		return slices.Concat(
			typed.Optional(path.Child("name"), port.Name, validation.IsValidPortName),
			names.Unique(path.Child("name"), port.Name),
			typed.Required(path.Child("containerPort"), int(port.ContainerPort), validation.IsValidPortNum),
			typed.Optional(path.Child("hostPort"), int(port.HostPort), validation.IsValidPortNum),
			ValidateProtocol(path.Child("protocol"), port.Protocol),
		)
	})
}

// ValidateProtocol checks the protocol of a port.
func ValidateProtocol(path *field.Path, protocol corev1.Protocol) field.ErrorList {
	return typed.OneOf(path, protocol, corev1.ProtocolSCTP, corev1.ProtocolTCP, corev1.ProtocolUDP)
}

// ValidatePortReference checks the number or the name of a container's port.
func ValidatePortReference(path *field.Path, port intstr.IntOrString) field.ErrorList {
	if port.Type == intstr.String {
		return typed.Check(path, port.StrVal, validation.IsValidPortName)
	}

	return typed.Check(path, int(port.IntVal), validation.IsValidPortNum)
}

// ValidateVariable checks an environment variable.
func ValidateVariable(path *field.Path, variable *corev1.EnvVar) field.ErrorList {
	problems := typed.Required(path.Child("name"), variable.Name, validation.IsRelaxedEnvVarName)

	source, path := variable.ValueFrom, path.Child("valueFrom")
	if source == nil {
		return problems
	}

	if ref := source.ConfigMapKeyRef; ref != nil {
		problems = append(problems, validateKeyReference(path.Child("configMapKeyRef"), ref.Name, ref.Key)...)
	}

	if ref := source.SecretKeyRef; ref != nil {
		problems = append(problems, validateKeyReference(path.Child("secretKeyRef"), ref.Name, ref.Key)...)
	}

	if ref := source.FieldRef; ref != nil {
		problems = append(problems, typed.Required(path.Child("fieldRef", "fieldPath"), ref.FieldPath)...)
	}

	return slices.Concat(
		problems,
		typed.If(len(chosen(source)) != 1, field.Invalid(path, "", "must specify exactly one source")),
		typed.If(variable.Value != "", field.Invalid(path, "", "may not be specified when `value` is not empty")),
	)
}

func validateKeyReference(path *field.Path, name, key string) field.ErrorList {
	return slices.Concat(
		typed.Check(path.Child("name"), name, validation.IsDNS1123Subdomain),
		typed.Required(path.Child("key"), key, validation.IsConfigMapKey),
	)
}

func validateVariables(path *field.Path, source *corev1.EnvFromSource) field.ErrorList {
	problems := typed.If(len(chosen(source)) != 1,
		field.Invalid(path, "", "must specify exactly one of: `configMapRef` or `secretRef`"))

	if ref := source.ConfigMapRef; ref != nil {
		problems = append(problems, typed.Required(path.Child("configMapRef", "name"), ref.Name)...)
	}

	if ref := source.SecretRef; ref != nil {
		problems = append(problems, typed.Required(path.Child("secretRef", "name"), ref.Name)...)
	}

	return problems
}

// ValidateResources checks the requests and limits of a container.
func ValidateResources(path *field.Path, resources *corev1.ResourceRequirements) field.ErrorList {
	problems := slices.Concat(
		validateQuantities(path.Child("limits"), resources.Limits),
		validateQuantities(path.Child("requests"), resources.Requests),
	)

	for _, name := range slices.Sorted(maps.Keys(resources.Requests)) {
		request := resources.Requests[name]
		if limit, limited := resources.Limits[name]; limited && request.Cmp(limit) > 0 {
			problems = append(problems, field.Invalid(path.Child("requests"), request.String(),
				fmt.Sprintf("must be less than or equal to %s limit of %s", name, limit.String())))
		}
	}

	return problems
}

func validateQuantities(path *field.Path, list corev1.ResourceList) (problems field.ErrorList) {
	standard := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

	for _, name := range slices.Sorted(maps.Keys(list)) {
		path, quantity := path.Key(string(name)), list[name]
		known := slices.Contains(standard, name) || strings.Contains(string(name), "/") ||
			strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)

		problems = slices.Concat(
			problems,
			typed.If(!known, field.Invalid(path, name, "must be a standard resource for containers or fully qualified")),
			typed.If(quantity.Sign() < 0, field.Invalid(path, quantity.String(), "must be greater than or equal to 0")),
		)
	}

	return problems
}

func validateProbe(path *field.Path, probe *corev1.Probe) field.ErrorList {
	return slices.Concat(
		validateUnion(path, &probe.ProbeHandler, "handler"),
		validateActions(path, probe.Exec, probe.HTTPGet, probe.TCPSocket),
		typed.NonNegative(path.Child("initialDelaySeconds"), probe.InitialDelaySeconds),
		typed.NonNegative(path.Child("timeoutSeconds"), probe.TimeoutSeconds),
		typed.NonNegative(path.Child("periodSeconds"), probe.PeriodSeconds),
		typed.NonNegative(path.Child("successThreshold"), probe.SuccessThreshold),
		typed.NonNegative(path.Child("failureThreshold"), probe.FailureThreshold),
	)
}

// validateRestartingProbe checks a probe whose failure restarts the container.
func validateRestartingProbe(path *field.Path, probe *corev1.Probe) field.ErrorList {
	return append(validateProbe(path, probe), typed.If(probe.SuccessThreshold != 1,
		field.Invalid(path.Child("successThreshold"), probe.SuccessThreshold, "must be 1"))...)
}

func validateLifecycle(path *field.Path, hooks *corev1.Lifecycle) field.ErrorList {
	validateHook := func(path *field.Path, hook *corev1.LifecycleHandler) field.ErrorList {
		return append(validateUnion(path, hook, "handler"), validateActions(path, hook.Exec, hook.HTTPGet, hook.TCPSocket)...)
	}

	return slices.Concat(
		typed.IfSet(path.Child("postStart"), hooks.PostStart, validateHook),
		typed.IfSet(path.Child("preStop"), hooks.PreStop, validateHook),
	)
}

func validateActions(
	path *field.Path, exec *corev1.ExecAction, get *corev1.HTTPGetAction, socket *corev1.TCPSocketAction,
) field.ErrorList {
	problems := typed.If(exec != nil && len(exec.Command) == 0, field.Required(path.Child("exec", "command"), ""))

	if get != nil {
		problems = slices.Concat(
			problems,
			ValidatePortReference(path.Child("httpGet", "port"), get.Port),
			typed.OneOf(path.Child("httpGet", "scheme"), get.Scheme, corev1.URISchemeHTTP, corev1.URISchemeHTTPS),
		)
	}

	if socket != nil {
		problems = append(problems, ValidatePortReference(path.Child("tcpSocket", "port"), socket.Port)...)
	}

	return problems
}
