package harness

import (
	"cmp"
	"net/http"

	"connectrpc.com/connect"
	"github.com/google/uuid"
	"github.com/labstack/echo/v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type gitOpsError struct {
	Code    uint32     `json:"code"`
	Message string     `json:"message"`
	Error   string     `json:"error"`
	Details []struct{} `json:"details"`
}

type platformError struct {
	Status        string `json:"status"`
	Code          string `json:"code"`
	Message       string `json:"message"`
	CorrelationID string `json:"correlationId"`
}

var platformCodes = map[connect.Code]string{
	connect.CodeNotFound:          "RESOURCE_NOT_FOUND_EXCEPTION",
	connect.CodeAlreadyExists:     "DUPLICATE_FIELD",
	connect.CodeUnauthenticated:   "INVALID_TOKEN",
	connect.CodePermissionDenied:  "NG_ACCESS_DENIED",
	connect.CodeUnimplemented:     "UNSUPPORTED_OPERATION_EXCEPTION",
	connect.CodeUnavailable:       "UNKNOWN_ERROR",
	connect.CodeDeadlineExceeded:  "REQUEST_TIMEOUT",
	connect.CodeInternal:          "UNKNOWN_ERROR",
	connect.CodeResourceExhausted: "USAGE_LIMITS_EXCEEDED",
}

func sendError(c echo.Context, err error) error {
	if c.Response().Committed {
		return err
	}

	status := pipeline.Status(c.Request().Context(), err)
	code, httpCode := rpc.CodeOf(status), httpCodeOf(status)

	if code == connect.CodeUnauthenticated {
		status.Message = "x-api-key must hold a decklog token, and this one is missing, unknown, expired or revoked"
	}

	if !isPlatform(c.Request().URL.Path) {
		return pipeline.SendFailure(c, httpCode, status, gitOpsError{uint32(code), status.Message, status.Message, []struct{}{}})
	}

	// Here the provider shows the message of a 400 alone, and an old one crashes on a 404.
	if httpCode == http.StatusNotFound || httpCode == http.StatusConflict {
		httpCode = http.StatusBadRequest
	}

	return pipeline.SendFailure(c, httpCode, status,
		platformError{"ERROR", cmp.Or(platformCodes[code], "INVALID_REQUEST"), status.Message, uuid.NewString()})
}

// httpCodeOf answers a fault with 501, the one server error that clients do not go on repeating for minutes. Whatever
// may pass by itself is a 429, a 503 or a 504.
func httpCodeOf(status metav1.Status) int {
	switch status.Code {
	case http.StatusUnprocessableEntity:
		return http.StatusBadRequest
	case http.StatusInternalServerError, http.StatusMethodNotAllowed:
		return http.StatusNotImplemented
	default:
		return int(status.Code)
	}
}
