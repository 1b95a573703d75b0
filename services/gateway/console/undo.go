package console

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// detailedObjects is how many objects of a preview have their fields listed. All are named.
const detailedObjects = 50

var errNoReason = apierrors.NewBadRequest("give a reason: it is recorded with the change")

type undoPage struct {
	// Verb is "Restore" or "Revert".
	Verb string
	// Options are the boxes that the preview can be asked for again with.
	Options []option
	// Refusal is why there is no preview.
	Refusal  string
	Warnings []string
	Objects  []outcome
	Confirm  confirmation
}

type option struct {
	Name, Label string
	Set         bool
}

var (
	prune      = option{Name: "prune", Label: "Delete what did not exist then"}
	skipErased = option{Name: "skipErased", Label: "Go on without what has been erased"}
	force      = option{Name: "force", Label: "Write into a later project of the same name"}

	// optionNames puts the boxes in place of the command line's flags, which the API's messages name.
	optionNames = strings.NewReplacer(
		"--prune", "“"+prune.Label+"”", "--skip-erased", "“"+skipErased.Label+"”", "--force", "“"+force.Label+"”")
)

// outcome is what would become of one object.
type outcome struct {
	Object mention
	Op     history.Op
	Shown  changeList
}

// confirmation is the form that carries out what a page previews.
type confirmation struct {
	Verb, Action, Cancel string
	// Plan names the preview.
	Plan, Proof, Reason string
	// Problem is why the last attempt did nothing.
	Problem string
}

func restoreLink(key events.Key, to events.Position) string {
	return address(objectPath(key)+"/restore", "to", to.String())
}

func (v *visit) restore() error {
	key := v.routedKey("")

	// The confirmation must mean the same moment as the preview, which an age would not.
	to, err := v.Moment(momentOf(v.param("to")))
	if err != nil {
		return err
	}

	body := undoPage{Verb: "Restore", Confirm: confirmation{Action: v.relink("to", to.String()), Cancel: homeOf(key)}}

	if key.Resource == namespaces {
		body.Options = []option{prune, skipErased}
	}

	v.frame.titled("Restore "+v.mention(key).Kind+" "+key.Name+" to position "+to.String(), link{key.Name, homeOf(key)})

	return v.undo(body, changes.RestorePath,
		"kind", key.Resource, "namespace", key.Namespace, "name", key.Name, "at", to.String())
}

func (v *visit) revert() error {
	position, err := positionIn(v.Segment("position"))
	if err != nil {
		return err
	}

	v.frame.titled("Revert event "+position.String(), link{"Event " + position.String(), eventPath(position)})

	return v.undo(undoPage{Verb: "Revert", Confirm: confirmation{Action: v.relink(), Cancel: eventPath(position)}},
		changes.RevertPath, "position", position.String())
}

// undo previews a request to the API, or sends the one that was previewed. If that is refused, it previews afresh.
func (v *visit) undo(body undoPage, path string, pairs ...string) error {
	for _, choice := range []option{prune, skipErased, force} {
		pairs = append(pairs, choice.Name, v.param(choice.Name))
	}

	code, err := v.confirm(&body.Confirm, body.Verb, func(plan string, header http.Header) (string, error) {
		done, err := v.sendUndo(address(path, append(pairs, "plan", plan)...), header)
		if err != nil || done.Position == 0 {
			return body.Confirm.Cancel, err
		}

		return address(eventPath(done.Position), "done", strings.ToLower(body.Verb)), nil
	})
	if err != nil || v.Response().Committed {
		return err
	}

	preview, refusal := v.sendUndo(address(path, append(pairs, "dryRun", "true")...), nil)
	if body.Refusal, err = v.excuse(refusal); err != nil {
		return err
	} else if refusal != nil {
		code = int(pipeline.Status(v.ctx(), refusal).Code)
	}

	// A box that is seldom of use appears once a refusal has named it.
	for _, choice := range []option{prune, force} {
		wanted := v.param(choice.Name) != "" || strings.Contains(body.Refusal, "--"+choice.Name)
		if wanted && !slices.Contains(body.Options, choice) {
			body.Options = append(body.Options, choice)
		}
	}

	v.showPreview(&body, preview)

	return render(v, code, "undo", v.frame, body)
}

func (v *visit) showPreview(body *undoPage, preview changes.Undone) {
	body.Refusal, body.Confirm.Plan = optionNames.Replace(body.Refusal), preview.Plan

	for i := range body.Options {
		body.Options[i].Set = v.param(body.Options[i].Name) != ""
	}

	for _, warning := range preview.Warnings {
		body.Warnings = append(body.Warnings, optionNames.Replace(warning))
	}

	for i, object := range preview.Objects {
		most := fullChanges
		if i >= detailedObjects {
			most = 0
		}

		body.Objects = append(body.Objects,
			outcome{v.mention(object.Key), object.Op, listChanges(object.Changes, object.Loss, most, fullBytes)})
	}
}

func (v *visit) sendUndo(target string, header http.Header) (undone changes.Undone, err error) {
	reply, err := v.call(question{Method: http.MethodPost, Path: target, Header: header})
	if err == nil {
		err = json.Unmarshal(reply, &undone)
	}

	return undone, err
}

// confirm makes a posted form's write, and sends the browser where that says. Otherwise it returns the page's status.
func (v *visit) confirm(
	form *confirmation, verb string, write func(plan string, header http.Header) (next string, err error),
) (code int, err error) {
	v.frame.Acts, v.frame.Moment = true, nil
	form.Verb, form.Proof, form.Reason = verb, v.frame.Proof, strings.TrimSpace(v.form.Get("reason"))

	if v.form == nil {
		return http.StatusOK, nil
	}

	var next string

	var refusal error = errNoReason
	if form.Reason != "" {
		// Without a plan, the API would do whatever there is to do.
		next, refusal = write(cmp.Or(v.form.Get("plan"), "none"), http.Header{"Decklog-Reason": {form.Reason}})
	}

	if refusal == nil {
		return http.StatusSeeOther, v.Redirect(http.StatusSeeOther, next)
	}

	form.Problem, err = v.excuse(refusal)

	return int(pipeline.Status(v.ctx(), refusal).Code), err
}
