package oauth

import (
	"errors"

	oauthv1 "github.com/openshift/api/oauth/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// LogIn gives a client a token, or a code, for the command's actor. Its payload is a [Login] and its answer an
// [Issued]. Only a gateway can send it, and the decision checks that what the gateway relied on still stands.
const LogIn events.Action = "log-in"

// Login is a request that a gateway has found in order, from someone who has proved who they are.
type Login struct {
	// One of these is the proof.
	Password *PasswordProof `json:"password,omitzero"`
	External *user.External `json:"external,omitzero"`

	Client ClientVersion `json:"client"`
	Scopes []string      `json:"scopes"`
	// RedirectURI is empty if the client left it out.
	RedirectURI string `json:"redirectURI"`
	// Prompted means that the user was shown the client and the scopes before logging in.
	Prompted bool `json:"prompted"`

	// Name is the hash of the token or, if AsCode, of the code.
	Name          string `json:"name"`
	AsCode        bool   `json:"asCode"`
	CodeChallenge string `json:"codeChallenge"`
}

// PasswordProof is what a password was found to match.
type PasswordProof struct {
	UserUID string `json:"userUID"`
	Hash    string `json:"hash"`
}

// Issued describes the token that a command stored.
type Issued struct {
	Kind      string   `json:"kind"`
	Scopes    []string `json:"scopes"`
	ExpiresIn int64    `json:"expiresIn"`
	// Replayed means that none was: the code had been used before, and the token from then is now revoked.
	Replayed bool `json:"replayed"`
}

// ProofOf returns what a user's password must match, or nil if that user has none.
func ProofOf(view kinds.View, name string) *PasswordProof {
	hash := user.PasswordHash(view, name)
	if hash == "" {
		return nil
	}

	return &PasswordProof{UserUID: user.Of(view, user.LocalProvider+":"+name).UID, Hash: hash}
}

func (p *PasswordProof) stands(view kinds.View, name string) bool {
	current := ProofOf(view, name)

	return p != nil && current != nil && *p == *current
}

func logIn(tx kinds.Transaction, login *Login) error {
	client, err := login.Client.find(tx)
	if err != nil {
		return err
	}

	provider, err := checkProof(tx, login)
	if err != nil {
		return err
	}

	account := tx.Get(rbac.Account(tx.Subject().Name))

	if err := obtainConsent(tx, client, account, login); err != nil {
		return err
	}

	if login.AsCode {
		return issueCode(tx, client, account, login, provider)
	}

	return grant(tx, client, account, &oauthv1.OAuthAccessToken{
		ObjectMeta: tokenMetadata(login.Name, provider), Scopes: login.Scopes, RedirectURI: login.RedirectURI,
	})
}

// checkProof returns who vouches for the actor, whose User exists from then on.
func checkProof(tx kinds.Transaction, login *Login) (provider string, err error) {
	actor := tx.Subject().Name

	if login.External == nil {
		if !login.Password.stands(tx, actor) {
			return "", rbac.ErrUnauthenticated
		}

		return user.LocalProvider, nil
	}

	name, err := login.External.UserName(tx)
	if err != nil {
		return "", err
	}

	if name != actor {
		return "", changed("users", actor)
	}

	return login.External.Provider, login.External.Record(tx, name)
}

// grant issues a token to a client.
func grant(tx kinds.Transaction, client *Client, account *kinds.Record, token *oauthv1.OAuthAccessToken) error {
	token.ClientName, token.ExpiresIn = client.Name, client.TokenSeconds()

	if err := issue(tx, account, token); err != nil {
		return err
	}

	return answerIssued(tx, Issued{Scopes: token.Scopes, ExpiresIn: token.ExpiresIn})
}

func issueCode(tx kinds.Transaction, client *Client, account *kinds.Record, login *Login, provider string) error {
	code := &oauthv1.OAuthAuthorizeToken{
		ObjectMeta: tokenMetadata(login.Name, provider), ClientName: client.Name, UserName: account.Key.Name, UserUID: account.UID,
		Scopes: login.Scopes, RedirectURI: login.RedirectURI, CodeChallenge: login.CodeChallenge,
	}
	code.Annotations[clientUIDAnnotation] = string(client.UID)

	if err := tx.Create(tx.Registry().Must(Codes), typed.Object(code)); err != nil {
		return err
	}

	return answerIssued(tx, Issued{})
}

func answerIssued(tx kinds.Transaction, issued Issued) error {
	issued.Kind = "Issued"

	return kinds.AnswerWith(tx, issued)
}

func changed(resource, name string) error {
	return apierrors.NewConflict(oauthv1.Resource(resource), name, errors.New("it changed during the login; try again"))
}
