package harness

import (
	"time"

	"github.com/go-json-experiment/json"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// Address is what a request is about.
type Address struct {
	Identity

	// Agent is the reference to the agent that it is under, if any, as the client spelled it.
	Agent string `json:"agentIdentifier,omitzero"`
}

// Request is the payload of a command.
type Request[Body any] struct {
	Address

	// Force has a create overwrite what exists, and a delete go ahead though something depends on the entity.
	Force bool `json:"force,omitzero"`
	Body  Body `json:"body"`
}

// Times are those of an entity.
type Times struct {
	Created  time.Time `json:"createdAt"`
	Modified time.Time `json:"lastModifiedAt"`
}

// Entity is a body as it is shown, with where and since when it is stored.
type Entity[Body any] struct {
	Address
	Times

	Body Body `json:"body"`
}

// Collection is the entities of one sort. Each method authorizes.
type Collection[Body any] interface {
	Get(reader kinds.Reader, address Address) (Entity[Body], error)
	// List returns those that the reader may see in a scope and in the scopes within it.
	List(reader kinds.Reader, address Address) ([]Entity[Body], error)

	Resource() string
	Create(tx kinds.Transaction, request *Request[Body]) (Entity[Body], error)
	Update(tx kinds.Transaction, request *Request[Body]) (Entity[Body], error)
	Remove(tx kinds.Transaction, address Address, force bool) error
}

// Write is what a command does to an entity.
type Write string

// The writes. Each answers with an [Entity], which for a delete is empty.
const (
	Create Write = "create"
	Update Write = "update"
	Delete Write = "delete"
)

// CommandFor returns the command for a write.
func CommandFor[Body any](collection Collection[Body], write Write, request *Request[Body]) (events.Command, error) {
	payload, err := document.Encode(request)

	return events.Command{
		Action: write.on(collection.Resource()), Target: events.Key{Resource: Requests},
		Options: events.Options{FieldManager: "harness"}, MediaType: document.JSON, Payload: payload,
	}, err
}

func (w Write) on(resource string) events.Action { return events.Action(string(w) + "-" + resource) }

func declare[Body any](actions map[events.Action]*kinds.Action, collection Collection[Body]) {
	resource := collection.Resource()

	actions[Create.on(resource)] = action(func(tx kinds.Transaction, request *Request[Body]) (Entity[Body], error) {
		entity, err := collection.Create(tx, request)

		return entity, MissingParent(err)
	})
	actions[Update.on(resource)] = action(collection.Update)
	actions[Delete.on(resource)] = action(func(tx kinds.Transaction, request *Request[Body]) (Entity[Body], error) {
		return Entity[Body]{}, collection.Remove(tx, request.Address, request.Force)
	})
}

// action is open, since who may send it depends on the scope.
func action[Body any](decide func(kinds.Transaction, *Request[Body]) (Entity[Body], error)) *kinds.Action {
	return &kinds.Action{Open: true, Decide: func(tx kinds.Transaction, _ *kinds.Kind) error {
		request := new(Request[Body])
		if json.Unmarshal(tx.Command().Payload, request) != nil {
			return errUnreadable // the parser's error might quote a credential
		}

		entity, err := decide(tx, request)
		if err != nil {
			return err
		}

		return kinds.AnswerWith(tx, &entity)
	}}
}
