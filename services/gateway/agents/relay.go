package agents

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds/argocd/link"
)

// relay passes questions from the bus down a line, and their answers back.
type relay struct {
	bus *bus.Bus
	// queries are for the line's feed, which sends each after the state that its asker had seen.
	queries chan bus.Query

	mutex sync.Mutex
	// waiting has the questions that are not fully answered, by id. It is nil once the line has ended.
	waiting map[string]*passage
}

// passage is how far an answer has got.
type passage struct {
	parts, bytes int
	expiry       *time.Timer
}

func (r *relay) open(ctx context.Context, l *line) {
	r.bus, r.queries, r.waiting = l.bus, make(chan bus.Query), map[string]*passage{}

	l.bus.Queries(ctx, l.lease.Line, func(query bus.Query) {
		if len(query.Body) == 0 {
			r.forget(query.ID)
		} else if !r.expect(query) {
			return
		}

		select {
		case r.queries <- query:
		case <-ctx.Done():
		}
	})
}

// expect reports whether a query is to be passed on.
func (r *relay) expect(query bus.Query) bool {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	if r.waiting == nil {
		r.refuse(query.ID, 0, errHungUp)

		return false
	}

	left := time.Until(query.Deadline)
	if left <= 0 || r.waiting[query.ID] != nil {
		return false
	}

	r.waiting[query.ID] = &passage{expiry: time.AfterFunc(left, func() { r.forget(query.ID) })}

	return true
}

func (r *relay) forget(id string) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	r.drop(id)
}

func (r *relay) drop(id string) {
	if passed := r.waiting[id]; passed != nil {
		passed.expiry.Stop()
		delete(r.waiting, id)
	}
}

// pass ignores what answers no question of this line, so an agent can put nothing else on the bus.
func (r *relay) pass(answer *link.Answer) {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	passed := r.waiting[answer.ID]
	if passed == nil {
		return
	}

	_ = r.bus.Answer(answer.ID, bus.Reply{Index: passed.parts, Body: link.Encode(answer)}) // the asker notices a gap
	passed.parts++

	if passed.bytes += max(len(answer.Part), link.PartBytes); answer.Last || answer.Refusal != nil ||
		passed.bytes > link.MaxAnswerBytes {
		r.drop(answer.ID)
	}
}

// close tells whoever still waits that no answer will come.
func (r *relay) close() {
	r.mutex.Lock()
	defer r.mutex.Unlock()

	for id, passed := range r.waiting {
		passed.expiry.Stop()
		r.refuse(id, passed.parts, errHungUp)
	}

	r.waiting = nil
}

func (r *relay) refuse(id string, index int, refusal *apierrors.StatusError) {
	status, _ := json.Marshal(refusal.ErrStatus) // a Status of our own can be encoded

	_ = r.bus.Answer(id, bus.Reply{Index: index, Body: link.Encode(link.Answer{Refusal: status})}) // it times out otherwise
}
