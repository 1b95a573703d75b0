package argocd

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/pipeline"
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

// lifetimeFor returns how long a token that is asked for will last, which its claims must say before it is stored.
// To Argo CD no seconds mean for ever, and here the most that there is. Unless the caller is entitled to issue tokens
// for others too, the new one ends with the caller's own.
func lifetimeFor(call *pipeline.Call, seconds int64, isEntitled bool) (time.Duration, error) {
	if seconds < 0 || seconds > int64(oauth.MaxLifetime.Seconds()) {
		return 0, apierrors.NewBadRequest("expiresIn must be between 1 second and 366 days, or 0 for the longest")
	}

	lifetime := cmp.Or(time.Duration(seconds)*time.Second, oauth.MaxLifetime)
	if !isEntitled {
		lifetime = min(lifetime, max(time.Until(call.Subject().Expires).Truncate(time.Second), time.Second))
	}

	return lifetime, nil
}
