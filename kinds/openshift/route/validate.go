package route

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds/typed"
)

const (
	maxAlternates       = 3
	maxWeight           = 256
	maxHeaders          = 20
	maxHeaderValueBytes = 16384
)

var (
	specPath   = field.NewPath("spec")
	headerName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]{1,255}$")
	// reservedHeaders are those that a router manages itself.
	reservedHeaders = []string{"cookie", "proxy", "set-cookie", "strict-transport-security"}
)

func validate(route, old *routev1.Route) field.ErrorList {
	spec, wildcard := &route.Spec, specPath.Child("wildcardPolicy")

	problems := slices.Concat(
		validateHost(route),
		typed.Optional(specPath.Child("subdomain"), spec.Subdomain, validation.IsDNS1123Subdomain, hasShortLabels),
		typed.Optional(specPath.Child("path"), spec.Path, isPath),
		validateBackend(specPath.Child("to"), &spec.To),
		typed.If(len(spec.AlternateBackends) > maxAlternates,
			field.TooMany(specPath.Child("alternateBackends"), len(spec.AlternateBackends), maxAlternates)),
		typed.Each(specPath.Child("alternateBackends"), spec.AlternateBackends, validateBackend),
		typed.IfSet(specPath.Child("port", "targetPort"), spec.Port, validatePort),
		typed.OneOf(wildcard, spec.WildcardPolicy, routev1.WildcardPolicyNone, routev1.WildcardPolicySubdomain),
		typed.IfSet(specPath.Child("httpHeaders", "actions"), spec.HTTPHeaders, validateHeaders),
		validateTLS(spec),
		typed.Each(field.NewPath("status", "ingress"), route.Status.Ingress, validateIngress),
	)

	if old != nil {
		problems = append(problems,
			apivalidation.ValidateImmutableField(spec.WildcardPolicy, old.Spec.WildcardPolicy, wildcard)...)
	}

	return problems
}

func validateHost(route *routev1.Route) field.ErrorList {
	path, host := specPath.Child("host"), route.Spec.Host

	if host == "" && route.Spec.WildcardPolicy == routev1.WildcardPolicySubdomain {
		return field.ErrorList{field.Required(path, "a route for a whole subdomain needs a host in that subdomain")}
	}

	rules := []func(string) []string{validation.IsDNS1123Subdomain}
	if route.Annotations[routev1.AllowNonDNSCompliantHostAnnotation] != "true" {
		rules = append(rules, hasShortLabels)
	}

	problems := typed.Optional(path, host, rules...)
	if len(problems) > 0 && route.Annotations[hostGenerated] == "true" {
		problems[0].Detail += "; this host was made from the route's name and namespace, so shorten the name or set a host"
	}

	return problems
}

func hasShortLabels(host string) []string {
	for label := range strings.SplitSeq(host, ".") {
		if len(label) > validation.DNS1123LabelMaxLength {
			return []string{"each part between dots must be no more than 63 characters"}
		}
	}

	return nil
}

// isPath refuses what would end a line, or a word, in a router's configuration.
func isPath(path string) []string {
	switch {
	case !strings.HasPrefix(path, "/"):
		return []string{"must begin with /"}
	case strings.ContainsFunc(path, func(r rune) bool { return r == ' ' || r == '#' || unicode.IsControl(r) }):
		return []string{"must have no space, # or control character"}
	default:
		return nil
	}
}

func validateBackend(path *field.Path, backend *routev1.RouteTargetReference) field.ErrorList {
	return slices.Concat(
		typed.OneOf(path.Child("kind"), backend.Kind, service),
		typed.Required(path.Child("name"), backend.Name),
		typed.Check(path.Child("weight"), int(*backend.Weight), func(weight int) []string {
			return validation.IsInRange(weight, 0, maxWeight)
		}),
	)
}

func validatePort(path *field.Path, port *routev1.RoutePort) field.ErrorList {
	if port.TargetPort.Type == intstr.String {
		return typed.Required(path, port.TargetPort.StrVal)
	}

	return typed.Required(path, int(port.TargetPort.IntVal), validation.IsValidPortNum)
}

func validateHeaders(path *field.Path, headers *routev1.RouteHTTPHeaders) field.ErrorList {
	return slices.Concat(
		validateActions(path.Child("request"), headers.Actions.Request),
		validateActions(path.Child("response"), headers.Actions.Response),
	)
}

func validateActions(path *field.Path, headers []routev1.RouteHTTPHeader) field.ErrorList {
	if len(headers) > maxHeaders {
		return field.ErrorList{field.TooMany(path, len(headers), maxHeaders)}
	}

	seen := typed.Seen[string]{}

	return typed.Each(path, headers, func(path *field.Path, header *routev1.RouteHTTPHeader) field.ErrorList {
		name, action, set := path.Child("name"), header.Action, path.Child("action", "set")

		return slices.Concat(
			typed.Required(name, header.Name, isHeaderName),
			seen.Unique(name, strings.ToLower(header.Name)),
			typed.Required(path.Child("action", "type"), action.Type),
			typed.OneOf(path.Child("action", "type"), action.Type, routev1.Set, routev1.Delete),
			typed.If(action.Type == routev1.Set && action.Set == nil, field.Required(set, "")),
			typed.If(action.Type == routev1.Delete && action.Set != nil, field.Forbidden(set, "a Delete sets nothing")),
			typed.IfSet(set.Child("value"), action.Set, validateHeaderValue),
		)
	})
}

func isHeaderName(name string) []string {
	switch {
	case !headerName.MatchString(name):
		return []string{"must be the name of an HTTP header, of at most 255 characters"}
	case slices.Contains(reservedHeaders, strings.ToLower(name)):
		return []string{"is the router's to set"}
	default:
		return nil
	}
}

func validateHeaderValue(path *field.Path, set *routev1.RouteSetHTTPHeader) field.ErrorList {
	return slices.Concat(
		typed.Required(path, set.Value),
		typed.If(len(set.Value) > maxHeaderValueBytes, field.TooLong(path, "", maxHeaderValueBytes)),
		typed.If(strings.ContainsFunc(set.Value, unicode.IsControl),
			field.Invalid(path, field.OmitValueType{}, "must have no control character")),
	)
}

func validateIngress(path *field.Path, ingress *routev1.RouteIngress) field.ErrorList {
	check := func(path *field.Path, condition *routev1.RouteIngressCondition) field.ErrorList {
		return slices.Concat(
			typed.Required(path.Child("type"), condition.Type),
			typed.OneOf(path.Child("status"), condition.Status, corev1.ConditionTrue, corev1.ConditionFalse, corev1.ConditionUnknown),
		)
	}

	return typed.Each(path.Child("conditions"), ingress.Conditions, check)
}
