package login

import (
	"cmp"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func addUser(call *pipeline.Call) error {
	// The decision asks again. Asking here spares the hasher.
	if err := call.Authorize(call.Store.Registry().Must(rbac.Users).Access("create", events.Key{}, "")); err != nil {
		return err
	}

	asked, err := readJSON[UserRequest](call, "name and password")
	if err != nil {
		return err
	}

	if err := checkLength(asked.Password); err != nil {
		return err
	}

	hash, err := hashPassword(call.Request().Context(), asked.Password)
	if err != nil {
		return err
	}

	call.IgnoreKey()

	if _, err := submit(call, user.AddLocal, rbac.Users, user.Local{Name: asked.Name, Hash: hash}); err != nil {
		return err
	}

	return call.NoContent(http.StatusCreated)
}

func (s *Server) changePassword(call *pipeline.Call) error {
	name := strings.TrimPrefix(call.Request().URL.Path, PasswordsPath)
	if name == "~" {
		name = call.Subject().Name
	}

	if err := oauth.AuthorizePassword(call.Reader(), name); err != nil {
		return err
	}

	asked, err := readJSON[PasswordRequest](call, "password and currentPassword")
	if err != nil {
		return err
	}

	if err := s.ChangePassword(call, name, asked); err != nil {
		return err
	}

	return call.NoContent(http.StatusNoContent)
}

// ChangePassword replaces a user's password, and ends the other logins that were made with the old one.
func (s *Server) ChangePassword(call *pipeline.Call, name string, asked PasswordRequest) error {
	change := oauth.PasswordChange{User: name}

	err := cmp.Or(oauth.AuthorizePassword(call.Reader(), name), checkLength(asked.Password))
	if err != nil {
		return err
	}

	if call.Authorize(oauth.PasswordAccess(name)) != nil {
		if change.Current, err = s.Confirm(call, asked.CurrentPassword); err != nil {
			return err
		}
	}

	if change.Hash, err = hashPassword(call.Request().Context(), asked.Password); err != nil {
		return err
	}

	call.IgnoreKey()

	for {
		step, err := submit(call, oauth.ChangePassword, rbac.AccessTokens, change)
		if err != nil || step.Get("done").Bool() {
			return err
		}
	}
}

// Confirm checks the caller's own password. A wrong one is no 401, which would tell the client that its token is dead.
func (s *Server) Confirm(call *pipeline.Call, password string) (*oauth.PasswordProof, error) {
	proof, err := s.checkPassword(call, call.Snapshot, call.Subject().Name, password)
	if apierrors.IsUnauthorized(err) {
		return nil, oauth.ErrWrongPassword
	}

	return proof, err
}

func mintToken(call *pipeline.Call) error {
	asked, err := readJSON[TokenRequest](call, "user, expiresIn and scopes")
	if err != nil {
		return err
	}

	token := NewToken()

	stored, err := Mint(call, oauth.Minting{
		TokenName: oauth.ObjectName(token), User: asked.User, ExpiresIn: asked.ExpiresIn, Scopes: asked.Scopes,
	})
	if err != nil {
		return err
	}

	return call.JSON(http.StatusCreated, TokenReply{
		Token: token, Name: stored.Key.Name, User: stored.Get("userName").Str, Expires: rbac.Expiry(stored).UTC(),
	})
}

// Mint stores a token that the caller asks for, and returns its object.
func Mint(call *pipeline.Call, minting oauth.Minting) (*kinds.Record, error) {
	return submit(call, oauth.Mint, rbac.AccessTokens, minting)
}

// readJSON refuses unknown fields: a misspelt "scopes" would give a token that can do everything.
func readJSON[Body any](call *pipeline.Call, fields string) (body Body, err error) {
	mediaType, data, err := call.Body()
	if err != nil {
		return body, err
	}

	// The decoder's own error could quote a password.
	if mediaType != document.JSON || json.Unmarshal(data, &body, json.RejectUnknownMembers(true)) != nil {
		return body, apierrors.NewBadRequest("the body must be an " + document.JSON + " object with no fields but " + fields)
	}

	return body, nil
}

// submit sends a command as the caller, and returns its answer or the object that it wrote last.
func submit[Payload any](
	call *pipeline.Call, action events.Action, resource string, payload Payload,
) (*kinds.Record, error) {
	command, err := newCommand(action, resource, payload)
	if err != nil {
		return nil, err
	}

	result, err := call.Submit(call.Store.Registry().Must(resource), command)
	if err != nil {
		return nil, err
	}

	if result.Repeated { // only a request for a token comes here with a key
		return nil, pipeline.ErrShownOnce
	}

	return result.Records[0], nil
}
