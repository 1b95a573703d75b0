package argocd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const keepAliveInterval = 15 * time.Second

type watchEvent = message.JSON[message.ApplicationWatchEvent]

// applicationWatch is one open watch.
type applicationWatch struct {
	*pipeline.Call

	audience Audience
	filter   *applicationFilter
	deliver  func(...watchEvent) error
	permit   *pipeline.Permit
	// showing is nil if the caller may watch all that it asks for. Otherwise it has what the caller is being shown, and
	// the watch lasts while the caller may see all of that.
	showing map[events.Key]*kinds.Record
	// With a choice of fields, digests has that of each application's last event, since the next may look the same.
	fields  fieldChoice
	digests map[events.Key][sha256.Size]byte
}

func watchApplications(
	stopping <-chan struct{},
) func(*pipeline.Call, *message.ApplicationQuery, func(...watchEvent) error) error {
	return func(call *pipeline.Call, query *message.ApplicationQuery, deliver func(...watchEvent) error) error {
		return byRoles.Watch(call, query, stopping, deliver)
	}
}

// Watch delivers the changes to the audience's applications that a query selects, until the call or the server ends.
// A delivery without events begins the response, or shows that it is still alive.
func (a Audience) Watch(
	call *pipeline.Call, query *message.ApplicationQuery, stopping <-chan struct{}, deliver func(...watchEvent) error,
) error {
	ctx, w := call.Request().Context(), &applicationWatch{Call: call, audience: a, deliver: deliver}

	if query.ResourceVersion == noAgentBookmark {
		return errNothingToWaitFor
	}

	version, err := w.read(query)
	if err != nil {
		return err
	}

	if w.waitsInVain(query) {
		return w.release()
	}

	if err := w.BeginWatch(); err != nil {
		return err
	}

	if err := w.admit(ctx, version); err != nil {
		return err
	}
	defer w.permit.Close()

	cursor := w.Store.Watch(w.Snapshot, w.filter.Scope, cmp.Or(version, w.Position()))
	defer cursor.Close()

	cursor.Narrow(w.filter.Name(), w.filter.Clues())

	if err := w.begin(version == 0); err != nil {
		return err
	}

	// A watch can last for hours, and must not keep the state of its first moment alive.
	w.Snapshot = nil
	w.Rest()

	return cmp.Or(w.follow(ctx, cursor, stopping), cursor.Err())
}

// read returns the version to resume from, or zero to begin with the state. A watch of one name always begins so.
func (w *applicationWatch) read(query *message.ApplicationQuery) (events.Position, error) {
	if w.Travels() {
		return 0, apierrors.NewBadRequest("the past does not change: list it instead of watching it")
	}

	version, err := versionIn(query.ResourceVersion)
	if err != nil {
		return 0, err
	}

	namespace := query.AppNamespace
	if query.Name != "" {
		namespace, version = cmp.Or(namespace, argocd.Namespace), 0
	}

	if parameter := w.QueryParam("fields"); parameter != "" {
		w.fields, w.digests = chooseFields(parameter), map[events.Key][sha256.Size]byte{}
	}

	query.Repo = "" // as in Argo CD
	w.filter, err = filterApplications(w.Call, namespace, query)

	return version, err
}

func (w *applicationWatch) admit(ctx context.Context, version events.Position) (err error) {
	if version > w.Position() {
		return apierrors.NewResourceExpired(fmt.Sprintf("resource version %d is not in the log; list again", version))
	}

	kind := applications(w.Call)
	access := kind.Access("watch", events.Key{Namespace: w.filter.Namespace, Name: w.filter.Name()}, "")

	if w.audience.Holds == nil && w.Authorize(access) == nil {
		if err = w.AdmitToPast(ctx, kind, access, cmp.Or(version, w.Position())); err == nil {
			w.permit = w.Permit(access)
		}

		return err
	}

	if version != 0 && version < w.Position() {
		err = w.AdmitToRecent(ctx, version, "the "+kinds.HistoryVerb+" verb on all that is watched")
	}

	if err == nil {
		w.showing, w.permit = map[events.Key]*kinds.Record{}, w.PermitWhile(w.stillVisible)
	}

	return err
}

func (w *applicationWatch) stillVisible(reader kinds.Reader) error {
	if w.audience.Holds != nil {
		if err := w.audience.Holds(reader); err != nil {
			return err
		}
	}

	visible := w.audience.Visible(reader)

	for _, record := range w.showing {
		if !visible(record) {
			return argocd.ErrDenied
		}
	}

	return nil
}

// begin starts the response, with or without the applications that there are.
func (w *applicationWatch) begin(withState bool) error {
	var existing []pipeline.Event

	if withState || w.showing != nil {
		for _, record := range w.filter.first(0, events.Key{}, w.Snapshot, w.audience.Visible(w.Reader())) {
			existing = append(existing, pipeline.Event{Type: watch.Added, Record: record})
		}
	}

	if w.note(existing); !withState {
		existing = nil
	}

	return w.deliver(w.render(existing)...)
}

func (w *applicationWatch) follow(ctx context.Context, cursor *state.Cursor, stopping <-chan struct{}) (err error) {
	keepAlive := time.NewTicker(keepAliveInterval)
	defer keepAlive.Stop()

	for err == nil {
		select {
		case <-cursor.Ready():
			err = w.permit.Next(ctx, cursor, w.sendChanges)
		case <-w.permit.InDoubt():
			err = w.permit.Renew(ctx)
		case <-w.permit.Expired():
			err = rbac.ErrUnauthenticated
		case <-keepAlive.C:
			err = w.deliver()
		case <-stopping:
			return nil
		case <-ctx.Done():
			return nil
		}
	}

	return err
}

func (w *applicationWatch) sendChanges(changes []state.Change) error {
	if len(changes) == 0 {
		return nil
	}

	selected, err := w.selectFrom(changes)
	if err != nil {
		return err
	}

	w.note(selected)

	if rendered := w.render(selected); len(rendered) > 0 {
		return w.deliver(rendered...)
	}

	return nil
}

func (w *applicationWatch) selectFrom(changes []state.Change) (selected []pipeline.Event, err error) {
	visible, covers := func(*kinds.Record) bool { return true }, func(record *kinds.Record) error {
		return w.permit.Covers(record.Position)
	}

	// A grant puts no permit in doubt, so what the caller may see is worked out afresh.
	if w.showing != nil {
		snapshot := w.Store.Current()

		subject, err := w.Identify(snapshot)
		if err != nil {
			return nil, err
		}

		reader := kinds.ReadAs(subject, snapshot)
		visible, covers = w.audience.Visible(reader), func(record *kinds.Record) error {
			return pipeline.HeldSince(w.audience.Since(reader, record), record.Position)
		}
	}

	selects := func(record *kinds.Record) bool {
		return w.filter.Matches(record) && w.filter.admits(record) && visible(record)
	}

	for _, change := range changes {
		selected = pipeline.AppendEvent(selected, selects, change.Previous, change.Live(), change.Record.Position)
	}

	for _, event := range selected {
		if err := covers(event.Record); err != nil {
			return nil, err
		}
	}

	return selected, nil
}

func (w *applicationWatch) note(told []pipeline.Event) {
	for _, event := range told {
		if event.Type == watch.Deleted {
			delete(w.showing, event.Record.Key)
		} else if w.showing != nil {
			w.showing[event.Record.Key] = event.Record
		}
	}
}

func (w *applicationWatch) render(told []pipeline.Event) []watchEvent {
	rendered := make([]watchEvent, 0, len(told))

	for _, event := range told {
		whole := watchEvent(slices.Concat(
			[][]byte{[]byte(`{"type":"` + event.Type + `","application":`)}, w.audience.Show(w.Call, event.Record),
			[][]byte{[]byte("}")}))
		if w.digests == nil {
			rendered = append(rendered, whole)

			continue
		}

		chosen, key := w.fields.appendChosen(nil, "result", gjson.ParseBytes(whole.Bytes())), event.Record.Key
		if digest := sha256.Sum256(chosen); digest != w.digests[key] {
			rendered, w.digests[key] = append(rendered, watchEvent{chosen}), digest
		}

		if event.Type == watch.Deleted {
			delete(w.digests, key)
		}
	}

	return rendered
}
