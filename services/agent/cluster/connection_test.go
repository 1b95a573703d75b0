package cluster

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/dial"
	"github.com/decklog/decklog/services/servicetest"
)

func says(t *testing.T, err error, want string) {
	t.Helper()

	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// The pool of this test has no network: it neither looks up a name nor opens a socket.
func TestNoRegistrationLeadsToAForbiddenAddress(t *testing.T) {
	pool := NewPool(t.Context(), Config{})
	pool.guard = dial.Guard{
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("169.254.169.254")}, nil
		},
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("%s was to be dialled", address)

			return nil, errors.New("not dialled")
		},
	}

	for _, host := range []string{"169.254.169.254", "[fe80::1]", "inside.test", "metadata.google.internal"} {
		for _, registered := range []message.Cluster{
			{Server: "https://" + host},
			{Server: "https://" + host, Config: message.ClusterConfig{ProxyURL: "http://127.0.0.1:1"}},
			{Server: "https://127.0.0.1:1", Config: message.ClusterConfig{ProxyURL: "http://" + host}},
		} {
			if _, err := pool.Connect(t.Context(), registered); !errors.Is(err, dial.ErrForbiddenAddress) {
				t.Errorf("%+v gives %v", registered, err)
			}
		}
	}
}

func TestRegistrationsThatAreRefused(t *testing.T) {
	pool := NewPool(t.Context(), Config{AllowExec: []string{"allowed"}})
	with := func(config message.ClusterConfig) message.Cluster {
		return message.Cluster{Server: "https://127.0.0.1:1", Config: config}
	}

	for want, registered := range map[string]message.Cluster{
		"no cluster of its own": {Server: argocd.InClusterServer},
		"http or https URL":     {Server: "file:///etc/kubeconfig"},
		"without a user":        {Server: "https://a:hunter2@127.0.0.1:1"},
		"proxyUrl must be":      with(message.ClusterConfig{ProxyURL: "http://a:hunter2@["}),
		`running "sh"`:          with(message.ClusterConfig{ExecProviderConfig: &message.ExecProviderConfig{Command: "sh"}}),
		awsProgram:              with(message.ClusterConfig{AWSAuthConfig: &message.AWSAuthConfig{}}),
		"LD_PRELOAD": with(message.ClusterConfig{
			ExecProviderConfig: &message.ExecProviderConfig{Command: "allowed", Env: map[string]string{"LD_PRELOAD": "x"}},
		}),
		"cannot be used": with(message.ClusterConfig{TLSClientConfig: message.TLSClientConfig{CertData: []byte("x"), KeyData: []byte("hunter2")}}),
	} {
		_, err := pool.lease(&registered)
		if says(t, err, want); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a password is quoted: %v", err)
		}
	}
}

func TestCredentialsReachTheirServerAndNoOther(t *testing.T) {
	var presented atomic.Value

	other := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer other.Close()

	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		presented.Store(r.Header.Get("Authorization"))
		http.Redirect(w, r, other.URL, http.StatusFound)
	}))
	defer server.Close()

	program := filepath.Join(t.TempDir(), "login")
	servicetest.Check(t, os.WriteFile(program, []byte("#!/bin/sh\n"+
		`echo '{"apiVersion":"`+execAPIVersion+`","kind":"ExecCredential","status":{"token":"'$1$SUFFIX'"}}'`), 0o700))

	for want, config := range map[string]message.ClusterConfig{
		"Bearer t":   {BearerToken: "t"},
		"Basic YTpi": {Username: "a", Password: "b"},
		"Bearer xz":  {ExecProviderConfig: &message.ExecProviderConfig{Command: program, Args: []string{"x"}, Env: map[string]string{"SUFFIX": "z"}}},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		config.TLSClientConfig.Insecure = true

		_, err := NewPool(ctx, Config{AllowExec: []string{program}}).Connect(ctx, message.Cluster{Server: server.URL, Config: config})
		if cancel(); !errors.Is(err, errRedirect) || presented.Load() != want {
			t.Errorf("presented %q for %q, and got %v", presented.Load(), want, err)
		}
	}

	_, err := NewPool(t.Context(), Config{}).Connect(t.Context(), message.Cluster{Server: server.URL})
	says(t, err, "certificate")
}
