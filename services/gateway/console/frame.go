package console

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events"
)

// frame is what surrounds every page.
type frame struct {
	Title   string
	Section section
	// Trail leads from the section to the page.
	Trail []link
	// User is empty until somebody has logged in.
	User, Proof string
	Head        events.Position
	// Moment is nil in the present.
	Moment *moment
	// Live has the script keep the page up to date: "log" if it changes only with the log, and otherwise "always".
	Live string
	// Acts marks a page that writes, and so has no past.
	Acts bool

	Path  string
	query url.Values
}

type moment struct {
	// At is how addresses name it.
	At       string
	Position events.Position
	Time     time.Time
}

type link struct{ Text, Href string }

// field is a parameter that a form passes on.
type field struct{ Name, Value string }

func newFrame(c echo.Context, in section) *frame {
	return &frame{Section: in, Path: c.Request().URL.EscapedPath(), query: c.QueryParams()}
}

func (f *frame) titled(title string, trail ...link) *frame {
	f.Title, f.Trail = title, trail

	return f
}

// Sections returns the navigation.
func (*frame) Sections() []section { return sections }

// Param returns a parameter of the page's address.
func (f *frame) Param(name string) string { return f.query.Get(name) }

// Link returns the address of a page at the same moment.
func (f *frame) Link(path string, pairs ...string) string {
	if f.Moment != nil {
		pairs = append([]string{"at", f.Moment.At}, pairs...)
	}

	return address(path, pairs...)
}

// Present returns the address of this page in the present.
func (f *frame) Present() string {
	return f.relink(f.Path, "at", "", "before", "", "after", "", "skip", "")
}

// Carried returns what the form that picks a moment keeps of the address.
func (f *frame) Carried() (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(f.query)) {
		if value := f.query.Get(name); value != "" && !slices.Contains([]string{"at", "before", "after", "skip"}, name) {
			fields = append(fields, field{name, value})
		}
	}

	return fields
}

// relink returns the address of a page that has this one's parameters, with some replaced.
func (f *frame) relink(path string, pairs ...string) string {
	var all []string
	for name := range f.query {
		all = append(all, name, f.query.Get(name))
	}

	if f.Moment != nil {
		all = append(all, "at", f.Moment.At)
	}

	return address(path, append(all, pairs...)...)
}

func address(path string, pairs ...string) string {
	return strings.TrimSuffix(path+"?"+queryOf(pairs...).Encode(), "?")
}

// queryOf takes pairs of a name and a value. A later pair replaces an earlier, and an empty value is left out.
func queryOf(pairs ...string) url.Values {
	query := url.Values{}

	for pair := range slices.Chunk(pairs, 2) {
		if query.Del(pair[0]); pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}

	return query
}

// noNamespace stands in a path for the namespace of an object that has none.
const noNamespace = "-"

func pathOf(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}

	return Root + strings.Join(escaped, "/")
}

func objectPath(key events.Key) string {
	return pathOf("objects", key.Resource, cmp.Or(key.Namespace, noNamespace), key.Name)
}

func eventPath(position events.Position) string { return pathOf("events", position.String()) }
