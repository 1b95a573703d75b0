package argocd

import (
	"testing"

	"github.com/tidwall/gjson"
)

const sampleEvent = `{"type":"ADDED","application":{"a":{"b":1,"c":[{"d":2,"e":3},4]},"ab":{},"f":null}}`

func chooseFromSample(parameter string) string {
	return string(chooseFields(parameter).appendChosen(nil, "result", gjson.Parse(sampleEvent)))
}

func TestAChoiceOfFields(t *testing.T) {
	for parameter, want := range map[string]string{
		"result":                    sampleEvent,
		"-other":                    sampleEvent,
		"other":                     `{}`,
		"result.application.a.c.d":  `{"application":{"a":{"c":[{"d":2},4]}}}`,
		"-result.application.a.c.d": `{"type":"ADDED","application":{"a":{"b":1,"c":[{"e":3},4]},"ab":{},"f":null}}`,

		"result.application.a,result.application.a.b": `{"application":{"a":{"b":1,"c":[{"d":2,"e":3},4]}}}`,
	} {
		if got := chooseFromSample(parameter); got != want {
			t.Errorf("%s: got %s, want %s", parameter, got, want)
		}
	}
}

func FuzzChooseFields(f *testing.F) {
	for _, seed := range []string{"result.type", "-result.application.a.c", ",,.", "-", "result..a,\xff."} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, parameter string) {
		if got := chooseFromSample(parameter); !gjson.Valid(got) || len(got) > len(sampleEvent) {
			t.Errorf("%q gives %s", parameter, got)
		}
	})
}
