package argocd

import (
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/services/gateway/pipeline"
)

// failure is Argo CD's error body. Its code is gRPC's.
type failure struct {
	Error   string `json:"error"`
	Code    int    `json:"code"`
	Message string `json:"message"`
}

const (
	codeInvalidArgument = 3
	codeInternal        = 13
)

var grpcCodes = map[int]int{
	http.StatusBadRequest:            codeInvalidArgument,
	http.StatusUnsupportedMediaType:  codeInvalidArgument,
	http.StatusGatewayTimeout:        4,
	http.StatusNotFound:              5,
	http.StatusForbidden:             7,
	http.StatusRequestEntityTooLarge: 8,
	http.StatusTooManyRequests:       8,
	http.StatusConflict:              10,
	http.StatusMethodNotAllowed:      12,
	http.StatusServiceUnavailable:    14,
	http.StatusUnauthorized:          16,
}

func renderErrors(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		err := next(c)
		if err == nil || c.Response().Committed {
			return err
		}

		status := pipeline.Status(c.Request().Context(), err)
		httpCode, message := int(status.Code), status.Message

		switch {
		case httpCode == http.StatusUnprocessableEntity:
			httpCode = http.StatusBadRequest
		case httpCode == http.StatusForbidden && c.Request().Method == http.MethodGet:
			message = "permission denied" // the same as for an application that is missing
		case httpCode == http.StatusUnauthorized && c.Request().Header.Get("Authorization") == "":
			message = "no session information"
		case httpCode == http.StatusUnauthorized:
			message = "invalid session: the token is unknown, expired or revoked"
		}

		code, known := grpcCodes[httpCode]
		if !known {
			code = codeInternal
		}

		return pipeline.SendFailure(c, httpCode, status, failure{Error: message, Code: code, Message: message})
	}
}
