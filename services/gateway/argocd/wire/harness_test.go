package wire_test

import (
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
)

func TestHarnessForm(t *testing.T) {
	t.Parallel()

	shape := wire.Of[message.Application]()
	shown := shape.AppendHarness(nil, []byte(strings.TrimSuffix(full, "}")+
		`,"status":{"history":[{"id":7,"deployedAt":"2026-01-02T03:04:05Z","source":{"ksonnet":{"environment":"e"}}}]}}`))

	for path, want := range map[string]string{
		"metadata.generation":                    `"3"`,
		"metadata.creationTimestamp":             `{"seconds":"1767323045","nanos":0}`,
		"spec.revisionHistoryLimit":              `"0"`,
		"spec.syncPolicy":                        `{"automated":{"prune":false},"retry":{"limit":"-1"}}`,
		"spec.source.helm.valuesObject":          `{"z":[1.5,null],"a":{}}`,
		"spec.source.kustomize.replicas.#.count": `["0","2"]`,
		"spec.source.kustomize.patches.0.target": `{"labelSelector":"a=b","resId":{"gvk":{"group":"apps","kind":"Deployment"},"name":"web"}}`,
		"spec.source.plugin.parameters": `[{"name":"m","map":{"map":{}}},{"name":"a","array":{"array":[]}},` +
			`{"array":{"array":["","x"]}},{"string":""}]`,
		"operation.sync.syncStrategy.hook": `{"force":true,"syncStrategyApply":{"force":true}}`,
		"status.history.0": `{"id":"7","deployedAtTs":"2026-01-02T03:04:05Z","deployedAt":{"seconds":"1767323045","nanos":0},` +
			`"source":{"ksonnet":{"environment":"e"}}}`,
	} {
		if got := gjson.GetBytes(shown, path).Raw; got != want {
			t.Errorf("%s is %s, want %s", path, got, want)
		}
	}

	// A count comes back as the text that Harness has it as.
	want := strings.Replace(full, `"count":0`, `"count":"0"`, 1)
	if back, err := shape.FromHarness(shape.AppendHarness(nil, []byte(full))); err != nil || string(back) != want {
		t.Errorf("got  %s, %v\nwant %s", back, err, want)
	}
}

func TestEitherFormOfASourceIsRead(t *testing.T) {
	t.Parallel()

	for sent, want := range map[string]string{
		`"directory":{"jsonnet":{}}`:                     `"directory":{"jsonnet":{}}`,
		`"helm":{"valuesObject":{"raw":"eyJhIjoxfQ=="}}`: `"helm":{"valuesObject":{"a":1}}`,
		`"helm":{"valuesObject":{"raw":"{\"a\":1}"}}`:    `"helm":{"valuesObject":{"a":1}}`,
		`"helm":{"valuesObject":{"raw":"milk"}}`:         `"helm":{"valuesObject":{"raw":"milk"}}`,
		`"plugin":{"env":[{"name":"EMPTY"}]}`:            `"plugin":{"env":[{"name":"EMPTY","value":""}]}`,
		`"plugin":{"parameters":[{"map":{"map":"a"}}]}`:  `"plugin":{"parameters":[{"map":{"map":"a"}}]}`,
		`"plugin":{"parameters":[{"array":{}}]}`:         `"plugin":{"parameters":[{"array":[]}]}`,
	} {
		got, err := wire.Of[message.Source]().FromHarness([]byte("{" + sent + "}"))
		if want = `{"repoURL":"",` + want + "}"; err != nil || string(got) != want {
			t.Errorf("%s: got %s, %v; want %s", sent, got, err, want)
		}
	}
}

func FuzzHarnessForm(f *testing.F) {
	for _, seed := range []string{full, `{"spec":{"sources":[}`, `{"`, `{"status":{"history":[{"deployedAt":"`, `{"spec":{"info":7}}`} {
		f.Add([]byte(seed))
	}

	shape := wire.Of[message.Application]()

	f.Fuzz(func(t *testing.T, sent []byte) {
		shape.AppendHarness(nil, sent) // which must come to an end

		own, err := shape.FromHarness(sent)
		if err != nil {
			return
		}

		if shown := shape.AppendHarness(nil, own); !jsontext.Value(shown).IsValid() {
			t.Errorf("%s is shown as %s", own, shown)
		}
	})
}
