package console

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// question is a request to one of the gateway's own routes.
type question struct {
	// Method defaults to GET.
	Method, Path, Body string
	Header             http.Header
	// Patience, if set, bounds the wait.
	Patience time.Duration
	// Into, if set, takes a successful answer as it comes.
	Into io.Writer
}

// answer takes a route's reply in place of the browser.
type answer struct {
	// page is what the route is admitted under, so a page and its calls take one place in the gateway.
	page   echo.Context
	header http.Header
	code   int
	body   bytes.Buffer
	into   io.Writer
}

func (a *answer) Header() http.Header { return a.header }

func (a *answer) WriteHeader(code int) { a.code = code }

func (a *answer) Write(data []byte) (int, error) {
	if a.into != nil && a.code == http.StatusOK {
		return a.into.Write(data)
	}

	if err := pipeline.Reserve(a.page, a.body.Len()+len(data)); err != nil {
		return 0, err
	}

	return a.body.Write(data)
}

// Flush keeps a route that streams from sending the page's headers.
func (a *answer) Flush() {}

func (a *answer) Unwrap() http.ResponseWriter { return a.page.Response().Writer }

// ask returns the body of a route's reply, or its refusal as an API error. The route sees nothing of the browser's
// request but its host and address.
func (s *server) ask(c echo.Context, q question) ([]byte, error) {
	ctx := c.Request().Context()

	if q.Patience > 0 {
		var cancel context.CancelFunc

		ctx, cancel = context.WithTimeout(ctx, q.Patience)
		defer cancel()
	}

	request, err := http.NewRequestWithContext(ctx, q.Method, q.Path, strings.NewReader(q.Body))
	if err != nil {
		return nil, err
	}

	request.Host, request.RemoteAddr = c.Request().Host, c.Request().RemoteAddr
	request.Header.Set("User-Agent", "decklog-console")
	maps.Copy(request.Header, q.Header)

	reply := &answer{page: c, header: http.Header{}, code: http.StatusOK, into: q.Into}
	s.api.ServeHTTP(reply, request)

	if reply.code < http.StatusBadRequest {
		return reply.body.Bytes(), nil
	}

	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return nil, refuse.With(http.StatusGatewayTimeout, metav1.StatusReasonTimeout, "it took over "+q.Patience.String())
	}

	// Each dialect words a refusal in its own way.
	refusal := gjson.ParseBytes(reply.body.Bytes())
	message := cmp.Or(refusal.Get("message").Str, refusal.Get("error_description").Str, http.StatusText(reply.code))

	return nil, refuse.With(int32(reply.code), metav1.StatusReasonUnknown, message) //nolint:gosec // three digits
}

// call asks as the user.
func (v *visit) call(q question) ([]byte, error) {
	header := http.Header{"Authorization": {"Bearer " + v.token}}
	maps.Copy(header, q.Header)
	q.Header = header

	return v.ask(v, q)
}

// atMoment returns a path of the API as of the moment that the page shows.
func (v *visit) atMoment(path string) string {
	if !v.Travels() {
		return path
	}

	return "/at/" + v.Position().String() + path
}
