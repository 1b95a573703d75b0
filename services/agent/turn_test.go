package agent //nolint:testpackage // Through a server, the moment between a report and its receipt cannot be aimed at.

import (
	"testing"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

func TestARefreshThatIsAskedForAgainIsNotSettled(t *testing.T) {
	for annotation, want := range map[string]bool{"example.com/note": true, argocd.RefreshAnnotation: false} {
		record := &kinds.Record{
			JSON: []byte(`{"metadata":{"annotations":{"` + annotation + `":"normal"}},"status":{"sync":{"status":"Synced"}}}`),
		}

		if got := isUndisturbed(record, record); got != want {
			t.Errorf("with %s, undisturbed is %t", annotation, got)
		}
	}
}
