package link_test

import (
	"reflect"
	"testing"

	"github.com/decklog/decklog/kinds/argocd/link"
)

func FuzzWhatAnAgentSendsSurvivesTheBus(f *testing.F) {
	f.Add(link.Encode(link.Up{Claim: 1}))
	f.Add(link.Encode(link.Up{Answer: &link.Answer{ID: "\xff", Part: []byte("{}"), Last: true}}))

	f.Fuzz(func(t *testing.T, data []byte) {
		message, err := link.Decode[link.Up](data)
		if err != nil {
			return
		}

		encoded := link.Encode(message)
		if again, err := link.Decode[link.Up](encoded); err != nil || !reflect.DeepEqual(link.Encode(again), encoded) {
			t.Errorf("%+v came back as %+v, with %v", message, again, err)
		}
	})
}
