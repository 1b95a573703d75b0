package pipeline

import (
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/legacy"
)

// ObjectRoutes returns the routes of an object of a built-in, namespaced kind, for a subresource that has a handler
// of its own. An OpenShift kind has two.
func ObjectRoutes(kind *kinds.Kind) []string {
	object := "/namespaces/:namespace/" + kind.Plural + "/:name"

	switch {
	case kind.Group == "":
		return []string{"/api/" + kind.Version + object}
	case kind.HasLegacyPath():
		return []string{"/apis/" + kind.APIVersion() + object, legacy.Prefix + object}
	default:
		return []string{"/apis/" + kind.APIVersion() + object}
	}
}

// RoutedKey returns the object that a call on one of [ObjectRoutes] names.
func (c *Call) RoutedKey(kind *kinds.Kind) events.Key {
	return kind.Key(c.Segment("namespace"), c.Segment("name"))
}

// IsLegacy reports whether a call came by the second of [ObjectRoutes].
func (c *Call) IsLegacy() bool { return strings.HasPrefix(c.Path(), legacy.Prefix) }

// Segment returns a parameter of the route, decoded.
func (c *Call) Segment(name string) string { return Unescape(c, c.Param(name)) }

// Unescape decodes the value of a route's parameter. Echo leaves a path escaped when unescaping it would change its
// segments, as a repository's URL does.
func Unescape(c echo.Context, value string) string {
	if c.Request().URL.RawPath == "" {
		return value
	}

	decoded, _ := url.PathUnescape(value) // net/http has refused a path that does not decode

	return decoded
}
