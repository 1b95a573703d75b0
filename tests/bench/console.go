package main

import (
	"bytes"
	"context"
	"fmt"
	"strconv"
	"strings"
)

const pageLoads = 21

var consoleUsers = []string{"member", "administrator"}

// consolePage is a page, and a text that shows that it was drawn. Its path is below /console/, and can name the
// positions of the [auditTrail].
type consolePage struct {
	name, path, shows string
	// administratorOnly marks what a member is refused.
	administratorOnly bool
}

const (
	quietObject = "objects/configmaps/audited/map-7"
	busyObject  = "objects/configmaps/default/map-0"
)

var consolePages = []consolePage{
	{name: "timeline", shows: "data.revision"},
	{name: "timeline of a quiet project", path: "?project=audited", shows: "data.revision"},
	{name: "timeline of a rare user", path: "?user=nobody", shows: "Timeline"},
	{name: "timeline of a rare field", path: "?field=data.absent", shows: "Timeline"},
	{name: "timeline of a rare kind", path: "?kind=services", shows: "Timeline"},
	{name: "timeline, long ago", path: "?at={midway}", shows: "data.revision"},
	{name: "timeline until a time long ago", path: "?until={then}", shows: "data.revision"},
	{name: "export of a quiet project", path: "export.csv?project=audited", shows: "data.revision"},
	{name: "deleted objects", path: "deleted", shows: "Deleted"},
	{name: "event", path: "events/{event}", shows: "revision"},
	{name: "projects", path: "projects", shows: "audited"},
	{name: "projects, long ago", path: "projects?at={midway}", shows: "audited"},
	{name: "busy project", path: "projects/default", shows: "map-0"},
	{name: "busy project, long ago", path: "projects/default?at={midway}", shows: "map-0"},
	{name: "cluster", path: "cluster", shows: "ClusterRoles"},
	{name: "list", path: "objects/configmaps?project=default", shows: "map-0"},
	{name: "list, long ago", path: "objects/configmaps?project=default&at={midway}", shows: "map-0"},
	{name: "search for a rare name, long ago", path: "objects/configmaps?q=map-999&at={midway}", shows: "ConfigMaps"},
	{name: "object with blame", path: quietObject, shows: "revision"},
	{name: "busy object with blame", path: busyObject, shows: "revision"},
	{name: "busy object, long ago", path: busyObject + "?at={midway}", shows: "revision"},
	{name: "versions of a busy object", path: busyObject + "/versions", shows: "data.revision"},
	{name: "diff of a busy object", path: busyObject + "/diff?from={event}", shows: "revision"},
	{name: "preview of a restore", path: busyObject + "/restore?to={event}", shows: "data.revision"},
	{name: "preview of a revert", path: "events/{revertible}/revert", shows: "data.note"},
	{name: "applications", path: "applications?project=audited", shows: "shop"},
	{name: "application", path: "applications/audited/shop", shows: "git.example"},
	{name: "preview of a sync", path: "applications/audited/shop/sync", shows: "shop"},
	{name: "builds", path: "builds", shows: "web-1"},
	{name: "build with its log", path: "builds/audited/web-1", shows: "STEP 1"},
	{name: "proof", path: "proof", shows: "Latest checkpoint", administratorOnly: true},
	{name: "inclusion proof", path: "events/{event}/proof", shows: "checkpoint", administratorOnly: true},
}

func (p consolePage) row(user string, length logLength) row {
	r := length.row("console: "+p.name+", "+user, func(t *target, ctx context.Context) (float64, error) {
		return p.median(ctx, t, user)
	})
	r.ofConsole = true
	return r
}

// consoleRows measure every page for each user in a log of one length.
func consoleRows(length logLength) (rows []row) {
	for _, page := range consolePages {
		for _, user := range consoleUsers {
			if !page.administratorOnly || user != "member" {
				rows = append(rows, page.row(user, length))
			}
		}
	}
	return rows
}

func (p consolePage) median(ctx context.Context, t *target, user string) (float64, error) {
	request := get("/console/" + strings.NewReplacer(
		"{midway}", strconv.Itoa(t.trail.midway), "{event}", strconv.Itoa(t.trail.event),
		"{revertible}", strconv.Itoa(t.trail.revertible), "{then}", t.trail.then,
	).Replace(p.path))
	request.Accept, request.Cookie = "text/html", t.trail.sessions[user]

	return t.readMedian(ctx, read{request: request, repeats: pageLoads, check: func(reply []byte) error {
		if !bytes.Contains(reply, []byte(p.shows)) {
			return fmt.Errorf("the page lacks %q", p.shows)
		}
		return nil
	}})
}

// consoleTable has a line for each page that was measured, and is empty if none was.
func consoleTable(figures results) string {
	var lines strings.Builder
	for _, page := range consolePages {
		cells := make([]string, 0, 3*len(consoleUsers))
		for _, user := range consoleUsers {
			few, many := page.row(user, shortLog), page.row(user, longLog)
			growth := ""
			if times, known := many.growth(figures); many.outgrowsWork(figures) {
				growth = fmt.Sprintf("**%.2f×**", times)
			} else if known {
				growth = fmt.Sprintf("%.2f×", times)
			}
			cells = append(cells, few.cell(figures), many.cell(figures), growth)
		}
		if strings.Join(cells, "") != "" {
			fmt.Fprintf(&lines, "| %s | %s |\n", page.name, strings.Join(cells, " | "))
		}
	}
	if lines.Len() == 0 {
		return ""
	}
	return "\n| console page | member, short log | long log | growth | administrator, short log | long log | growth |\n" +
		"|---|--:|--:|--:|--:|--:|--:|\n" + lines.String()
}
