package console

import (
	"cmp"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

type versionsPage struct {
	Heading  heading
	Versions []entry
	Warnings []string
	Pager    pager
	// Diff is where the form goes.
	Diff string
}

func (v *visit) versions() error {
	key := v.routedKey("")

	inquiry, err := v.inquire(about(key, "status", v.param("status"), "field", v.param("field")))
	if err != nil {
		return err
	}

	page, links, err := v.turnTo(&feed{inquiries: []*changes.Inquiry{inquiry}})
	if err != nil {
		return err
	}

	body := versionsPage{Heading: v.head(key, nil), Warnings: inquiry.Warnings, Pager: links, Diff: objectPath(key) + "/diff"}

	for _, found := range page.Entries {
		body.Versions = append(body.Versions, v.brief(found, v.param("field") != ""))
	}

	return render(v, http.StatusOK, "versions", v.frame, body)
}

type diffPage struct {
	Heading  heading
	From, To events.Position
	Sides    sides
}

func (v *visit) diff() error {
	key := v.routedKey("")

	from, err := v.version("from")
	if err != nil {
		return err
	}

	to, err := v.version("to")
	if err != nil {
		return err
	}

	if v.param("from") == "" {
		return apierrors.NewBadRequest("choose the version to compare from")
	}

	inquiry, err := v.inquire(about(key))
	if err != nil {
		return err
	}

	comparison, err := inquiry.Compare(v.ctx(), from, to)
	if err != nil {
		return err
	}

	body := diffPage{Heading: v.head(key, nil), From: from, To: to, Sides: v.sideBySide(comparison)}

	return render(v, http.StatusOK, "diff", v.frame, body)
}

// version reads a moment, but takes a position as it is, since a version may be from the middle of a command.
func (v *visit) version(name string) (events.Position, error) {
	typed := cmp.Or(v.param(name), v.Position().String())
	if position, err := positionIn(typed); err == nil && position <= v.Snapshot.Position {
		return position, nil
	}

	return v.Moment(momentOf(typed))
}

type eventPage struct {
	Event  entry
	Causes []entry
	// Unexplained is a cause that the user may not see.
	Unexplained events.Position
	Sides       sides
	Actions     []link
}

func (v *visit) event() error {
	position, err := positionIn(v.Segment("position"))
	if err != nil {
		return err
	}

	found, err := changes.Event(v.ctx(), v.Call, v.record, position)
	if err != nil {
		return err
	}

	body := eventPage{Event: v.brief(found.Entry, false), Unexplained: found.Entry.Cause, Sides: v.sideBySide(found.Comparison)}

	for _, cause := range found.Entry.Causes {
		body.Causes, body.Unexplained = append(body.Causes, v.brief(cause, false)), cause.Cause
	}

	if comesOrGoes(found.Entry.Type) {
		body.Sides.Fields.Changes, body.Sides.Fields.More = nil, 0
	}

	body.Actions = v.actionsOn(found)

	return render(v, http.StatusOK, "event", v.frame.titled("Event "+position.String()), body)
}

func (v *visit) actionsOn(found *changes.Occurrence) []link {
	key, position := found.Entry.Key, found.Entry.Position
	actions := []link{
		{"All versions", v.link(objectPath(key) + "/versions")},
		{"Travel to this moment", address(Root, "at", found.End.String())},
	}

	if v.mayProve() {
		actions = append(actions, link{"Download inclusion proof", eventPath(position) + "/proof"})
	}

	if !v.isRestorable(key.Resource) || found.Entry.Erasure != 0 {
		return actions
	}

	if found.Entry.Type == events.Deleted {
		actions = append(actions, link{"Restore", restoreLink(key, position-1)})
	} else {
		actions = append(actions, link{"Restore this version", restoreLink(key, found.End)})
	}

	return append(actions, link{"Revert", eventPath(position) + "/revert"})
}
