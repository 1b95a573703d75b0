package argocd_test

import (
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// parsed reads a message from YAML.
func parsed[T any](tb testing.TB, text string) *T {
	tb.Helper()

	value := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), value); err != nil {
		tb.Fatal(err)
	}

	return value
}

func TestWindows(t *testing.T) {
	const (
		open   = `schedule: "0 10 * * *", duration: 1h, applications: ["w*"]`
		closed = `schedule: "0 9 * * *", duration: 90m, applications: [web]`
		always = `schedule: "* * * * *", duration: 1h`
	)

	now := time.Date(2026, time.July, 1, 10, 30, 0, 0, time.UTC)
	web := parsed[message.Application](t, `{metadata: {name: web}, spec: {destination: {name: edge, namespace: shop}}}`)

	for windows, want := range map[string]struct {
		assigned, active int
		canSync          bool
	}{
		``:                              {0, 0, true},
		`{kind: deny, ` + open + `}`:    {1, 1, false},
		`{kind: deny, ` + closed + `}`:  {1, 0, true},
		`{kind: allow, ` + closed + `}`: {1, 0, false},
		`{kind: allow, manualSync: true, ` + closed + `}`:                 {1, 0, true},
		`{kind: allow, ` + closed + `}, {kind: allow, ` + open + `}`:      {2, 1, true},
		`{kind: allow, ` + open + `}, {kind: deny, ` + open + `}`:         {2, 2, false},
		`{kind: deny, manualSync: true, ` + open + `}`:                    {1, 1, true},
		`{kind: deny, timeZone: Europe/Oslo, ` + open + `}`:               {1, 0, true},
		`{kind: deny, clusters: [edge], namespaces: [x], ` + always + `}`: {1, 1, false},

		`{kind: deny, andOperator: true, clusters: [edge], namespaces: [x], ` + always + `}`:             {0, 0, true},
		`{kind: deny, andOperator: true, clusters: [edge], namespaces: [shop], ` + always + `}`:          {1, 1, false},
		`{kind: deny, timeZone: Europe/Oslo, schedule: "0 12 * * *", duration: 1h, applications: [web]}`: {1, 1, false},
		`{kind: deny, schedule: "0 0 30 2 *", duration: 1h, applications: [web]}`:                        {1, 0, true},
		`{kind: allow, schedule: "TZ=UTC", duration: 1h, applications: [web]}`:                           {1, 0, false},
	} {
		assigned, active, canSync := argocd.Windows(parsed[message.Project](t, "spec: {syncWindows: ["+windows+"]}"), web, now)
		if len(assigned) != want.assigned || len(active) != want.active || canSync != want.canSync {
			t.Errorf("%s: got %d, %d and %t, want %v", windows, len(assigned), len(active), canSync, want)
		}
	}
}
