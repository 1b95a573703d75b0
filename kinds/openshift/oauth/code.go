package oauth

import (
	"regexp"
	"slices"

	oauthv1 "github.com/openshift/api/oauth/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Redeem exchanges a code for a token, once. Its payload is a [Redemption] and its answer an [Issued]. Only a
	// gateway can send it, as the [CodeHolder].
	Redeem events.Action = "redeem"
	// ChallengeMethod is the one form of PKCE there is.
	ChallengeMethod = "S256"

	// Codes is the resource of authorization codes.
	Codes       = "oauthauthorizetokens.oauth.openshift.io"
	codeSeconds = 300

	// clientUIDAnnotation keeps a code from a later client of the same name.
	clientUIDAnnotation = "decklog/client-uid"
)

// ErrInvalidCode is the one answer to a code that does not work, whatever the reason.
var ErrInvalidCode = apierrors.NewBadRequest(
	"the code is unknown, expired or used, or does not go with this client, redirect_uri or code_verifier")

var challengeShape = regexp.MustCompile(`^[\w-]{43}$`)

// IsChallenge reports whether a text can be the SHA-256 of a code verifier.
func IsChallenge(text string) bool { return challengeShape.MatchString(text) }

// Redemption is a token request from a client that has proved who it is, if it can.
type Redemption struct {
	Client ClientVersion `json:"client"`
	// CodeName, TokenName and CodeChallenge are hashes. The last is empty if no verifier was sent.
	CodeName      string `json:"codeName"`
	TokenName     string `json:"tokenName"`
	CodeChallenge string `json:"codeChallenge"`
	RedirectURI   string `json:"redirectURI"`
}

func codeKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: oauthv1.GroupVersion.WithKind("OAuthAuthorizeToken"),
		Plural:           "oauthauthorizetokens",
		Schema:           typed.New(typed.Rules[oauthv1.OAuthAuthorizeToken]{Default: defaultCode, Validate: validateCode}),
		ValidateName:     validateTokenName,
		OnlyVerbs:        []string{"create", "delete", "deletecollection", "get", "list", "watch"},
		Expires:          rbac.Expiry,
		Fields:           kinds.OwnPaths("clientName", userNamePath, "userUID"),
		Indexed:          []string{userNamePath},
		Columns:          tokenColumns(),
	}
}

func defaultCode(code *oauthv1.OAuthAuthorizeToken) {
	typed.Fill(&code.ExpiresIn, codeSeconds)

	if code.CodeChallenge != "" {
		typed.Fill(&code.CodeChallengeMethod, ChallengeMethod)
	}
}

func validateCode(code, _ *oauthv1.OAuthAuthorizeToken) field.ErrorList {
	return slices.Concat(
		validateParties(code.ClientName, code.UserName, code.UserUID),
		typed.If(code.ExpiresIn < 1 || code.ExpiresIn > codeSeconds,
			field.Invalid(field.NewPath("expiresIn"), code.ExpiresIn, "must be between 1 and 300 seconds")),
		typed.Optional(field.NewPath("redirectURI"), code.RedirectURI, redirectProblems),
		typed.If(code.CodeChallenge != "" && !IsChallenge(code.CodeChallenge),
			field.Invalid(field.NewPath("codeChallenge"), code.CodeChallenge, "must be an unpadded base64url SHA-256")),
		typed.OneOf(field.NewPath("codeChallengeMethod"), code.CodeChallengeMethod, ChallengeMethod),
		validateTokenScopes(code.Scopes),
	)
}

// CodeHolder returns the user that a code was issued for, whether or not it has been redeemed, or "".
func CodeHolder(view kinds.View, codeName string) string {
	if code := view.Get(events.Key{Resource: Codes, Name: codeName}); code != nil {
		return code.Get(userNamePath).Str
	}

	if token := redeemedFor(view, codeName); token != nil {
		return token.Get(userNamePath).Str
	}

	return ""
}

func redeemedFor(view kinds.View, codeName string) *kinds.Record {
	for token := range view.Scan(kinds.Query{
		Scope: events.Scope{Resource: rbac.AccessTokens}, Term: kinds.FieldTerm(codePath, codeName),
	}) {
		return token
	}

	return nil
}

func redeem(tx kinds.Transaction, request *Redemption) error {
	client, err := request.Client.find(tx)
	if err != nil {
		return err
	}

	// Two parties have held this code, and there is no telling which of them has the token.
	if token := redeemedFor(tx, request.CodeName); token != nil && token.Get("clientName").Str == client.Name {
		if err := tx.Delete(token.Key); err != nil {
			return err
		}

		return answerIssued(tx, Issued{Replayed: true})
	}

	record := tx.Get(events.Key{Resource: Codes, Name: request.CodeName})
	if record == nil || record.Deleting || !tx.Now().Before(rbac.Expiry(record)) {
		return ErrInvalidCode
	}

	code := typed.Read[oauthv1.OAuthAuthorizeToken](record)
	account := tx.Get(rbac.Account(code.UserName))

	if account == nil || account.Deleting || account.UID != code.UserUID || !request.fits(code, client) {
		return ErrInvalidCode
	}

	if err := tx.Delete(record.Key); err != nil {
		return err
	}

	return grant(tx, client, account, &oauthv1.OAuthAccessToken{
		ObjectMeta: tokenMetadata(request.TokenName, providerOf(record)),
		Scopes:     code.Scopes, RedirectURI: code.RedirectURI, AuthorizeToken: code.Name,
	})
}

// fits also refuses a verifier for a code that has no challenge, since someone may have stripped that off.
func (r *Redemption) fits(code *oauthv1.OAuthAuthorizeToken, client *Client) bool {
	clientUID, isBound := code.Annotations[clientUIDAnnotation]

	return code.ClientName == client.Name && (!isBound || clientUID == string(client.UID)) && client.MayAskFor(code.Scopes) &&
		(code.RedirectURI == "" || code.RedirectURI == r.RedirectURI) &&
		code.CodeChallenge == r.CodeChallenge && (code.CodeChallenge != "" || !client.IsPublic())
}
