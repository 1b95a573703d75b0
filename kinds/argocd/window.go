package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/decklog/decklog/kinds/argocd/message"
)

const (
	allowWindow = "allow"
	denyWindow  = "deny"
)

// Windows returns the sync windows of a project that apply to an application, those of them that are open, and whether
// they let a person sync it now. One that cannot be read forbids that, as in Argo CD.
func Windows(
	project *message.Project, application *message.Application, now time.Time,
) (assigned, active []message.SyncWindow, canSyncManually bool) {
	assigned = assignedWindows(project, application)
	active, _ = ActiveWindows(assigned, now)

	return assigned, active, windowsAllow(assigned, now, func(w message.SyncWindow) bool { return w.ManualSync })
}

// WindowsAllow reports whether they let an operation go on now. If one that has applied something began while they
// did, a window with syncOverrun lets it finish.
func WindowsAllow(project *message.Project, application *message.Application, automated bool, began, now time.Time) bool {
	assigned := assignedWindows(project, application)
	yields := func(window message.SyncWindow) bool { return window.ManualSync && !automated }

	return windowsAllow(assigned, now, yields) || !began.IsZero() && windowsAllow(assigned, began, yields) &&
		windowsAllow(assigned, now, func(window message.SyncWindow) bool { return window.SyncOverrun || yields(window) })
}

func assignedWindows(project *message.Project, application *message.Application) (assigned []message.SyncWindow) {
	for _, window := range project.Spec.SyncWindows {
		if covers(&window, application) {
			assigned = append(assigned, window)
		}
	}

	return assigned
}

// windowsAllow wants every window that is in the way to yield.
func windowsAllow(assigned []message.SyncWindow, now time.Time, yields func(message.SyncWindow) bool) bool {
	active, err := ActiveWindows(assigned, now)

	// An open deny window is in the way, and so is every allow window while none of them is open.
	obstacles := ofKind(active, denyWindow)
	if len(obstacles) == 0 && len(ofKind(active, allowWindow)) == 0 {
		obstacles = ofKind(assigned, allowWindow)
	}

	return err == nil && len(slices.DeleteFunc(obstacles, yields)) == 0
}

// ActiveWindows returns the windows that are open at a time.
func ActiveWindows(windows []message.SyncWindow, now time.Time) (active []message.SyncWindow, err error) {
	for _, window := range windows {
		times, err := timesOf(&window)
		if err != nil {
			return nil, err
		}

		// A schedule that never comes round has no next time.
		opens := times.schedule.Next(now.Add(-times.duration).In(times.zone))
		if !opens.IsZero() && !opens.After(now) {
			active = append(active, window)
		}
	}

	return active, nil
}

func ofKind(windows []message.SyncWindow, kind string) []message.SyncWindow {
	return slices.DeleteFunc(slices.Clone(windows), func(window message.SyncWindow) bool { return window.Kind != kind })
}

// covers wants one of a window's lists to match or, with andOperator, each that it has.
func covers(window *message.SyncWindow, application *message.Application) bool {
	destination := application.Spec.Destination
	some, each := false, true

	for _, criterion := range []struct {
		globs []string
		value string
	}{
		{window.Applications, application.Metadata.Name},
		{window.Clusters, cmp.Or(destination.Server, destination.Name)},
		{window.Namespaces, destination.Namespace},
	} {
		matched := matchesAny(criterion.globs, criterion.value)
		some, each = some || matched, each && (matched || len(criterion.globs) == 0)
	}

	return some && (each || !window.AndOperator)
}

type windowTimes struct {
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
}

var fiveFields = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// timesOf takes an unknown zone for UTC, as Argo CD does.
func timesOf(window *message.SyncWindow) (times windowTimes, err error) {
	// The parser panics on a "TZ=" prefix that no space follows.
	if times.schedule, err = fiveFields.Parse(window.Schedule + " "); err != nil {
		return times, fmt.Errorf("cannot parse schedule '%s': %w", window.Schedule, err)
	}

	if times.duration, err = time.ParseDuration(window.Duration); err != nil {
		return times, fmt.Errorf("cannot parse duration '%s': %w", window.Duration, err)
	}

	if times.zone = zoneNamed(window.TimeZone); times.zone == nil {
		times.zone = time.UTC
	}

	return times, nil
}

// zoneNamed knows no "Local", which could differ from one handler to the next.
func zoneNamed(name string) *time.Location {
	if zone, err := time.LoadLocation(name); err == nil && !strings.EqualFold(name, "Local") {
		return zone
	}

	return nil
}
