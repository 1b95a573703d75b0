package source

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-git/go-git/v5/plumbing/format/pktline"
	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}

	return key
})

func appKeyPEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

func TestTrustInACertificateIsOneRepositorysAlone(t *testing.T) {
	git, f := sourcetest.NewGit(t, sourcetest.WithTLS()), newFetcher(t)
	git.Commit(files{"a": "1"})

	trusting, insecure, elsewhere := at(git.URL), at(git.URL), at(git.URL)
	trusting.Authorities = map[string]string{"127.0.0.1": git.Authority}
	insecure.Repository.Insecure = true
	elsewhere.Authorities = map[string]string{"example.com": git.Authority}

	holds(t, f, trusting, whole, "", files{"a": "1"})
	holds(t, f, insecure, whole, "", files{"a": "1"})
	says(t, failure(t, f, at(git.URL), whole, ""), "certificate")
	says(t, failure(t, f, elsewhere, whole, ""), "certificate")
}

func serveToCertified(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()

	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	server.StartTLS()
	t.Cleanup(server.Close)

	return server.URL
}

func TestCredentialsDoNotFollowARedirectToAnotherServer(t *testing.T) {
	git, f := sourcetest.NewGit(t), newFetcher(t)
	git.Commit(files{"a": "1"})

	relay := relayTo(t, git.URL)
	other := serveToCertified(t, func(w http.ResponseWriter, r *http.Request) {
		same(t, r.Header.Get("Authorization"), "")
		same(t, len(r.TLS.PeerCertificates), 0)
		relay(w, r)
	})
	own := serveToCertified(t, func(w http.ResponseWriter, r *http.Request) {
		same(t, r.Header.Get("Authorization"), "Bearer "+password)
		same(t, len(r.TLS.PeerCertificates), 1)

		moved := map[string]string{"/renamed/info/refs": "", "/moved/info/refs": other, "/plain/info/refs": strings.TrimSuffix(git.URL, "/repository.git")}
		if to, found := moved[r.URL.Path]; found {
			http.Redirect(w, r, to+"/repository.git/info/refs?"+r.URL.RawQuery, http.StatusMovedPermanently)
		} else {
			relay(w, r)
		}
	})

	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, appKey().Public(), appKey())
	check(t, err)

	access := at("")
	settings := &access.Repository
	settings.Insecure, settings.BearerToken, settings.TLSClientCertKey = true, password, appKeyPEM()
	settings.TLSClientCertData = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}))

	for _, path := range []string{"/repository.git", "/renamed", "/moved"} {
		settings.Repo = own + path
		holds(t, f, access, whole, "", files{"a": "1"})
	}

	settings.Repo = own + "/plain"
	says(t, failure(t, f, access, whole, ""), "from HTTPS to plain HTTP")
}

func TestAGitHubAppSignsInOnce(t *testing.T) {
	var issued atomic.Int32

	git, f := sourcetest.NewGit(t, sourcetest.WithPassword("x-access-token", password)), newFetcher(t)
	git.Commit(files{"a": "1"})

	access := at(git.URL)
	access.Repository.GithubAppID, access.Repository.GithubAppPrivateKey = 7, appKeyPEM()
	access.Repository.GithubAppEnterpriseBaseURL = serve(t, func(w http.ResponseWriter, r *http.Request) {
		var claims jwt.Claims

		token, err := jwt.ParseSigned(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), []jose.SignatureAlgorithm{jose.RS256})

		switch route := r.Method + " " + r.URL.Path; {
		case err != nil || token.Claims(appKey().Public(), &claims) != nil || claims.Validate(jwt.Expected{Issuer: "7", Time: time.Now()}) != nil:
			w.WriteHeader(http.StatusUnauthorized)
		case route == "GET /api/v3/repos/repository/installation":
			fmt.Fprint(w, `{"id": 9}`)
		case route == "POST /api/v3/app/installations/9/access_tokens":
			issued.Add(1)
			fmt.Fprintf(w, `{"token": %q}`, password)
		default:
			http.NotFound(w, r)
		}
	}) + "/api/v3"

	holds(t, f, access, whole, "", files{"a": "1"})
	check(t, f.Check(t.Context(), access))
	same(t, issued.Load(), 1)

	access.Repository.GithubAppInstallationID = 9
	check(t, f.Check(t.Context(), access))

	access.Repository.GithubAppID = 8
	is(t, f.Check(t.Context(), access), ErrDenied)

	access.Repository.GithubAppPrivateKey = "no key"
	says(t, f.Check(t.Context(), access), "not an RSA key")
}

func TestNoErrorHoldsACredential(t *testing.T) {
	f := newFetcher(t)
	echo := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_, given, _ := r.BasicAuth()
		w.Header().Set("Content-Type", "application/x-git-upload-pack-advertisement")
		check(t, pktline.NewEncoder(w).Encodef("ERR \x1b[2J %s %s", given, r.Header.Get("Authorization")))
	})
	signing := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "http://unknown.test/?signature="+password, http.StatusFound)
	})
	says(t, f.Check(t.Context(), signedIn(echo)), " [2J *** Basic ***")

	badKey := at("git@unknown.test:a")
	badKey.Repository.SSHPrivateKey = "-----BEGIN " + password + "-----\n-----END " + password + "-----\n"

	for _, access := range []Access{
		at(signing), badKey, at("https://user:" + password + "@unknown.test/a"), at("https://" + password + "@unknown.test/a"),
		at("https://user:" + password + "/a@unknown.test"), at("https://unknown.test/a?token=" + password), at("user:" + password + "@unknown.test/a"),
	} {
		for _, err := range []error{failure(t, f, access, whole, ""), failure(t, f, access, web, "")} {
			if err == nil || strings.Contains(err.Error(), password) {
				t.Errorf("got the error %v", err)
			}
		}
	}
}
