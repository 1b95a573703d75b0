package workload

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds/typed"
)

// ValidateTemplate checks the defaulted template of pods that run for good and that selector must find.
func ValidateTemplate(path *field.Path, template *corev1.PodTemplateSpec, selector labels.Selector) field.ErrorList {
	spec := path.Child("spec")

	return slices.Concat(
		typed.If(!selector.Matches(labels.Set(template.Labels)), field.Invalid(path.Child("metadata", "labels"),
			template.Labels, "`selector` does not match template `labels`")),
		metavalidation.ValidateLabels(template.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(template.Annotations, path.Child("annotations")),
		validatePod(spec, &template.Spec),
		typed.OneOf(spec.Child("restartPolicy"), template.Spec.RestartPolicy, corev1.RestartPolicyAlways),
		typed.If(template.Spec.ActiveDeadlineSeconds != nil,
			field.Forbidden(spec.Child("activeDeadlineSeconds"), "not supported for pods that are always restarted")),
	)
}

func validatePod(path *field.Path, pod *corev1.PodSpec) field.ErrorList {
	members := podMembers{volumes: typed.Seen[string]{}, containers: typed.Seen[string]{}}

	return slices.Concat(
		typed.Each(path.Child("volumes"), pod.Volumes, members.validateVolume),
		typed.If(len(pod.Containers) == 0, field.Required(path.Child("containers"), "")),
		typed.Each(path.Child("containers"), pod.Containers, members.validateContainer),
		typed.Each(path.Child("initContainers"), pod.InitContainers, members.validateInitContainer),
		typed.If(len(pod.EphemeralContainers) > 0,
			field.Forbidden(path.Child("ephemeralContainers"), "ephemeral containers not allowed in pod template")),
		typed.OneOf(path.Child("dnsPolicy"), pod.DNSPolicy,
			corev1.DNSClusterFirstWithHostNet, corev1.DNSClusterFirst, corev1.DNSDefault, corev1.DNSNone),
		typed.If(pod.DNSPolicy == corev1.DNSNone && pod.DNSConfig == nil,
			field.Required(path.Child("dnsConfig"), "must provide `dnsConfig` when `dnsPolicy` is None")),
		metavalidation.ValidateLabels(pod.NodeSelector, path.Child("nodeSelector")),
		typed.Optional(path.Child("serviceAccountName"), pod.ServiceAccountName, validation.IsDNS1123Subdomain),
		typed.Optional(path.Child("nodeName"), pod.NodeName, validation.IsDNS1123Subdomain),
		typed.Optional(path.Child("priorityClassName"), pod.PriorityClassName, validation.IsDNS1123Subdomain),
		typed.Optional(path.Child("hostname"), pod.Hostname, validation.IsDNS1123Label),
		typed.Optional(path.Child("subdomain"), pod.Subdomain, validation.IsDNS1123Label),
		typed.Each(path.Child("tolerations"), pod.Tolerations, validateToleration),
		typed.IfSet(path.Child("securityContext"), pod.SecurityContext, validatePodSecurity),
	)
}

// podMembers holds the names that a pod's parts must keep unique, and by which they refer to each other.
type podMembers struct{ volumes, containers typed.Seen[string] }

func validateToleration(path *field.Path, toleration *corev1.Toleration) field.ErrorList {
	operator, anyValue := path.Child("operator"), toleration.Operator == corev1.TolerationOpExists

	return slices.Concat(
		typed.Optional(path.Child("key"), toleration.Key, validation.IsQualifiedName),
		typed.If(toleration.Key == "" && !anyValue,
			field.Invalid(operator, toleration.Operator, "operator must be Exists when `key` is empty")),
		typed.If(toleration.Value != "" && anyValue,
			field.Invalid(operator, toleration.Value, "value must be empty when `operator` is 'Exists'")),
		typed.OneOf(operator, toleration.Operator, corev1.TolerationOpEqual, corev1.TolerationOpExists),
		typed.OneOf(path.Child("effect"), toleration.Effect,
			corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute),
	)
}

func validatePodSecurity(path *field.Path, security *corev1.PodSecurityContext) field.ErrorList {
	return slices.Concat(
		validateIdentity(path, security.RunAsUser, security.RunAsGroup),
		typed.Check(path.Child("fsGroup"), ptr.Deref(security.FSGroup, 0), validation.IsValidGroupID),
	)
}

func validateIdentity(path *field.Path, user, group *int64) field.ErrorList {
	return slices.Concat(
		typed.Check(path.Child("runAsUser"), ptr.Deref(user, 0), validation.IsValidUserID),
		typed.Check(path.Child("runAsGroup"), ptr.Deref(group, 0), validation.IsValidGroupID),
	)
}

// chosen returns the JSON names of the members that are set in a union: a struct with a pointer per choice.
func chosen[T any](union *T) (names []string) {
	for member, value := range reflect.ValueOf(union).Elem().Fields() {
		if value.Kind() == reflect.Pointer && !value.IsNil() {
			name, _, _ := strings.Cut(member.Tag.Get("json"), ",")
			names = append(names, name)
		}
	}

	return names
}

// validateUnion checks that exactly one choice is made.
func validateUnion[T any](path *field.Path, union *T, noun string) (problems field.ErrorList) {
	names := chosen(union)
	if len(names) == 0 {
		return field.ErrorList{field.Required(path, fmt.Sprintf("must specify a %s type", noun))}
	}

	for _, name := range names[1:] {
		problems = append(problems, field.Forbidden(path.Child(name), fmt.Sprintf("may not specify more than 1 %s type", noun)))
	}

	return problems
}
