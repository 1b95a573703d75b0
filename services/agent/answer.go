package agent

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/services/agent/uplink"
)

func (s *shift) answer(_ context.Context, question *uplink.Question) {
	question.Answer(nil, apierrors.NewBadRequest("the agent does not know the topic "+question.Topic))
}
