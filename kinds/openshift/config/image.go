package config

import (
	"regexp"
	"slices"

	"github.com/distribution/reference"
	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// Images is the resource of the settings for images.
const Images = "images.config.openshift.io"

var registryPattern = regexp.MustCompile(`^` + reference.DomainRegexp.String() + `$`)

// Registry returns the host of the installation's own registry, and its name outside. Either may be empty.
func Registry(view kinds.View) (internal, external string) {
	settings := view.Get(events.Key{Resource: Images, Name: Name})
	if settings == nil {
		return "", ""
	}

	return settings.Get("status.internalRegistryHostname").Str, settings.Get("status.externalRegistryHostnames.0").Str
}

// RegistryNames returns every name of the installation's registry.
func RegistryNames(view kinds.View) []string {
	settings := view.Get(events.Key{Resource: Images, Name: Name})
	if settings == nil {
		return nil
	}

	names := kinds.Strings(settings.Get("[status.internalRegistryHostname,status.externalRegistryHostnames].@flatten"))

	return slices.DeleteFunc(names, func(name string) bool { return name == "" })
}

func imageKind() *kinds.Kind {
	kind := &kinds.Kind{
		GroupVersionKind: configv1.GroupVersion.WithKind("Image"),
		Plural:           "images",
		Schema: typed.New(typed.Rules[configv1.Image]{
			Prepare: publishHostnames, Validate: validateImage, Warn: warnOfImportRules,
		}),
		ValidateName: validateName,
		HasStatus:    true,
	}
	kind.Initial = func() []*kinds.Object { return []*kinds.Object{kind.NewObject("", Name)} }

	return kind
}

func publishHostnames(_ kinds.Context, settings, _ *configv1.Image) field.ErrorList {
	settings.Status.ExternalRegistryHostnames = settings.Spec.ExternalRegistryHostnames

	return nil
}

func validateImage(settings, _ *configv1.Image) field.ErrorList {
	return slices.Concat(
		validateImportSettings(settings),
		typed.Optional(field.NewPath("status", "internalRegistryHostname"), settings.Status.InternalRegistryHostname, isRegistry),
		typed.Each(field.NewPath("spec", "externalRegistryHostnames"), settings.Spec.ExternalRegistryHostnames,
			func(path *field.Path, host *string) field.ErrorList { return typed.Required(path, *host, isRegistry) }),
	)
}

func isRegistry(host string) []string {
	const maxLength = 255

	if len(host) > maxLength || !registryPattern.MatchString(host) {
		return []string{"must be a host with an optional port, such as registry.example.com:5000"}
	}

	return nil
}

func warnOfImportRules(settings *configv1.Image) []string {
	if equality.Semantic.DeepEqual(settings.Spec, configv1.ImageSpec{
		ExternalRegistryHostnames:  settings.Spec.ExternalRegistryHostnames,
		AllowedRegistriesForImport: settings.Spec.AllowedRegistriesForImport,
	}) {
		return nil
	}

	return []string{"of the spec, only externalRegistryHostnames and allowedRegistriesForImport have an effect"}
}
