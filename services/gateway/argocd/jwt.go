package argocd

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// issuer is how Argo CD's clients tell a local account from one at an identity provider.
const issuer = "argocd"

// claims describe a token to its holder. decklog never reads them back.
type claims struct {
	Issuer    string `json:"iss"`
	Subject   string `json:"sub"`
	ID        string `json:"jti"`
	IssuedAt  int64  `json:"iat"`
	NotBefore int64  `json:"nbf"`
	Expires   int64  `json:"exp"`
}

func newClaims(subject, id string, lifetime time.Duration) claims {
	now := time.Now()

	return claims{issuer, subject, id, now.Unix(), now.Unix(), now.Add(lifetime).Unix()}
}

// token returns a JWT, which is the form that Argo CD's clients expect. Like any other token it works because its
// hash is stored, so there is no key to leak: what stands in the place of a signature is its random secret.
func (c claims) token() string {
	secret := make([]byte, sha256.Size)
	_, _ = rand.Read(secret) // documented never to fail

	payload, _ := json.Marshal(c, jsontext.AllowInvalidUTF8(true)) // nothing else could fail
	encode := base64.RawURLEncoding.EncodeToString

	return encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(payload) + "." + encode(secret)
}
