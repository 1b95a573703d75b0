package gateway_test

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"

	"github.com/decklog/decklog/services/gateway/pipeline"
	"github.com/decklog/decklog/services/servicetest"
)

const anonymously = "Authorization:"

func TestOnlyProbesAnswerWithoutAToken(t *testing.T) {
	t.Parallel()

	s := serve(t)
	defer s.forbidWrites(t)()

	var (
		methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPFIND", "BREW", "get"}
		probes  = []string{"/livez", "/healthz", "/readyz", "/version", "/version/", "/healthz?verbose"}
		others  = []string{
			"/", "//", "/api", "/apis", "/api/v1", "/openapi/v2", "/openapi/v3", "/metrics", "/debug/pprof/",
			configMaps, configMaps + "/x", secrets + "?watch=true", "/api/v1/watch/secrets", "/api/v1/namespaces/default",
			applications, applications + "/", applications + "/x", applications + "/x/sync", replay, replay + "/", "/history",
			"/healthzz", "/healthz/x", "/HEALTHZ", "//healthz", "/healthz/../api/v1/secrets", "/healthz%2f..%2fapi",
			"/version/%2e%2e/api", "/api/../healthz", "/readyz;/api", "/api/v1/secrets?/healthz", "/%00", "/%ff",
		}
	)

	for _, client := range []*servicetest.Gateway{s.Gateway, s.OverHTTP1(t)} {
		for _, method := range methods {
			for _, path := range probes {
				if method == http.MethodGet || method == http.MethodHead {
					client.Expect(t, http.StatusOK, method+" "+path, "", anonymously)
				} else {
					client.Expect(t, http.StatusUnauthorized, method+" "+path, "", anonymously)
				}
			}

			for _, path := range others {
				client.Expect(t, http.StatusUnauthorized, method+" "+path, "", anonymously)
			}
		}

		client.Expect(t, http.StatusUnauthorized, "POST "+configMaps, servicetest.Named("intruder"), anonymously)

		wholeServer := client.Request(t, "OPTIONS /", "", anonymously)
		wholeServer.URL.Path, wholeServer.URL.Opaque = "", "*"

		if got := client.Send(t, wholeServer); got.Code != http.StatusUnauthorized {
			t.Errorf("OPTIONS * over %s: got %d, want 401", got.Protocol, got.Code)
		}
	}

	expectFields(t, s.get(t, "/version"), fields{"major": "1", "gitVersion": "v1.37.0+decklog.v0.0.0-test"})
}

func TestOnlyTheWholeTokenIsAccepted(t *testing.T) {
	t.Parallel()

	s := serve(t)
	inProtocol := func(token string) string {
		return "Sec-WebSocket-Protocol: v1, " + pipeline.BearerProtocol + base64.RawURLEncoding.EncodeToString([]byte(token))
	}

	for header, code := range map[string]int{
		"Authorization: Bearer " + s.Token:                  http.StatusOK,
		"Authorization: bearer  " + s.Token:                 http.StatusOK,
		inProtocol(s.Token):                                 http.StatusOK,
		"Authorization: Bearer":                             http.StatusUnauthorized,
		"Authorization: Bearer " + s.Token[:len(s.Token)-1]: http.StatusUnauthorized,
		"Authorization: Bearer " + s.Token + "x":            http.StatusUnauthorized,
		"Authorization: Basic " + s.Token:                   http.StatusUnauthorized,
		"Authorization: " + s.Token:                         http.StatusUnauthorized,
		"X-Remote-User: admin":                              http.StatusUnauthorized,
		inProtocol(""):                                      http.StatusUnauthorized,
		inProtocol("guess"):                                 http.StatusUnauthorized,
	} {
		if got := s.Expect(t, code, "GET "+configMaps, "", anonymously, header); strings.Contains(got.Body, s.Token) {
			t.Errorf("the reply to %q quotes the token", header)
		}
	}

	expectFields(t, s.Do(t, "GET /api", "", anonymously), fields{"kind": "Status", "reason": "Unauthorized", "code": "401"})

	// None of these may be ignored, which would run the request as the administrator.
	s.Expect(t, http.StatusForbidden, "GET "+configMaps, "", "Impersonate-User: nobody")

	for _, header := range []string{"Impersonate-Group: guests", "Impersonate-Uid: 7", "Impersonate-Extra-Scopes: user:info"} {
		s.Expect(t, http.StatusBadRequest, "GET "+configMaps, "", header)
	}
}
