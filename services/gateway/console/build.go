package console

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/projections/history"
)

// So much of the end of a log is on a build's page.
const logLines, logBytes = 1000, 512 << 10

// colours are what a builder meant for a terminal.
var colours = regexp.MustCompile(`\x1b\[[\d;]*[mK]`)

type buildPage struct {
	Heading heading
	Facts   []fact
	// Note says why there is no log, or how it falls short.
	Note, Download string
	Log            []string
}

// logAddress asks for whatever there is, whether the build has yet to begin or was broken off.
func logAddress(key events.Key, pairs ...string) string {
	return address("/apis/build.openshift.io/v1/namespaces/"+url.PathEscape(key.Namespace)+
		"/builds/"+url.PathEscape(key.Name)+"/log", append(pairs, "nowait", "true", "partial", "true")...)
}

func (v *visit) build() error {
	key, found, err := v.routed(build.Builds)
	if err != nil {
		return err
	} else if found == nil {
		return v.showObject(key)
	}

	body := buildPage{Heading: v.head(key, found), Facts: v.factsOfBuild(found)}

	if !v.Travels() && !found.Get("status.completionTimestamp").Exists() {
		v.frame.Live = "always"
	}

	if v.isGone(found) {
		body.Note = "A log is not on record: it went when the build was deleted."
	} else if err := v.readLog(&body, key); err != nil {
		return err
	}

	return render(v, http.StatusOK, "build", v.frame, body)
}

func (v *visit) factsOfBuild(found *kinds.Record) []fact {
	text := func(path string) string { return found.Get(path).Str }
	clock := func(path string) string {
		if text(path) == "" {
			return ""
		}

		return found.Get(path).Time().UTC().Format(time.DateTime)
	}

	config := events.Key{Resource: build.Configs, Namespace: found.Key.Namespace, Name: text("status.config.name")}

	return slices.DeleteFunc([]fact{
		{Name: "Phase", State: text("status.phase"), Text: text("status.message")},
		{Name: "Config", Text: config.Name, Href: v.link(objectPath(config))},
		{Name: "Triggered by", Text: text("spec.triggeredBy.0.message")},
		{Name: "Source", Text: argocd.WithoutPassword(text("spec.source.git.uri"))},
		{Name: "Commit", Text: strings.TrimSpace(text("spec.revision.git.commit") + " " + text("spec.revision.git.message"))},
		{Name: "Output", Text: cmp.Or(text("status.outputDockerImageReference"), text("spec.output.to.name"))},
		{Name: "Started", Text: clock("status.startTimestamp")},
		{Name: "Ended", Text: clock("status.completionTimestamp")},
	}, func(known fact) bool { return known.State == "" && known.Text == "" })
}

func (v *visit) readLog(body *buildPage, key events.Key) error {
	uploaded, err := v.call(question{
		Path: logAddress(key, "tailLines", strconv.Itoa(logLines), "limitBytes", strconv.Itoa(logBytes)),
	})
	if body.Note, err = v.excuse(err); len(uploaded) == 0 {
		body.Note = cmp.Or(body.Note, "Nothing has been uploaded yet.")

		return err
	}

	for line := range strings.Lines(colours.ReplaceAllString(string(uploaded), "")) {
		body.Log = append(body.Log, history.Printable(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
	}

	if body.Download = homeOf(key) + "/log"; len(body.Log) >= logLines || len(uploaded) >= logBytes {
		body.Note = "This is only part of the end of the log. "
	}

	if v.Travels() {
		body.Note += "A log has no past, so this is the log as it is today."
	}

	return nil
}

func (v *visit) buildLog() error {
	key := v.routedKey(build.Builds)

	v.offer(key.Name + ".log")
	v.Response().Header().Set("Content-Type", echo.MIMETextPlainCharsetUTF8)

	_, err := v.call(question{Path: logAddress(key), Into: v.Response()})

	return err
}
