package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/projections/enginetest"
)

func TestAChangedChangeCauseIsTheReason(t *testing.T) {
	world := enginetest.New(t, catalog.New())
	world.Must(world.Create("configmaps", "default", "metadata: {name: a}"))
	world.Must(world.Create("secrets", "default", "metadata: {name: a}"))

	for i, step := range []struct{ resource, header, cause, want string }{
		{"configmaps", "", "roll out", "roll out"},
		{"configmaps", "", "roll out", ""},
		{"configmaps", "INC-7", "roll back", "INC-7"},
		{"configmaps", "", `a\u0000b`, "ab"},
		{"configmaps", "", "a" + strings.Repeat("é", 600), "a" + strings.Repeat("é", 511)},
		{"secrets", "", "kubectl patch --record pin=1234", ""},
	} {
		world.Must(world.Do(events.Command{
			Action: events.Patch, Target: events.Key{Resource: step.resource, Namespace: "default", Name: "a"},
			Reason: step.header, MediaType: string(types.MergePatchType),
			Payload: fmt.Appendf(nil, `{"metadata":{"annotations":{"kubernetes.io/change-cause":"%s","step":"%d"}}}`, step.cause, i),
		}))

		if got := world.Log[len(world.Log)-1].Reason; got != step.want {
			t.Errorf("step %d has the reason %q", i, got)
		}
	}
}
