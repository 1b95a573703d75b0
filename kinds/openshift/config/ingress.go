package config

import (
	"cmp"
	"slices"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// Ingresses is the resource of the settings for routes.
const Ingresses = "ingresses.config.openshift.io"

const defaultDomain = "router.default.svc.cluster.local"

// Domain returns what the generated host of a route ends in.
func Domain(view kinds.View) string {
	settings := view.Get(events.Key{Resource: Ingresses, Name: Name})
	if settings == nil {
		return defaultDomain
	}

	return cmp.Or(settings.Get("spec.appsDomain").Str, settings.Get("spec.domain").Str)
}

func ingressKind() *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: configv1.GroupVersion.WithKind("Ingress"),
		Plural:           "ingresses",
		Schema: typed.New(typed.Rules[configv1.Ingress]{
			Default:  func(settings *configv1.Ingress) { typed.Fill(&settings.Spec.Domain, defaultDomain) },
			Validate: validateIngress,
			Warn:     warnOfRouterSettings,
		}),
		ValidateName: validateName,
		HasStatus:    true,
	}
	kind.Initial = func() []*kinds.Object { return []*kinds.Object{kind.NewObject("", Name)} }

	return kind
}

func validateIngress(settings, _ *configv1.Ingress) field.ErrorList {
	return slices.Concat(
		typed.Check(field.NewPath("spec", "domain"), settings.Spec.Domain, validation.IsDNS1123Subdomain),
		typed.Optional(field.NewPath("spec", "appsDomain"), settings.Spec.AppsDomain, validation.IsDNS1123Subdomain),
	)
}

func warnOfRouterSettings(settings *configv1.Ingress) []string {
	spec := settings.Spec
	if equality.Semantic.DeepEqual(spec, configv1.IngressSpec{Domain: spec.Domain, AppsDomain: spec.AppsDomain}) {
		return nil
	}

	return []string{"of the spec, only domain and appsDomain have an effect: no router runs here"}
}
