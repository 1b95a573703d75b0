package login_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"

	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/servicetest"
)

const providerSecret = "the-providers-client-secret"

type claims map[string]any

// provider is an OpenID Connect provider on loopback, at which anyone is whoever the test says.
type provider struct {
	*httptest.Server

	key    *ecdsa.PrivateKey
	isDown atomic.Bool
	// grants holds a grant for each code that has not been redeemed.
	grants sync.Map
}

type grant struct {
	request url.Values
	idToken string
}

func newKey(t *testing.T) *ecdsa.PrivateKey {
	t.Helper()

	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	servicetest.Check(t, err)

	return key
}

func newProvider(t *testing.T) *provider {
	t.Helper()

	p := &provider{key: newKey(t)}
	keys, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public()}}})
	servicetest.Check(t, err)

	p.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")

		switch {
		case p.isDown.Load():
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/keys":
			_, _ = w.Write(keys)
		case r.URL.Path == "/token":
			p.redeem(w, r)
		default:
			fmt.Fprintf(w, `{"issuer":"%[1]s","authorization_endpoint":"%[1]s/auth","token_endpoint":"%[1]s/token",
				"jwks_uri":"%[1]s/keys","id_token_signing_alg_values_supported":["ES256"]}`, "https://"+r.Host)
		}
	}))
	t.Cleanup(p.Close)

	return p
}

func (p *provider) config() login.Config {
	roots := x509.NewCertPool()
	roots.AddCert(p.Certificate())

	return login.Config{OIDC: &login.OIDC{Name: "corp", Issuer: p.URL, ClientID: "decklog", ClientSecret: providerSecret, RootCAs: roots}}
}

func (p *provider) redeem(w http.ResponseWriter, r *http.Request) {
	found, _ := p.grants.LoadAndDelete(r.FormValue("code"))
	granted, _ := found.(grant)

	if _, secret, _ := r.BasicAuth(); secret != providerSecret || r.FormValue("redirect_uri") != granted.request.Get("redirect_uri") ||
		oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != granted.request.Get("code_challenge") {
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprintf(w, `{"error":"invalid_grant","error_description":%q}`, r.Form.Encode())

		return
	}

	fmt.Fprintf(w, `{"access_token":"unused","token_type":"Bearer","id_token":%q}`, granted.idToken)
}

// approve stands for a login at the provider. It returns the path and query to which the browser is sent back.
func (p *provider) approve(t *testing.T, redirect reply, key *ecdsa.PrivateKey, person claims) string {
	t.Helper()

	request := sentBack(t, redirect)
	expect(t, "the scopes", request.Get("scope"), "email openid profile")

	all := claims{"iss": p.URL, "aud": "decklog", "exp": time.Now().Add(time.Hour).Unix(), "nonce": request.Get("nonce")}
	maps.Copy(all, person)

	payload, err := json.Marshal(all)
	servicetest.Check(t, err)
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: key}, nil)
	servicetest.Check(t, err)
	signed, err := signer.Sign(payload)
	servicetest.Check(t, err)
	idToken, err := signed.CompactSerialize()
	servicetest.Check(t, err)

	code := rand.Text()
	p.grants.Store(code, grant{request, idToken})

	return login.CallbackPath + "?state=" + request.Get("state") + "&code=" + code
}

// leave takes a browser as far as the redirect to the provider.
func (b *browser) leave(s *server) reply {
	b.t.Helper()

	return b.submit(http.StatusSeeOther, s, b.open(http.StatusOK, s.URL+"/oauth/token/request"), "choice=provider")
}

// logIn goes through a whole login, and returns the page on which it ends.
func (p *provider) logIn(t *testing.T, s *server, code int, person claims) reply {
	t.Helper()

	b := s.browser(t)

	return b.open(code, s.URL+p.approve(t, b.leave(s), p.key, person))
}
