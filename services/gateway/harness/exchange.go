package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// scopeOf returns the scope in the query. Whatever authorizes it checks it too.
func scopeOf(call *pipeline.Call) harness.Scope {
	return harness.Scope{
		Account: call.QueryParam("accountIdentifier"), Org: call.QueryParam("orgIdentifier"),
		Project: call.QueryParam("projectIdentifier"),
	}
}

// scopeIn returns the scope in a body, with the query's in place of what that leaves out.
func scopeIn(call *pipeline.Call, body harness.Scope) harness.Scope {
	query := scopeOf(call)

	return harness.Scope{
		Account: cmp.Or(body.Account, query.Account), Org: cmp.Or(body.Org, query.Org),
		Project: cmp.Or(body.Project, query.Project),
	}
}

// addressOf returns what the path and the query name.
func addressOf(call *pipeline.Call) harness.Address {
	identifier := cmp.Or(call.Segment("identifier"), call.QueryParam("identifier"))

	return harness.Address{
		Identity: harness.Identity{Scope: scopeOf(call), Identifier: identifier}, Agent: call.Segment("agent"),
	}
}

func flag(call *pipeline.Call, name string, otherwise bool) (bool, error) {
	text := call.QueryParam(name)
	if text == "" {
		return otherwise, nil
	}

	value, err := strconv.ParseBool(text)
	if err != nil {
		return false, apierrors.NewBadRequest(fmt.Sprintf("%s must be true or false, not %.30q", name, text))
	}

	return value, nil
}

// readBody ignores unknown fields. Its error says where the body is wrong, and quotes nothing, which could be a credential.
func readBody[T any](call *pipeline.Call) (*T, error) {
	_, encoded, err := call.Body()
	if err != nil {
		return nil, err
	}

	body := new(T)

	err = json.Unmarshal(encoded, body)
	if wrong, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the body has a value of the wrong type at %.200q", wrong.JSONPointer))
	} else if err != nil {
		return nil, apierrors.NewBadRequest("the body is not well-formed JSON")
	}

	return body, nil
}

func send[T any](call *pipeline.Call, reply T) error {
	encoded, err := document.Encode(&reply)
	if err != nil {
		return err
	}

	return pipeline.Send(call, http.StatusOK, document.JSON, encoded)
}

// protoTime is how an agent's times, and those inside a Kubernetes object, are sent.
type protoTime struct {
	Seconds int64 `json:"seconds,string"`
	Nanos   int32 `json:"nanos"`
}

func protoTimeOf(moment time.Time) protoTime { return protoTime{Seconds: moment.Unix()} }

// entities serves a collection in one of the API's forms.
type entities[Body, Reply any] struct {
	collection harness.Collection[Body]
	// read returns the request of a create or an update.
	read func(*pipeline.Call) (*harness.Request[Body], error)
	show func(harness.Entity[Body]) Reply
	// complete, if set, adds what only an agent knows to some replies.
	complete func(*pipeline.Call, []Reply)
}

// serve adds all but the list: POST on a collection's path, and GET, PUT and DELETE below it.
func serve[Body, Reply, Deleted any](s *server, path string, e entities[Body, Reply], deleted func() Deleted) {
	one := path + "/:identifier"

	s.route("POST "+path, e.write(harness.Create))
	s.route("PUT "+one, e.write(harness.Update))

	s.route("GET "+one, func(call *pipeline.Call) error {
		entity, err := e.collection.Get(call.Reader(), addressOf(call))
		if err != nil {
			return err
		}

		return e.send(call, entity)
	})

	s.route("DELETE "+one, func(call *pipeline.Call) error {
		force, err := flag(call, "forceDelete", false)
		if err != nil {
			return err
		}

		request := &harness.Request[Body]{Address: addressOf(call), Force: force}
		if _, err := e.submit(call, harness.Delete, request); err != nil {
			return err
		}

		return send(call, deleted())
	})
}

func (e entities[Body, Reply]) send(call *pipeline.Call, entity harness.Entity[Body]) error {
	reply := []Reply{e.show(entity)}
	if e.complete != nil {
		e.complete(call, reply)
	}

	return send(call, reply[0])
}

func nothing() struct{} { return struct{}{} }

func (e entities[Body, Reply]) write(write harness.Write) func(*pipeline.Call) error {
	return func(call *pipeline.Call) error {
		request, err := e.read(call)
		if err != nil {
			return err
		}

		entity, err := e.submit(call, write, request)
		if err != nil {
			return err
		}

		return e.send(call, entity)
	}
}

func (e entities[Body, Reply]) submit(
	call *pipeline.Call, write harness.Write, request *harness.Request[Body],
) (entity harness.Entity[Body], err error) {
	command, err := harness.CommandFor(e.collection, write, request)
	if err != nil {
		return entity, err
	}

	if write == harness.Create {
		if err := testConnection(call, request.Address, command); err != nil {
			return entity, err
		}
	}

	result, err := call.Submit(call.Store.Registry().Must(harness.Requests), command)
	if err != nil {
		return entity, err
	}

	err = json.Unmarshal(result.Records[0].JSON, &entity)

	return entity, err
}
