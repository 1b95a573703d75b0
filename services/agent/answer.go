package agent

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/uplink"
)

// A gateway has authorized whoever asks. What is left to the agent is to stay within the application's project, and to
// mask Secrets.

// responder answers the questions of one topic.
type responder struct {
	topic   string
	respond func(context.Context, *shift, *link.Question) (jsontext.Value, error)
}

var responders = []responder{
	about(link.Refresh, (*subject).refresh),
	about(link.Resolve, (*subject).resolve),
	about(link.Manifests, (*subject).manifests),
	about(link.RevisionMetadata, (*subject).revisionMetadata),
	about(link.ChartDetails, (*subject).chartDetails),

	about(link.ManagedResources, (*subject).managedResources),
	about(link.ServerSideDiff, (*subject).serverSideDiff),
	about(link.Tree, (*subject).resourceTree),
	about(link.NextTree, (*subject).nextTree),

	about(link.Resource, (*subject).resource),
	about(link.PatchResource, (*subject).patchResource),
	about(link.DeleteResource, (*subject).deleteResource),
	about(link.Actions, (*subject).listActions),
	about(link.RunAction, (*subject).runAction),
	about(link.Events, (*subject).resourceEvents),
	about(link.Logs, (*subject).logs),

	on(link.Validate, (*shift).validate),
	on(link.TestRepository, (*shift).testRepository),
	on(link.TestCluster, (*shift).testCluster),
	on(link.Connections, (*shift).connections),
	on(link.Refs, (*shift).refs),
	on(link.Tags, (*shift).tags),
	on(link.Charts, (*shift).charts),
	on(link.Apps, (*shift).apps),
	on(link.SourceDetails, (*shift).sourceDetails),
}

func (s *shift) answer(ctx context.Context, question *uplink.Question) {
	asking, cancel := context.WithCancel(question.Context())
	defer cancel()
	defer context.AfterFunc(ctx, cancel)()

	reply, err := s.respond(asking, &question.Question) //nolint:contextcheck // it ends with ctx too

	// A cluster's own status must not pass for the gateway's: its 401 would tell a client to log in again.
	if _, mistaken := errors.AsType[mistakeError](err); mistaken {
		err = apierrors.NewBadRequest(tidy(err.Error()))
	} else if err != nil {
		err = argocd.FailedPrecondition(tidy(err.Error()))
	}

	question.Answer(reply, err)
}

// mistakeError marks what is wrong with the question, and not with the state that things are in.
type mistakeError struct{ error }

func mistakef(format string, values ...any) error { return mistakeError{fmt.Errorf(format, values...)} }

func (s *shift) respond(ctx context.Context, question *link.Question) (reply jsontext.Value, err error) {
	// One application's manifests must not stop the others.
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "panic in an answer", "topic", question.Topic, "cause", cause, "stack", string(debug.Stack()))

			err = errors.New("the agent failed; its log says why")
		}
	}()

	for _, known := range responders {
		if known.topic == question.Topic {
			return known.respond(ctx, s, question)
		}
	}

	return nil, fmt.Errorf("the agent does not know the topic %q", question.Topic)
}

// on answers a question that is about no stored application.
func on[Request, Reply any](
	topic link.Topic[Request, Reply], reply func(*shift, context.Context, Request) (Reply, error),
) responder {
	return responder{string(topic), func(ctx context.Context, s *shift, question *link.Question) (jsontext.Value, error) {
		return exchange(question, func(request Request) (Reply, error) { return reply(s, ctx, request) })
	}}
}

var errReplaced = errors.New("the application has been replaced or moved to another project meanwhile; try again")

// about answers one that is.
func about[Request, Reply any](
	topic link.Topic[Request, Reply], reply func(*subject, context.Context, Request) (Reply, error),
) responder {
	return responder{string(topic), func(ctx context.Context, s *shift, question *link.Question) (jsontext.Value, error) {
		return exchange(question, func(asked link.About[Request]) (none Reply, _ error) {
			subject, err := s.subjectAt(question.Application)

			switch key := question.Application; {
			case apierrors.IsNotFound(err):
				return none, fmt.Errorf("application %s/%s is gone, or its project does not admit its namespace",
					key.Namespace, key.Name)
			case err != nil:
				return none, err
			case subject.record.UID != asked.UID || argocd.ProjectNameOf(subject.record) != asked.Project:
				return none, errReplaced
			default:
				return reply(subject, ctx, asked.Request)
			}
		})
	}}
}

func exchange[Request, Reply any](question *link.Question, reply func(Request) (Reply, error)) (jsontext.Value, error) {
	var request Request
	if json.Unmarshal(question.Request, &request) != nil {
		return nil, mistakef("the agent cannot read the request") // the parser's error might quote a credential
	}

	answer, err := reply(request)
	if err != nil {
		return nil, err
	}

	return document.Encode(&answer)
}

func (s *subject) refresh(ctx context.Context, hard bool) (events.Position, error) {
	if err := s.agenda.refreshed(ctx, s.record.Key, hard); err != nil {
		return 0, err
	}

	if now := s.link.View().Get(s.record.Key); now != nil {
		return now.Position, nil
	}

	return s.record.Position, nil
}
