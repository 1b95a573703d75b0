package builder

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/agent/redact"
	"github.com/decklog/decklog/services/agent/uplink"
	"github.com/decklog/decklog/services/builder/job"
)

const (
	maxMessageBytes = 1024
	snippetLines    = 5
	snippetWidth    = 120
)

// path returns that of something of the build's. It ends in a query.
func (e *errand) path(below string) string {
	key := e.record.Key

	return "/builds/" + url.PathEscape(key.Namespace) + "/" + url.PathEscape(key.Name) + below +
		"?uid=" + url.QueryEscape(e.record.UID)
}

func (e *errand) artifactPath(name string, offset int64) string {
	return e.path("/artifacts/"+name) + "&offset=" + strconv.FormatInt(offset, 10)
}

func (e *errand) report(ctx context.Context, report build.Report) error {
	report.Builder, report.UID = e.id, e.record.UID

	if found := report.Revision; found != nil && found.Git != nil {
		build.Abridge(found.Git)
	}

	body, err := document.Encode(&report)
	if err != nil {
		return err
	}

	return e.link.Do(ctx, &uplink.Request{Method: http.MethodPost, Path: e.path("/reports"), Body: body})
}

func (e *errand) appendLog(ctx context.Context, offset int64, text []byte) error {
	err := e.link.Do(ctx, &uplink.Request{Method: http.MethodPost, Path: e.artifactPath(kinds.LogArtifact, offset), Body: text})
	if err != nil {
		e.complain(ctx, "cannot upload the rest of a build's log", err)
	}

	return err
}

// account words a failure for the status. The runner has masked the values of Secrets, in it and in the log.
func (e *errand) account(err error) build.Report {
	report := build.Report{Phase: buildv1.BuildPhaseFailed, Reason: buildv1.StatusReasonGenericBuildFailed}
	if failure, ok := errors.AsType[*job.Error](err); ok {
		report.Reason = failure.Reason
	}

	report.Message = plain(redact.Shorten(err.Error(), maxMessageBytes))

	lines := strings.Split(strings.TrimSpace(e.log.ending()), "\n")
	lines = lines[max(0, len(lines)-snippetLines):]

	for i, line := range lines {
		lines[i] = plain(redact.Shorten(line, snippetWidth))
	}

	report.LogSnippet = strings.Join(lines, "\n")

	return report
}

// plain makes a line valid UTF-8 that a terminal only shows.
func plain(line string) string {
	return strings.TrimRightFunc(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}

		return r
	}, line), unicode.IsSpace)
}
