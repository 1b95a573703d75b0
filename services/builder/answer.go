package builder

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/uplink"
)

// responder answers the questions of one topic. A gateway has authorized whoever asks.
type responder struct {
	topic   string
	respond func(context.Context, *shift, jsontext.Value) (jsontext.Value, error)
}

var responders = []responder{on(link.LookUpImages, (*shift).lookUpImages)}

func on[Request, Reply any](
	topic link.Topic[Request, Reply], reply func(*shift, context.Context, Request) (Reply, error),
) responder {
	return responder{string(topic), func(ctx context.Context, s *shift, body jsontext.Value) (jsontext.Value, error) {
		var request Request
		if json.Unmarshal(body, &request) != nil {
			return nil, apierrors.NewBadRequest("the builder cannot read the request") // the parser might quote a credential
		}

		answer, err := reply(s, ctx, request)
		if err != nil {
			return nil, err
		}

		return document.Encode(&answer)
	}}
}

func (s *shift) answer(question *uplink.Question) {
	ctx := question.Context()

	// One registry's reply must not end the builds.
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "panic in an answer", "topic", question.Topic, "cause", cause, "stack", string(debug.Stack()))
			question.Answer(nil, apierrors.NewServiceUnavailable("the builder failed; its log says why"))
		}
	}()

	for _, known := range responders {
		if known.topic == question.Topic {
			question.Answer(known.respond(ctx, s, question.Request))

			return
		}
	}

	question.Answer(nil, fmt.Errorf("the builder does not know the topic %q", question.Topic))
}
