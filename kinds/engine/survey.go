package engine

import (
	"errors"
	"iter"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Survey is what a gateway took for granted when it chose the objects of a [Restoration]. It brings no past for those
// that have not been written since, and one of them may be written before the command is decided.
type Survey struct {
	// Target is an object or, without a name, all those of a resource in a namespace.
	Target events.Key
	// Unchanged counts the objects that had not been written since the restored position. It can only fall.
	Unchanged int
	// Prune removes the objects that did not exist at that position. LeftOut names those that did, and are not restored.
	Prune   bool     `cbor:",omitempty"`
	LeftOut []string `cbor:",omitempty"`
}

// NewSurvey counts what a view has of a target that is unchanged since a position.
func NewSurvey(view kinds.View, target events.Key, since events.Position) Survey {
	survey := Survey{Target: target}

	for record := range survey.objects(view) {
		if record.Position <= since {
			survey.Unchanged++
		}
	}

	return survey
}

func (s *Survey) objects(view kinds.View) iter.Seq[*kinds.Record] {
	if s.Target.Name == "" {
		return view.Scan(kinds.Query{Scope: events.Scope{Resource: s.Target.Resource, Namespace: s.Target.Namespace}})
	}

	return func(yield func(*kinds.Record) bool) {
		if record := view.Get(s.Target); record != nil {
			yield(record)
		}
	}
}

// resurvey refuses a restoration that has been overtaken, and adds to it what is to be pruned.
func (r *Restoration) resurvey(view kinds.View) error {
	brought := sets.New[events.Key]()
	for _, earlier := range r.Objects {
		brought.Insert(earlier.Key)
	}

	for _, survey := range r.Surveys {
		if NewSurvey(view, survey.Target, r.At).Unchanged != survey.Unchanged {
			return apierrors.NewConflict(schema.ParseGroupResource(survey.Target.Resource), survey.Target.Name,
				errors.New("one was written while the restore was being prepared, so nothing was restored: try again"))
		}

		if !survey.Prune {
			continue
		}

		leftOut := sets.New(survey.LeftOut...)

		for live := range survey.objects(view) {
			if live.Position > r.At && !live.Deleting && !brought.Has(live.Key) && !leftOut.Has(live.Key.Name) {
				r.Objects = append(r.Objects, Earlier{Key: live.Key})
			}
		}
	}

	return nil
}
