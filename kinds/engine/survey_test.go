package engine_test

import (
	"testing"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/catalog"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/enginetest"
)

func TestARestoreIsWholeWhateverIsWrittenWhileItIsOnItsWay(t *testing.T) {
	t.Parallel()

	named := func(name string) events.Key {
		return events.Key{Resource: "configmaps", Namespace: "default", Name: name}
	}
	create := func(w *enginetest.World, name string) {
		w.Must(w.Create("configmaps", "default", `{"metadata":{"name":"`+name+`"}}`))
	}
	edit := func(w *enginetest.World, name string) {
		w.Must(w.Patch(named(name), `{"data":{"`+w.Position.String()+`":""}}`))
	}

	for what, test := range map[string]struct {
		meanwhile func(*enginetest.World)
		refused   bool
	}{
		"an unchanged object is edited":  {func(w *enginetest.World) { edit(w, "unchanged") }, true},
		"an unchanged object is deleted": {func(w *enginetest.World) { w.Delete(named("unchanged")) }, true},
		"a changed object is edited":     {func(w *enginetest.World) { edit(w, "changed") }, false},
		"an object is created":           {func(w *enginetest.World) { create(w, "newer") }, false},
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()

			w := enginetest.New(t, catalog.New())
			create(w, "unchanged")
			create(w, "changed")

			restoration := engine.Restoration{
				At: w.Position, Objects: []engine.Earlier{{Key: named("changed"), Before: w.Get(named("changed")).JSON}},
			}
			edit(w, "changed")

			survey := engine.NewSurvey(w, named(""), restoration.At)
			survey.Prune = true
			restoration.Surveys = []engine.Survey{survey}

			command, err := restoration.Command("")
			if err != nil {
				t.Fatal(err)
			}

			test.meanwhile(w)
			result := w.Do(command)
			restored := !w.Get(named("changed")).Get("data").Exists()

			if refused := result.Refusal != nil; refused != test.refused || restored == refused || w.Get(named("newer")) != nil {
				t.Errorf("got %s, restored: %t, and a newer object: %t", result.Verdict(), restored, w.Get(named("newer")) != nil)
			}
		})
	}
}
