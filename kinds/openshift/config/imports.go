package config

import (
	"path"
	"slices"
	"strings"
	"time"

	configv1 "github.com/openshift/api/config/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// BackgroundImportAnnotation is "true" if tags wait for a builder to import them. A gateway sets it when it first sees
	// a builder. Whether one is running just now is no event, and so is nothing that a rule could go by.
	BackgroundImportAnnotation = "decklog/background-import"
	// importIntervalAnnotation is the time between two imports of a scheduled tag.
	importIntervalAnnotation = "decklog/import-interval"

	defaultImportInterval = 15 * time.Minute
	minImportInterval     = time.Second
)

// ImagesKey is that of the settings for images.
var ImagesKey = events.Key{Resource: Images, Name: Name}

func imageSettings(view kinds.View) *configv1.Image {
	if record := view.Get(ImagesKey); record != nil {
		return kinds.Parsed[configv1.Image](record)
	}

	return &configv1.Image{}
}

// BackgroundImport reports whether builders import tags by themselves, and whether that has been settled either way.
func BackgroundImport(view kinds.View) (on, settled bool) {
	value, settled := imageSettings(view).Annotations[BackgroundImportAnnotation]

	return value == "true", settled
}

// ImportInterval returns the time between two imports of a scheduled tag.
func ImportInterval(view kinds.View) time.Duration {
	interval, err := time.ParseDuration(imageSettings(view).Annotations[importIntervalAnnotation])
	if err != nil {
		return defaultImportInterval
	}

	return interval
}

// AllowsImport reports whether images may be imported from a registry. Without a list, they may from any.
func AllowsImport(view kinds.View, host string) bool {
	allowed := imageSettings(view).Spec.AllowedRegistriesForImport

	return len(allowed) == 0 || slices.ContainsFunc(allowed, func(location configv1.RegistryLocation) bool {
		matches, _ := path.Match(strings.ToLower(location.DomainName), strings.ToLower(host))

		return matches
	})
}

func validateImportSettings(settings *configv1.Image) field.ErrorList {
	annotations := field.NewPath("metadata", "annotations")

	return slices.Concat(
		typed.OneOf(annotations.Key(BackgroundImportAnnotation), settings.Annotations[BackgroundImportAnnotation],
			"true", "false"),
		typed.Optional(annotations.Key(importIntervalAnnotation), settings.Annotations[importIntervalAnnotation], isInterval),
		typed.Each(field.NewPath("spec", "allowedRegistriesForImport"), settings.Spec.AllowedRegistriesForImport,
			func(path *field.Path, location *configv1.RegistryLocation) field.ErrorList {
				return typed.Required(path.Child("domainName"), location.DomainName, isRegistryPattern)
			}),
	)
}

func isInterval(text string) []string {
	if interval, err := time.ParseDuration(text); err != nil || interval < minImportInterval {
		return []string{"must be a time such as 15m, of at least " + minImportInterval.String()}
	}

	return nil
}

func isRegistryPattern(pattern string) []string {
	return isRegistry(strings.NewReplacer("*", "0", "?", "0").Replace(pattern))
}
