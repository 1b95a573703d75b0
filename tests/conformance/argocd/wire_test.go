package argocd

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"
)

// TestEveryMethodAndBinding sends each a request with every field set, which names nothing that exists. It must be
// read, and get the same answer whichever way it went.
func TestEveryMethodAndBinding(t *testing.T) {
	t.Parallel()
	c := connect(t)
	if len(c.methods()) != 91 {
		t.Fatalf("the reference has %d methods, want 91", len(c.methods()))
	}

	const logout = "SessionService/Delete"
	defer c.checkLogout(t, c.method(t, logout))

	for _, m := range c.methods() {
		_, name, _ := strings.Cut(m.FullMethod, ".")
		if name == logout {
			continue
		}
		t.Run(name, func(t *testing.T) {
			chosen := choices{"resourceVersion": nil, "chunk": nil}
			if m.ServerStreaming {
				chosen["selector"] = "==" // or a watch would wait for something to happen
			}
			request := c.full(m.Request, chosen)
			want := c.overGRPC(t, m, request)

			unserved := []codes.Code{codes.Unimplemented, codes.Internal, codes.Unknown, codes.DeadlineExceeded}
			if slices.Contains(unserved, want.Code) || want.Code != codes.OK && want.Message == "" ||
				strings.Contains(want.Message, "cannot read the request") {
				t.Errorf("got %+v", want)
			}
			same(t, "through gRPC-Web", c.overGRPCWeb(t, m, request), want)
			for ; len(m.HTTP) > 0; m.HTTP = m.HTTP[1:] {
				same(t, m.HTTP[0].Method+" "+m.HTTP[0].Path, c.overREST(t, m, request), want)
			}
		})
	}
}

// TestOtherServicesSayThatTheyAreNotServed is of those that the reference leaves out.
func TestOtherServicesSayThatTheyAreNotServed(t *testing.T) {
	t.Parallel()
	c := connect(t)

	for name, path := range map[string]string{
		"/applicationset.ApplicationSetService/List":       "/api/v1/applicationsets",
		"/certificate.CertificateService/ListCertificates": "/api/v1/certificates",
		"/gpgkey.GPGKeyService/List":                       "/api/v1/gpgkeys",
		"/notification.NotificationService/ListTriggers":   "/api/v1/notifications/triggers",
	} {
		m := c.method(t, "VersionService/Version")
		m.FullMethod, m.HTTP[0].Path = name, path

		for way, call := range c.transports() {
			got := call(t, m, c.empty(m.Request))
			if got.Code != codes.Unimplemented || !strings.HasPrefix(got.Message, "decklog does not serve") {
				t.Errorf("%s through %s: got %+v", name, way, got)
			}
		}
	}
}

// checkLogout revokes the token that it is called with, so it comes last.
func (c *client) checkLogout(t *testing.T, m method) {
	t.Helper()
	for name, call := range c.transports() {
		same(t, "logging out through "+name, call(t, m, c.empty(m.Request)), outcome{})
	}
	send(t, c.server, http.StatusUnauthorized, http.MethodGet, applications, nil)
}

// succeed makes a call that has to succeed, and returns its reply.
func (c *client) succeed(t *testing.T, call transport, name string, request proto.Message) any {
	t.Helper()
	got := call(t, c.method(t, name), request)
	if got.Code != codes.OK {
		t.Fatalf("%s: got %s: %s", name, got.Code, got.Message)
	}
	return got.Reply
}

// read makes a call in all three ways, with only some fields set, and returns the reply that they must agree on.
func (c *client) read(t *testing.T, name string, fields object) any {
	t.Helper()
	request := c.with(t, c.method(t, name).Request, fields)
	want := c.succeed(t, c.overREST, name, request)
	same(t, name+" through gRPC", c.succeed(t, c.overGRPC, name, request), want)
	same(t, name+" through gRPC-Web", c.succeed(t, c.overGRPCWeb, name, request), want)
	return want
}
