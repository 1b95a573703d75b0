package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	//go:embed all:templates static
	files embed.FS

	pages = sync.OnceValue(func() map[string]*template.Template { return parsePages(files) })

	// assetVersion changes with any asset, so that browsers may keep each for good.
	assetVersion = sync.OnceValue(func() string {
		digest := sha256.New()
		names, _ := fs.Glob(files, "static/*")

		for _, name := range names {
			content, _ := files.ReadFile(name) // it has just been listed
			digest.Write(content)
		}

		return fmt.Sprintf("%.6x", digest.Sum(nil))
	})
)

// parsePages gives each page the templates whose names begin with "_", which all share.
func parsePages(from fs.FS) map[string]*template.Template {
	shared := template.Must(template.New("").Funcs(template.FuncMap{
		"asset":    func(name string) string { return Root + "static/" + name + "?v=" + assetVersion() },
		"text":     history.Printable,
		"who":      history.Who,
		"tone":     func(state any) string { return tones[fmt.Sprint(state)] },
		"sentence": sentence,
		"count":    count,
		"iso":      func(when time.Time) string { return when.UTC().Format(time.RFC3339) },
		"clock":    func(when time.Time) string { return when.UTC().Format(time.TimeOnly) },
		"when":     func(when time.Time) string { return when.UTC().Format(time.DateTime) },
	}).ParseFS(from, "templates/_*.html"))

	parsed := map[string]*template.Template{}
	names, _ := fs.Glob(from, "templates/[a-z]*.html")

	for _, name := range names {
		parsed[strings.TrimSuffix(path.Base(name), ".html")] = template.Must(template.Must(shared.Clone()).ParseFS(from, name))
	}

	return parsed
}

// tones colours the states and the types of event that have a meaning. The word itself always says the same.
var tones = map[string]string{
	"Created": "good", "Restored": "good", "Synced": "good", "Healthy": "good", "Succeeded": "good", "SyncSucceeded": "good",
	"Complete": "good", "Active": "good", "added": "good", "recreated": "good",
	"Deleted": "bad", "DeletionRequested": "bad", "Degraded": "bad", "Failed": "bad", "SyncFailed": "bad", "Error": "bad",
	"removed": "bad", "Erased": "bad",
	"OutOfSync": "warn", "Missing": "warn", "Suspended": "warn", "Cancelled": "warn", "Terminating": "warn",
	"Progressing": "busy", "Running": "busy", "Pending": "busy", "SyncRequested": "busy", "SyncStarted": "busy",
}

// view is what a template is given.
type view[Body any] struct {
	*frame

	Body Body
}

func render[Body any](c echo.Context, code int, name string, around *frame, body Body) error {
	var page bytes.Buffer
	if err := pages()[name].ExecuteTemplate(&page, "layout", view[Body]{around, body}); err != nil {
		return fmt.Errorf("render the %s page: %w", name, err)
	}

	// A problem is small, and may be that there is no room.
	if code < http.StatusBadRequest {
		if err := pipeline.Reserve(c, page.Len()); err != nil {
			return err
		}
	}

	return pipeline.Send(c, code, echo.MIMETextHTMLCharsetUTF8, page.Bytes())
}

// notice is a page with one thing to say.
type notice struct {
	Message string
	Problem bool
	Next    link
}

var problemTitles = map[int32]string{
	http.StatusBadRequest: "That cannot be shown", http.StatusForbidden: "You have no access to this",
	http.StatusNotFound: "Not found", http.StatusGone: "No longer on record", http.StatusTooManyRequests: "The server is busy",
}

func showProblem(c echo.Context, around *frame, err error) error {
	status := pipeline.Status(c.Request().Context(), err)
	problem := notice{Message: sentence(status.Message), Problem: true, Next: link{"Go to the timeline", around.Link(Root)}}

	switch {
	case status.Code == http.StatusTooManyRequests || status.Code >= http.StatusInternalServerError:
		problem.Next = link{"Try again", around.relink(around.Path)}
	case around.Param("at") != "":
		problem.Next = link{"Show this page in the present", around.Present()}
	}

	around.titled(cmp.Or(problemTitles[status.Code], "Something went wrong")).Live = ""
	c.Response().Header().Del("Content-Disposition")

	return render(c, int(status.Code), "notice", around, problem)
}

func sendAsset(c echo.Context) error {
	c.Response().Header().Set("Cache-Control", "no-cache")

	// While gateways are being upgraded, this one may not have the version that a page asks for.
	if c.QueryParam("v") == assetVersion() {
		c.Response().Header().Set("Cache-Control", "max-age=31536000, immutable")
	}

	http.ServeFileFS(c.Response(), c.Request(), files, "static/"+path.Base(c.Param("file")))

	return nil
}

// offer has the browser save the reply.
func (v *visit) offer(name string) {
	v.Response().Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
}

// sentence gives one of the API's messages a capital and a full stop.
func sentence(message string) string {
	if first, size := utf8.DecodeRuneInString(message); !strings.HasSuffix(message, ".") {
		message = string(unicode.ToUpper(first)) + message[size:] + "."
	}

	return history.Printable(message)
}

// count words a number of things whose plural ends in s.
func count(number int, thing string) string {
	if number != 1 {
		thing += "s"
	}

	return fmt.Sprint(number, " ", thing)
}

// shorten cuts text that would bury the rest of a page.
func shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}

	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
