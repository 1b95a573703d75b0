package kube

import (
	"bufio"
	"context"
	"errors"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const bookmarkInterval = time.Minute

// watcher is one open watch. Events and bookmarks leave through the same goroutine, so a bookmark never
// overtakes what it vouches for.
type watcher struct {
	*request

	form      *form
	selection *kinds.Selection
	options   *metav1.ListOptions
	stream    stream
	permit    *pipeline.Permit
	// started means that an event has been sent.
	started bool
}

func (r *request) watch(form *form, selection *kinds.Selection, options *metav1.ListOptions, version events.Position) error {
	if form.yaml {
		return errNotAcceptable
	}

	if err := r.BeginWatch(); err != nil {
		return err
	}

	ctx, opened := r.openStream()
	if opened == nil {
		return nil
	}
	defer opened.close()

	w := &watcher{request: r, form: form, selection: selection, options: options, stream: opened}

	// The reply has begun, so a failure can only be told as an event.
	if err := w.run(ctx, version); err != nil && ctx.Err() == nil && !errors.Is(err, errHungUp) {
		_ = opened.send(1, func(out *bufio.Writer, _ int) error {
			defer out.WriteString("}\n")

			return writeField(out, `{"type":"ERROR","object":`, pipeline.Status(ctx, err))
		})
	}

	return nil
}

func (w *watcher) run(ctx context.Context, version events.Position) error {
	withState := version == 0
	if w.options.SendInitialEvents != nil {
		withState = *w.options.SendInitialEvents
	}

	if withState || version == 0 {
		version = w.Position()
	}

	w.permit = w.Permit(w.access)
	defer w.permit.Close()

	if w.Travels() {
		return w.standStill(ctx, version, withState)
	}

	if err := w.AdmitToPast(ctx, w.kind, w.access, version); err != nil {
		return err
	}

	cursor := w.cursorAfter(version)
	defer cursor.Close()

	if withState {
		if err := w.sendState(ctx); err != nil {
			return err
		}
	}

	// A watch can last for hours, and must not keep the state of its first moment alive.
	definition := w.Store.Registry().DefinitionOf(w.Snapshot, w.key.Resource)
	w.Snapshot = nil
	w.Rest()

	if err := w.follow(ctx, cursor, definition); err != nil {
		return err
	}

	// A client resumes a watch that ends without an error, and after a rewind it must not.
	return cursor.Err()
}

func (w *watcher) cursorAfter(version events.Position) *state.Cursor {
	// A view's objects follow from others, which the selectors say nothing of.
	if w.kind.Virtual != nil {
		return w.Store.Watch(w.Snapshot, events.Scope{}, version)
	}

	cursor := w.Store.Watch(w.Snapshot, w.selection.Scope, version)
	cursor.Narrow(w.selection.Name(), w.selection.Clues())

	return cursor
}

func (w *watcher) sendState(ctx context.Context) error {
	shown, err := w.StateAt(ctx, w.Position(), w.kind, w.access)
	if err != nil {
		return err
	}

	var existing []pipeline.Event
	for record := range w.visible(w.selection, shown, page{Position: w.Position()}) {
		existing = append(existing, pipeline.Event{Type: watch.Added, Record: record})
	}

	if err := shown.Err(); err != nil {
		return err
	}

	if err := w.send(existing); err != nil || w.options.SendInitialEvents == nil {
		return err
	}

	return w.bookmark(w.Position(), `,"annotations":{"`+metav1.InitialEventsAnnotationKey+`":"true"}`)
}

// timeout never delivers unless the client asked for one.
func (w *watcher) timeout() <-chan time.Time {
	if seconds := w.options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		return time.After(time.Duration(min(*seconds, math.MaxInt32)) * time.Second)
	}

	return nil
}

func (w *watcher) follow(ctx context.Context, cursor *state.Cursor, definition *kinds.Record) error {
	bookmarks := time.NewTicker(bookmarkInterval)
	defer bookmarks.Stop()

	timeout := w.timeout()

	redefined, stopLooking := w.redefinition(ctx, definition)
	defer stopLooking()

	for {
		var err error

		select {
		case <-cursor.Ready():
			err = w.sendNext(ctx, cursor)
		case <-w.permit.InDoubt():
			err = w.permit.Renew(ctx)
		case <-w.permit.Expired():
			err = rbac.ErrUnauthenticated
		case <-bookmarks.C:
			err = w.bookmark(cursor.Position(), "")
		case <-timeout:
			return w.bookmark(cursor.Position(), "")
		case <-w.stopping:
			return w.bookmark(cursor.Position(), "")
		case last := <-redefined:
			for err == nil && cursor.Position() < last {
				<-cursor.Ready()
				err = w.sendNext(ctx, cursor)
			}

			return err
		case <-ctx.Done():
			return nil
		}

		if err != nil {
			return err
		}
	}
}

func (w *watcher) sendNext(ctx context.Context, cursor *state.Cursor) error {
	return w.permit.Next(ctx, cursor, func(changes []state.Change) error { return w.sendChanges(ctx, changes) })
}

func (w *watcher) sendChanges(ctx context.Context, changes []state.Change) (err error) {
	selected := make([]pipeline.Event, 0, len(changes))

	for _, change := range changes {
		if w.kind.Virtual == nil {
			before, after := w.kind.Current(change.Previous), w.kind.Current(change.Live())
			selected = pipeline.AppendEvent(selected, w.selection.Matches, before, after, change.Record.Position)
		} else if selected, err = w.appendVirtualEvents(ctx, selected, change); err != nil {
			return err
		}
	}

	if len(selected) > 0 {
		if err := w.permit.Covers(selected[0].Record.Position); err != nil {
			return err
		}
	}

	return w.send(selected)
}

func (w *watcher) send(batch []pipeline.Event) error {
	return w.stream.send(len(batch), func(out *bufio.Writer, i int) error {
		out.WriteString(`{"type":"` + string(batch[i].Type) + `","object":`)
		err := w.form.writeOne(out, batch[i].Record, !w.started)
		out.WriteString("}\n")

		w.started = true

		return err
	})
}

// bookmark tells a client that asked for bookmarks that it has been sent everything up to a position.
func (w *watcher) bookmark(position events.Position, moreMetadata string) error {
	if !w.options.AllowWatchBookmarks {
		return nil
	}

	typeOpening := opening(w.form.apiVersion(), w.kind.Kind)
	if w.form.as != "" {
		typeOpening = opening(w.form.metaVersion, w.form.as)
	}

	return w.stream.send(1, func(out *bufio.Writer, _ int) error {
		out.WriteString(`{"type":"BOOKMARK","object":` + typeOpening +
			`"metadata":{"resourceVersion":"` + position.String() + `"` + moreMetadata + "}}}\n")

		return nil
	})
}
