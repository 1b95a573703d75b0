package rpc

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/labstack/echo/v4"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// binding is one REST form of a method.
type binding struct {
	*method

	// parameters are the fields that the path sets, in order.
	parameters []string
	// body is the field that the body holds, "*" for the whole request, or empty if there is none.
	body string
}

var parameter = regexp.MustCompile(`\{([^}]+)\}`)

func (s *Server) bind(m *method, declared string) {
	verb, rest, _ := strings.Cut(declared, " ")
	pattern, body, _ := strings.Cut(rest, " ")
	bound := &binding{method: m, body: body}

	// Verbs share a path, though they may name its parameters differently. The last takes in any further slashes.
	path := parameter.ReplaceAllStringFunc(pattern, func(braced string) string {
		bound.parameters = append(bound.parameters, strings.Trim(braced, "{}"))

		return fmt.Sprintf(":p%d", len(bound.parameters))
	})

	if s.resources[path] == nil {
		s.claim(path)

		verbs := map[string]echo.HandlerFunc{}
		s.resources[path] = verbs

		s.router.Any(path, func(c echo.Context) error {
			if handle := verbs[c.Request().Method]; handle != nil {
				return handle(c)
			}

			return s.refusing(echo.ErrMethodNotAllowed)(c)
		}, renderErrors)
	}

	s.resources[path][verb] = s.admit(m, bound.serve)
}

func (b *binding) serve(c echo.Context, call *pipeline.Call) error {
	request, err := b.read(c)
	if err != nil {
		return err
	}

	if !b.streams {
		return b.run(c, call, request, func(replies ...[][]byte) error { return sendWhole(c, replies[0]) })
	}

	if err := stream(c, func(send sender) error { return b.run(c, call, request, send) }); err != nil {
		failed := classify(c, err)

		return pipeline.SendFailure(c, failed.HTTPCode, failed.status, map[string]streamError{"error": failed.inStream()})
	}

	return nil
}

// read returns the request as protobuf, put together from its body, its query and its path.
func (b *binding) read(c echo.Context) (request []byte, err error) {
	var body []byte

	if b.body != "" || c.Request().Method == http.MethodPost {
		if body, err = readJSON(c); err != nil {
			return nil, err
		}
	}

	if b.body != "" {
		if len(bytes.TrimSpace(body)) == 0 {
			return nil, apierrors.NewBadRequest("the body is empty")
		}

		if request, err = b.request.AppendRequest(nil, strings.TrimSuffix(b.body, "*"), body); err != nil {
			return nil, unreadable(err)
		}
	}

	for name, values := range c.QueryParams() {
		for _, value := range values {
			if request, err = b.set(request, name, value); err != nil {
				return nil, err
			}
		}
	}

	return b.setFromPath(c, request, body)
}

func (b *binding) setFromPath(c echo.Context, request, body []byte) (_ []byte, err error) {
	for i, name := range b.parameters {
		value := pipeline.Unescape(c, c.ParamValues()[i])

		if inBody := gjson.GetBytes(body, strings.TrimPrefix(name, b.body+".")).Str; inBody != "" && inBody != value {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("the path names %q, and the body %q", value, inBody))
		}

		if request, err = b.set(request, name, value); err != nil {
			return nil, err
		}
	}

	return request, nil
}

// set leaves a field unset if its value is empty, which is how clients send one that they do not use.
func (b *binding) set(request []byte, name, value string) ([]byte, error) {
	if value == "" || name == "" {
		return request, nil
	}

	quoted, err := jsontext.AppendQuote(nil, value)
	if err == nil {
		request, err = b.request.AppendRequest(request, name, quoted)
	} else {
		err = errors.New("must be UTF-8")
	}

	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("cannot parse parameter %.100q: %v, not %.100q", name, err, value))
	}

	return request, nil
}

// readJSON insists on the media type, which a form on another site cannot send along with the cookie.
func readJSON(c echo.Context) ([]byte, error) {
	mediaType, body, err := pipeline.ReadBody(c)
	if err != nil {
		return nil, err
	}

	if mediaType != document.JSON || c.Request().Header.Get("Content-Type") == "" {
		return nil, refuse.With(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
			"Invalid content type: send "+document.JSON)
	}

	if body, err = document.ToUTF8(body); err != nil {
		return nil, unreadable(err)
	}

	return body, nil
}
