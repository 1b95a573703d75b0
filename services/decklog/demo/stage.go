package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/tidwall/gjson"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"
)

const (
	// patience is how long a controller or an agent gets for one step.
	patience = time.Minute
	poll     = 25 * time.Millisecond
)

// stage does nothing more after its first failure, so that the story reads without a check on every line.
type stage struct {
	ctx     context.Context //nolint:containedctx // A stage lasts for one call of Run.
	api     API
	out     io.Writer
	failure error
}

func (s *stage) tellf(format string, arguments ...any) {
	if s.failure == nil {
		fmt.Fprintf(s.out, "  "+format+"\n", arguments...)
	}
}

func (s *stage) failf(format string, arguments ...any) {
	if s.failure == nil {
		s.failure = fmt.Errorf(format, arguments...)
	}
}

func (s *stage) send(request Request) gjson.Result {
	if s.failure != nil {
		return gjson.Result{}
	}
	reply, err := s.api(s.ctx, request)
	if err != nil {
		s.failf("%s %s: %w", request.Method, request.Path, err)
	}
	return gjson.ParseBytes(reply)
}

// await returns the object at path once it is there, and ready says so.
func (s *stage) await(what, path string, ready func(gjson.Result) bool) (object gjson.Result) {
	if s.failure != nil {
		return object
	}
	err := wait.PollUntilContextTimeout(s.ctx, poll, patience, true, func(ctx context.Context) (bool, error) {
		reply, err := s.api(ctx, Request{Method: http.MethodGet, Path: path})
		if errors.Is(err, ErrNotFound) {
			return false, nil
		}
		object = gjson.ParseBytes(reply)
		return err == nil && ready(object), err
	})
	if err != nil {
		s.failf("wait for %s: %w", what, err)
	}
	return object
}

func has(path, value string) func(gjson.Result) bool {
	return func(object gjson.Result) bool { return object.Get(path).String() == value }
}

// actor writes under one name and for one reason. Its bodies are YAML, formatted as by [fmt.Sprintf].
type actor struct {
	*stage

	name, reason string
}

func (s *stage) as(name, reason string) actor { return actor{s, name, reason} }

func (a actor) postf(path, format string, arguments ...any) {
	a.write(http.MethodPost, path, "application/json", a.encode(format, arguments))
}

func (a actor) patchf(path, format string, arguments ...any) gjson.Result {
	return a.write(http.MethodPatch, path, "application/merge-patch+json", a.encode(format, arguments))
}

func (a actor) encode(format string, arguments []any) []byte {
	body, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, arguments...))
	a.failure = errors.Join(a.failure, err)
	return body
}

func (a actor) write(method, path, contentType string, body []byte) gjson.Result {
	header := http.Header{}
	header.Set(authenticationv1.ImpersonateUserHeader, a.name)
	// The group lasts for this request, so the actors need no binding.
	header.Set(authenticationv1.ImpersonateGroupHeader, "system:cluster-admins")
	header.Set("Decklog-Reason", a.reason)
	header.Set("User-Agent", a.name) // It names the field manager.
	if body != nil {
		header.Set("Content-Type", contentType)
	}
	return a.send(Request{Method: method, Path: path, Header: header, Body: body})
}
