package argocd

import (
	"cmp"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
)

// The argocd CLI waits for a sync, for health or for a deletion by watching one application. It shows no error of that
// watch, and takes any but a cancellation as a reason to watch again. So while no agent serves the application, a
// wait that only one could end gets:
//
//  1. A bookmark that has an operation. Having seen one, the CLI ends by asking for a refresh, and shows why that fails.
//  2. A cancellation. Over gRPC-Web the CLI sees only an error that precedes all replies, so it resumes from the
//     bookmark, and is cancelled then.

const (
	noAgentBookmark = "no-agent"
	bookmarkEvent   = `{"type":"BOOKMARK","application":{"metadata":{"resourceVersion":"` + noAgentBookmark + `"},` +
		`"operation":{"sync":{}}}}`
)

var errNothingToWaitFor = rpc.Cancelled("no agent serves this application, so there is nothing to wait for")

// waitsInVain reports whether a watch is such a wait. That for a deletion names no version, and the others do.
func (w *applicationWatch) waitsInVain(query *message.ApplicationQuery) bool {
	if query.Name == "" || !strings.HasPrefix(w.Request().UserAgent(), "argocd-client/") {
		return false
	}

	found := w.filter.first(1, events.Key{}, w.Snapshot, w.audience.Visible(w.Reader()))

	switch {
	case len(found) == 0:
		return true
	case Served(w.Call, found[0]):
		return false
	case found[0].Deleting:
		return argocd.AwaitsAgent(found[0])
	default:
		return query.ResourceVersion != ""
	}
}

func (w *applicationWatch) release() error {
	return cmp.Or(w.deliver(watchEvent{[]byte(bookmarkEvent)}), errNothingToWaitFor)
}
