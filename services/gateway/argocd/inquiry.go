package argocd

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/gateway/agents"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errOnlyThePresent = apierrors.NewBadRequest("this is not served under /at/: an agent knows only the present")

// Inquiry is a caller who has been authorized to ask an application's agent about it, in whichever dialect.
type Inquiry struct {
	call        *pipeline.Call
	control     string
	application *kinds.Record
	find        Finder
}

// Finder returns an application as a reader's state has it, or the refusal.
type Finder func(kinds.Reader) (*kinds.Record, error)

// Inquire authorizes a call. One that lasts is authorized again before each reply.
func Inquire(call *pipeline.Call, find Finder) (*Inquiry, error) {
	if call.Travels() {
		return nil, errOnlyThePresent
	}

	found, err := find(call.Reader())
	if err != nil {
		return nil, err
	}

	return &Inquiry{call, argocd.ControlNamespace(call.Snapshot, found.Key.Namespace), found, find}, nil
}

// inquire is [Inquire] by Argo CD's rules.
func inquire(call *pipeline.Call, access argocd.LiveAccess, named reference) (*Inquiry, error) {
	key := applicationKey(named)

	return Inquire(call, func(reader kinds.Reader) (*kinds.Record, error) {
		if !events.IsText(key.Namespace + key.Name) {
			return nil, argocd.ErrDenied
		}

		found := reader.Get(key)
		if err := argocd.Reach(reader, access.Verb, key, named.Project, found); err != nil {
			return nil, err
		}

		return found, access.Authorize(reader, key, argocd.ProjectNameOf(found))
	})
}

// renew authorizes the call in the latest state.
func (i *Inquiry) renew() error {
	snapshot := i.call.Store.Current()

	subject, err := i.call.Identify(snapshot)
	if err != nil {
		return err
	}

	found, err := i.find(kinds.ReadAs(subject, snapshot))
	if err == nil {
		i.application = found
	}

	return err
}

// Ask returns the agent's reply. wanted, such as "its logs", completes the refusal for when there is no agent.
func Ask[Request, Reply any](
	i *Inquiry, topic link.Topic[Request, Reply], wanted string, request Request,
) (message.JSON[Reply], error) {
	return askWhile(i.call.Request().Context(), i, topic, wanted, request)
}

func askWhile[Request, Reply any](
	ctx context.Context, i *Inquiry, topic link.Topic[Request, Reply], wanted string, request Request,
) (message.JSON[Reply], error) {
	reply, err := askAbout(ctx, i.call, i.control, i.application, topic, request)
	if errors.Is(err, agents.ErrNoAgent) {
		return nil, argocd.NoAgent(i.application, wanted)
	}

	return reply, err
}

func askAbout[Request, Reply any](
	ctx context.Context, call *pipeline.Call, control string, application *kinds.Record,
	topic link.Topic[Request, Reply], request Request,
) (message.JSON[Reply], error) {
	about := link.About[Request]{UID: application.UID, Project: argocd.ProjectNameOf(application), Request: request}

	return askAgent(ctx, call, control, application.Key, link.Topic[link.About[Request], Reply](topic), about)
}

// askAgent fails with [agents.ErrNoAgent] if the control namespace has none.
func askAgent[Request, Reply any](
	ctx context.Context, call *pipeline.Call, control string, application events.Key,
	topic link.Topic[Request, Reply], request Request,
) (message.JSON[Reply], error) {
	encoded, err := document.Encode(&request)
	if err != nil {
		return nil, err
	}

	reply, err := call.Ask(ctx, control, link.Question{Topic: string(topic), Application: application, Request: encoded})
	if err != nil {
		return nil, err
	}

	// The encoders of the dialects trust what they are given to be of its type.
	if json.Unmarshal(reply, new(Reply)) != nil {
		return nil, apierrors.NewServiceUnavailable("the agent's answer cannot be read")
	}

	return message.JSON[Reply]{reply}, nil
}

// checkWithAgent is for a question whose only use is its refusal. Without an agent nothing is checked.
func checkWithAgent[Request any](
	call *pipeline.Call, control string, topic link.Topic[Request, message.Empty], request Request,
) error {
	_, err := askAgent(call.Request().Context(), call, control, events.Key{}, topic, request)
	if errors.Is(err, agents.ErrNoAgent) {
		return nil
	}

	return err
}

func decoded[Reply any](reply message.JSON[Reply], err error) (*Reply, error) {
	if err != nil {
		return nil, err
	}

	return reply.Decode()
}

// Refresh has the application compared with its source as that is now, and returns it with the result. Any depth but
// "hard" is a normal one.
func (i *Inquiry) Refresh(depth string) (*kinds.Record, error) {
	version, err := decoded(Ask(i, link.Refresh, "a refresh", depth == "hard"))
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(i.call.Request().Context(), link.Lull)
	defer cancel()

	if _, err := i.call.Store.Including(ctx, *version); err != nil {
		return nil, err
	}

	err = i.renew()

	return i.application, err
}
