package rpc

import (
	"cmp"
	"errors"
	"net/http"

	"connectrpc.com/connect"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// ErrBadLogin is the one 401 that is not about a token.
var ErrBadLogin = apierrors.NewUnauthorized("Invalid username or password")

// reasonCancelled has no HTTP status of its own.
const reasonCancelled metav1.StatusReason = "Cancelled"

// Cancelled returns the error after which Argo CD's clients do not open a stream again.
func Cancelled(message string) error {
	return refuse.With(http.StatusRequestTimeout, reasonCancelled, message)
}

// failure is an error as Argo CD words it.
type failure struct {
	Code     connect.Code
	HTTPCode int
	Message  string

	status metav1.Status
}

var (
	codeOfReason = map[metav1.StatusReason]connect.Code{
		metav1.StatusReasonAlreadyExists: connect.CodeAlreadyExists,
		argocd.ReasonFailedPrecondition:  connect.CodeFailedPrecondition,
		reasonCancelled:                  connect.CodeCanceled,
	}
	codeOfStatus = map[int]connect.Code{
		http.StatusBadRequest:            connect.CodeInvalidArgument,
		http.StatusUnauthorized:          connect.CodeUnauthenticated,
		http.StatusForbidden:             connect.CodePermissionDenied,
		http.StatusNotFound:              connect.CodeNotFound,
		http.StatusMethodNotAllowed:      connect.CodeUnimplemented,
		http.StatusConflict:              connect.CodeAborted,
		http.StatusGone:                  connect.CodeOutOfRange,
		http.StatusRequestEntityTooLarge: connect.CodeResourceExhausted,
		http.StatusUnsupportedMediaType:  connect.CodeInvalidArgument,
		http.StatusUnprocessableEntity:   connect.CodeInvalidArgument,
		http.StatusTooManyRequests:       connect.CodeResourceExhausted,
		http.StatusNotImplemented:        connect.CodeUnimplemented,
		http.StatusServiceUnavailable:    connect.CodeUnavailable,
		http.StatusGatewayTimeout:        connect.CodeDeadlineExceeded,
	}
)

func classify(c echo.Context, err error) failure {
	status := pipeline.Status(c.Request().Context(), err)
	classified := failure{Code: CodeOf(status), HTTPCode: int(status.Code), Message: status.Message, status: status}

	switch {
	case status.Code == http.StatusUnprocessableEntity:
		classified.HTTPCode = http.StatusBadRequest
	case status.Code == http.StatusForbidden && c.Request().Method == http.MethodGet:
		classified.Message = "permission denied" // the same as for an application that is missing
	case errors.Is(err, ErrBadLogin):
	case status.Code == http.StatusUnauthorized && c.Request().Header.Get("Authorization") == "":
		classified.Message = "no session information"
	case status.Code == http.StatusUnauthorized:
		classified.Message = "invalid session: the token is unknown, expired or revoked"
	}

	pipeline.CountFailure(c, classified.HTTPCode)

	return classified
}

// CodeOf returns the gRPC code of an error.
func CodeOf(status metav1.Status) connect.Code {
	return cmp.Or(codeOfReason[status.Reason], codeOfStatus[int(status.Code)], connect.CodeInternal)
}

type errorBody struct {
	Error   string `json:"error"`
	Code    uint32 `json:"code"`
	Message string `json:"message"`
}

func renderErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}

		f := classify(c, err)

		return pipeline.SendFailure(c, f.HTTPCode, f.status, errorBody{f.Message, uint32(f.Code), f.Message})
	}
}

// streamError ends a REST stream.
type streamError struct {
	GRPCCode   uint32 `json:"grpc_code"`
	HTTPCode   int    `json:"http_code"`
	Message    string `json:"message"`
	HTTPStatus string `json:"http_status"`
}

func (f failure) inStream() streamError {
	return streamError{uint32(f.Code), f.HTTPCode, f.Message, http.StatusText(f.HTTPCode)}
}
