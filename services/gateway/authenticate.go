package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/gateway/kube"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var errImpersonation = pipeline.Failure(http.StatusForbidden, "Forbidden", "impersonation is not supported")

// acceptOnly authenticates the holder of one token as the administrator, and refuses everyone else.
func acceptOnly(adminToken string) func(*http.Request) (events.Actor, error) {
	expected := sha256.Sum256([]byte(adminToken))

	return func(request *http.Request) (events.Actor, error) {
		presented := sha256.Sum256([]byte(bearerToken(request)))
		if subtle.ConstantTimeCompare(presented[:], expected[:]) != 1 {
			return events.Actor{}, apierrors.NewUnauthorized("Unauthorized")
		}

		// Ignoring these headers would run as the administrator what was meant to run as someone else.
		for name := range request.Header {
			if strings.HasPrefix(name, "Impersonate-") {
				return events.Actor{}, errImpersonation
			}
		}

		return events.Actor{Name: "admin"}, nil
	}
}

func bearerToken(request *http.Request) string {
	if scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}

	for _, protocol := range kube.WebSocketProtocols(request) {
		if encoded, ok := strings.CutPrefix(protocol, kube.BearerProtocol); ok {
			token, _ := base64.RawURLEncoding.DecodeString(encoded)

			return string(token)
		}
	}

	return ""
}
