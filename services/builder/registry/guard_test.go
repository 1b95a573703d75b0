package registry_test

import (
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/empty"

	"github.com/decklog/decklog/services/builder/registry"
	"github.com/decklog/decklog/services/builder/registry/registrytest"
)

// redirecting serves a registry that sends every request for content to another host.
func redirecting(t *testing.T, to string) string {
	t.Helper()

	return registrytest.Serve(t, func(writer http.ResponseWriter, request *http.Request) {
		if request.URL.Path != "/v2/" {
			http.Redirect(writer, request, "http://"+to+request.URL.Path, http.StatusTemporaryRedirect)
		}
	})
}

func TestVerifiedTLSIsRequiredUnlessWaived(t *testing.T) {
	t.Parallel()

	plain := registrytest.New(t)
	digest := plain.Push("team/app:1", "1")

	secure := httptest.NewUnstartedServer(plain.Contents)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	t.Cleanup(secure.Close)

	trusted := registry.Config{Authorities: x509.NewCertPool()}
	trusted.Authorities.AddCert(secure.Certificate())

	overTLS := secure.Listener.Addr().String() + "/team/app:1"

	attempt{}.fails(t, plain.Host+"/team/app:1", "plain HTTP")
	attempt{}.fails(t, named("registry.test", plain.Host)+"/team/app:1", "plain HTTP")
	attempt{}.fails(t, overTLS, "certificate")
	attempt{config: trusted}.finds(t, overTLS, digest)
	attempt{policy: insecure}.finds(t, overTLS, digest)
	attempt{terms: registry.Terms{Insecure: true}}.finds(t, plain.Host+"/team/app:1", digest)
}

func TestEveryConnectionPassesTheGuard(t *testing.T) {
	t.Parallel()

	challenging := registrytest.Serve(t, func(writer http.ResponseWriter, _ *http.Request) {
		writer.Header().Set("WWW-Authenticate", `Bearer realm="http://link-local.test/token"`)
		writer.WriteHeader(http.StatusUnauthorized)
	})

	for _, host := range []string{"link-local.test", redirecting(t, "link-local.test"), challenging} {
		attempt{policy: insecure}.fails(t, host+"/team/app:1", "link-local and metadata addresses")
	}
}

func TestARedirectTakesNoCredentialsAlong(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digest := server.Push("team/app:1", "1")

	front := redirecting(t, registrytest.Serve(t, func(writer http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Error("another server was sent the credentials")
		}

		server.Contents.ServeHTTP(writer, request)
	}))

	attempt{policy: insecure, keys: keysOf(t, login(front, "x"))}.finds(t, front+"/team/app:1", digest)
}

func TestATokenIsFetchedWithTheKey(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digest := server.Push("team/app:1", "1")

	host := registrytest.Serve(t, func(writer http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case request.URL.Path == "/token" && password == "right":
			fmt.Fprint(writer, `{"token":"granted"}`)
		case request.URL.Path == "/token":
			http.Error(writer, secretWords, http.StatusUnauthorized)
		case request.Header.Get("Authorization") == "Bearer granted":
			server.Contents.ServeHTTP(writer, request)
		default:
			writer.Header().Set("WWW-Authenticate", `Bearer realm="http://`+request.Host+`/token"`)
			writer.WriteHeader(http.StatusUnauthorized)
		}
	})

	attempt{policy: insecure, keys: keysOf(t, login(host, "wrong"))}.fails(t, host+"/team/app:1", "denies access")
	attempt{policy: insecure, keys: keysOf(t, login(host, "wrong"), login(host, "right"))}.finds(t, host+"/team/app:1", digest)
}

func TestTheInternalRegistryIsFenced(t *testing.T) {
	t.Parallel()

	internal := registrytest.New(t)
	own, _ := internal.Push("shop/app:1", "1"), internal.Push("bank/app:1", "2")
	fenced := attempt{policy: insecure}
	fenced.terms.Fence = registry.Fence{Hosts: []string{internal.Host}, Open: []string{"shop/app"}}

	fenced.finds(t, internal.Host+"/shop/app:1", own)
	fenced.fails(t, internal.Host+"/bank/app:1", "another project's")
	fenced.fails(t, redirecting(t, internal.Host)+"/bank/app:1", "another project's")
	fenced.fails(t, named("alias.test", internal.Host)+"/bank/app:1", "its own name")
	fenced.fails(t, strings.Replace(internal.Host, ":", ":0", 1)+"/bank/app:1", "its own name")

	if reads := internal.Reads("bank/app:1"); reads > 0 {
		t.Errorf("the other project's image was read %d times", reads)
	}
}

func TestWhatAServerSaysIsCheckedAndNotRepeated(t *testing.T) {
	t.Parallel()

	server := registrytest.New(t)
	digest := server.Push("team/app:1", "1")
	server.Push("team/app:large", strings.Repeat("x", 300<<10))

	saying := func(code int, mediaType, body string) http.HandlerFunc {
		return func(writer http.ResponseWriter, _ *http.Request) {
			writer.Header().Set("Content-Type", mediaType)
			writer.Header().Set("Docker-Content-Digest", digest)
			writer.WriteHeader(code)
			fmt.Fprint(writer, body)
		}
	}

	for _, c := range []struct {
		path, image, why string
		reply            http.HandlerFunc
	}{
		{"/v2/", ":1", "HTTP status 500", saying(500, "", secretWords)},
		{"manifests", ":1", "HTTP status 400", saying(400, "", `{"errors":[{"code":"`+secretWords+`"}]}`)},
		{"manifests", ":1", "no container image", saying(200, secretWords, secretWords)},
		{"manifests", "@" + digest, "does not match its digest", saying(200, "", `{}`)},
		{"manifests", "@" + digest, "no container image", saying(200, "application/vnd.docker.distribution.manifest.v1+prettyjws", `{}`)},
		{"blobs", ":1", "does not match its digest", saying(200, "", `{"author":"`+secretWords+`"}`)},
		{"manifests", ":1", "larger than 4 MiB", saying(200, "", strings.Repeat(" ", 5<<20))},
		{"nothing", ":large", "larger than 256 KiB", nil},
		{"manifests", ":1", "redirects more than", http.RedirectHandler("/v2/team/app/manifests/1", http.StatusFound).ServeHTTP},
	} {
		host := registrytest.Serve(t, func(writer http.ResponseWriter, request *http.Request) {
			if strings.Contains(request.URL.Path, c.path) {
				c.reply(writer, request)
			} else {
				server.Contents.ServeHTTP(writer, request)
			}
		})

		attempt{policy: insecure}.fails(t, host+"/team/app"+c.image, c.why)
	}
}

func TestAPushIsNotRedirectedIntoTheInternalRegistry(t *testing.T) {
	t.Parallel()

	internal := registrytest.New(t)
	digest, host := internal.Push("openshift/ruby:3", "1"), named("registry.test", internal.Host)
	lure := redirecting(t, host)

	transfer := registry.New(registry.Config{Insecure: []string{lure}, Guard: mockNetwork(t)}).
		Transfer(nil, registry.Fence{Hosts: []string{host}, Open: []string{"openshift"}})
	defer transfer.Close()

	if _, err := transfer.Push(t.Context(), lure+"/openshift/ruby:3", empty.Image); err == nil {
		t.Error("the push was accepted")
	}

	attempt{policy: insecure}.finds(t, internal.Host+"/openshift/ruby:3", digest)
}
