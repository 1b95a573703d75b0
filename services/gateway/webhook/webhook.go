// Package webhook serves the webhooks of BuildConfigs. Their callers have no token: the secret in the address is
// what lets them in, so the address is never logged, and nothing is read or sent on before the secret is found right.
package webhook

import (
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/services/gateway/oapi"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errAddress = apierrors.NewBadRequest("the address of a webhook ends in /webhooks/SECRET/TYPE")

type server struct {
	configs *kinds.Kind
	limits  *limits
}

// Register adds the routes.
func Register(router *echo.Echo, front *pipeline.Pipeline) {
	s := &server{configs: front.Store.Registry().Must(build.Configs), limits: newLimits()}
	handle := front.HandleAnonymous(s.serve)

	for _, config := range pipeline.ObjectRoutes(s.configs) {
		router.Any(config+"/"+build.WebhooksSubresource, handle, oapi.ForRoute(config)...)
		router.Any(config+"/"+build.WebhooksSubresource+"/*", handle, oapi.ForRoute(config)...)
	}
}

func (s *server) serve(call *pipeline.Call) error {
	if method := call.Request().Method; method != http.MethodPost {
		return apierrors.NewMethodNotSupported(s.configs.GroupResource(), strings.ToLower(method))
	}

	// A secret may hold slashes, as one in base64 does.
	rest := strings.TrimSuffix(call.Segment("*"), "/")

	slash := strings.LastIndex(rest, "/")
	if slash < 1 {
		return errAddress
	}

	hook, err := build.NewWebhook(call.RoutedKey(s.configs), rest[slash+1:], rest[:slash])
	if err != nil {
		return err
	}

	network := pipeline.NetworkOf(call.Request().RemoteAddr)
	if err := s.limits.guess(network, hook.Config, func() bool { return hook.IsAuthentic(call.Snapshot) }); err != nil {
		return err
	}

	if call.QueryParams().Has("dryRun") {
		return apierrors.NewBadRequest("a webhook has no dry run")
	}

	mediaType, body, err := call.Body()
	if err != nil {
		return err
	}

	if err := hook.Read(call.Request().Header.Get, mediaType, body); err != nil {
		return err
	}

	outcome, err := s.deliver(call, hook)
	if err != nil {
		return err
	}

	return answer(call, outcome)
}

// deliver sends a command only for a call that would start a build, or may be the repeat of one that did.
func (s *server) deliver(call *pipeline.Call, hook *build.Webhook) (*events.Outcome, error) {
	command, err := hook.Command()
	if err != nil {
		return nil, err
	}

	command.Legacy = call.IsLegacy()

	rehearsal := engine.Decide(call.Store.Registry(), command.Issued(time.Now()), call.Snapshot)
	if len(rehearsal.Events) == 0 && !call.HasKey() {
		return &rehearsal.Outcome, rehearsal.Fault
	}

	if err := s.limits.start(hook.Config); err != nil {
		return nil, err
	}

	return call.Dispatch(call.Request().Context(), command.Issued(time.Now()))
}

func answer(call *pipeline.Call, outcome *events.Outcome) error {
	for _, warning := range outcome.Warnings {
		call.Warn(warning)
	}

	if outcome.Refusal != nil {
		return outcome.Err()
	}

	if call.IsLegacy() || len(outcome.Objects) == 0 {
		return call.NoContent(http.StatusOK)
	}

	started, err := call.Store.Version(call.Request().Context(), outcome.Objects[0])
	if err != nil {
		// An error would have the sender call again, for a build that has started.
		call.Warn("the build was started, but cannot be read just now")

		return call.NoContent(http.StatusOK)
	}

	return pipeline.Send(call, http.StatusOK, document.JSON, started.JSON, []byte("\n"))
}
