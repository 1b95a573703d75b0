package console

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

func outline(nodes []*node) string {
	parts := make([]string, 0, len(nodes))
	for _, n := range nodes {
		parts = append(parts, strings.TrimSuffix(n.Name+":"+n.Sync+n.Health+"("+outline(n.Children)+")", "()"))
	}

	return strings.Join(parts, " ")
}

func TestTheAgentsNodesHangFromTheRecordedOnesAndNeverInACircle(t *testing.T) {
	t.Parallel()

	shown := tree{Roots: []*node{newNode(gjson.Parse(`{"name":"web","status":"Synced"}`))}}
	shown.graft(gjson.Parse(`[
		{"name":"pod","parentRefs":[{"name":"set"}]}, {"name":"set","parentRefs":[{"name":"web"}]},
		{"name":"web","health":{"status":"Degraded"},"parentRefs":[{"name":"pod"}]}, {"name":"lone"},
		{"name":"a","parentRefs":[{"name":"b"}]}, {"name":"b","parentRefs":[{"name":"a"}]}]`))

	if got, want := outline(shown.Roots), "web:SyncedDegraded(set:(pod:)) lone:"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
