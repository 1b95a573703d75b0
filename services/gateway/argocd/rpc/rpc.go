// Package rpc serves each method of Argo CD's API over REST, gRPC and gRPC-Web from one function. That function
// gets a request in canonical form, whichever way it came, and replies in JSON.
package rpc

import (
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/wire"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// Cookie is where browsers keep the token.
const Cookie = "argocd.token"

// Server routes calls to methods.
type Server struct {
	router *echo.Echo
	front  *pipeline.Pipeline
	// resources holds, for each REST path, the handler of each verb.
	resources map[string]map[string]echo.HandlerFunc
	// procedures holds the path of each gRPC method.
	procedures map[string]bool
}

// NewServer returns a server with no methods.
func NewServer(router *echo.Echo, front *pipeline.Pipeline) *Server {
	s := &Server{
		router: router, front: front,
		resources: map[string]map[string]echo.HandlerFunc{}, procedures: map[string]bool{},
	}
	router.Pre(s.refuseUnknownMethods)

	return s
}

// method is one call of the API, with its types erased.
type method struct {
	request, reply *wire.Shape
	streams        bool
	// open methods are served without a token too.
	open bool
	// verb is what metrics count the method as, whichever way it is called.
	verb string
	run  func(c echo.Context, call *pipeline.Call, request []byte, send sender) error
}

// sender delivers replies, each of which is JSON in parts.
type sender func(replies ...[][]byte) error

// transport carries one call. The call is nil if the method is open and the caller unknown.
type transport func(c echo.Context, call *pipeline.Call) error

// Unary adds a method with one reply. Its name is gRPC's, such as "application.ApplicationService/Get". A binding
// is "VERB PATH" or "VERB PATH BODY": the path names fields in braces, BODY is the field that the body holds or "*"
// for the whole request, and any other field can be a query parameter.
func Unary[Request, Reply any](
	s *Server, name string, handle func(*pipeline.Call, *Request) (message.JSON[Reply], error), bindings ...string,
) {
	add[Request, Reply](s, name, bindings, &method{},
		replying(func(_ echo.Context, call *pipeline.Call, request *Request) (message.JSON[Reply], error) {
			return handle(call, request)
		}))
}

// Open is [Unary] for a method that needs no token. Without a good one, the call is nil.
func Open[Request, Reply any](
	s *Server, name string, handle func(echo.Context, *pipeline.Call, *Request) (message.JSON[Reply], error),
	bindings ...string,
) {
	add[Request, Reply](s, name, bindings, &method{open: true}, replying(handle))
}

// Stream adds a method with any number of replies. Each send delivers its replies at once. One without any begins
// the response, or shows that it is still alive.
func Stream[Request, Reply any](
	s *Server, name string, handle func(*pipeline.Call, *Request, func(...message.JSON[Reply]) error) error,
	bindings ...string,
) {
	add[Request, Reply](s, name, bindings, &method{streams: true},
		func(_ echo.Context, call *pipeline.Call, request *Request, send sender) error {
			return handle(call, request, delivering[Reply](send))
		})
}

// Post adds a route that is no method, for anyone to call. As for [Open], the call is nil without a good token.
func (s *Server) Post(path string, handle func(echo.Context, *pipeline.Call) error) {
	s.router.POST(path, s.admit(&method{open: true}, handle), renderErrors)
}

type handler[Request any] func(echo.Context, *pipeline.Call, *Request, sender) error

func replying[Request, Reply any](
	handle func(echo.Context, *pipeline.Call, *Request) (message.JSON[Reply], error),
) handler[Request] {
	return func(c echo.Context, call *pipeline.Call, request *Request, send sender) error {
		reply, err := handle(c, call, request)
		if err != nil {
			return err
		}

		return send(reply)
	}
}

func add[Request, Reply any](s *Server, name string, bindings []string, m *method, handle handler[Request]) {
	m.request, m.reply = wire.Of[Request](), wire.Of[Reply]()
	m.verb = verbOf(name, m.streams, bindings)
	m.run = func(c echo.Context, call *pipeline.Call, encoded []byte, send sender) error {
		request := new(Request)

		canonical, err := m.request.JSON(encoded)
		if err == nil {
			err = json.Unmarshal(canonical, request)
		}

		if errors.Is(err, wire.ErrTooLarge) {
			return apierrors.NewRequestEntityTooLargeError(wire.ErrTooLarge.Error())
		} else if err != nil {
			return unreadable(err)
		}

		return handle(c, call, request, send)
	}

	s.procedures["/"+name] = true
	s.router.POST("/"+name, s.admit(m, m.grpc("/"+name)), renderGRPCErrors)

	for _, binding := range bindings {
		s.bind(m, binding)
	}
}

func verbOf(name string, streams bool, bindings []string) string {
	switch {
	case streams:
		return "watch"
	case strings.Contains(name, "/List"):
		return "list"
	case len(bindings) == 0:
		return pipeline.VerbOf(http.MethodPost)
	default:
		method, _, _ := strings.Cut(bindings[0], " ")

		return pipeline.VerbOf(method)
	}
}

func unreadable(err error) error {
	return apierrors.NewBadRequest("cannot read the request: " + err.Error())
}

// admit identifies the caller before the body is read.
func (s *Server) admit(m *method, carry transport) echo.HandlerFunc {
	return func(c echo.Context) error {
		if m.verb != "" {
			pipeline.CountAs(c, m.verb)
		}

		identified := false

		if findToken(c.Request()) || !m.open {
			err := s.front.Handle(func(call *pipeline.Call) error {
				identified = true

				return carry(c, call)
			})(c)

			if identified || !m.open || !apierrors.IsUnauthorized(err) {
				return err
			}
		}

		if err := pipeline.AdmitStranger(c); err != nil {
			return err
		}

		return carry(c, nil)
	}
}

// findToken moves a token to where the pipeline looks for one, and reports whether there is any.
func findToken(request *http.Request) bool {
	token := request.Header.Get("Token")

	if cookie, err := request.Cookie(Cookie); err == nil && token == "" && request.Header.Get("Authorization") == "" {
		token = cookie.Value
	}

	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}

	return request.Header.Get("Authorization") != ""
}
