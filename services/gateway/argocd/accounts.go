package argocd

import (
	"cmp"
	"errors"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/login"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

func serveAccounts(server *rpc.Server, logins *login.Server) {
	const service = "account.AccountService/"

	rpc.Unary(server, service+"ListAccounts", listAccounts, "GET /api/v1/account")
	rpc.Unary(server, service+"GetAccount", getAccount, "GET /api/v1/account/{name}")
	rpc.Unary(server, service+"CreateToken", createAccountToken, "POST /api/v1/account/{name}/token *")
	rpc.Unary(server, service+"DeleteToken", deleteAccountToken, "DELETE /api/v1/account/{name}/token/{id}")
	rpc.Unary(server, service+"CanI", canI, "GET /api/v1/account/can-i/{resource}/{action}/{subresource}")
	rpc.Unary(server, service+"UpdatePassword",
		func(call *pipeline.Call, request *message.PasswordRequest) (message.JSON[message.Empty], error) {
			return updatePassword(call, logins, request)
		}, "PUT /api/v1/account/password *")
}

func listAccounts(call *pipeline.Call, _ *message.Empty) (message.JSON[message.Accounts], error) {
	var (
		get      = userAccess(call, "get", "")
		seesAll  = call.Authorize(userAccess(call, "list", "")) == nil || call.Authorize(get) == nil
		named    = rbac.Names(call.Reader(), get)
		accounts message.Accounts
	)

	if named.Has("~") {
		named.Insert(call.Subject().Name)
	}

	for account := range call.Snapshot.Scan(kinds.Query{Scope: events.Scope{Resource: rbac.Users}}) {
		if seesAll || named.Has(account.Key.Name) {
			accounts.Items = append(accounts.Items, accountOf(call, account))
		}
	}

	return message.Encode(&accounts)
}

func getAccount(call *pipeline.Call, query *message.AccountQuery) (message.JSON[message.Account], error) {
	if !maySeeAccount(call, query.Name) {
		return nil, accountDenied("get", query.Name)
	}

	account, err := findAccount(call, query.Name)
	if err != nil {
		return nil, err
	}

	return message.Encode(new(accountOf(call, account)))
}

func maySeeAccount(call *pipeline.Call, name string) bool {
	return rbac.Allows(call.Reader(), userAccess(call, "get", name)) ||
		name == call.Subject().Name && rbac.Allows(call.Reader(), userAccess(call, "get", "~"))
}

func userAccess(call *pipeline.Call, verb, name string) kinds.Access {
	return call.Store.Registry().Must(rbac.Users).Access(verb, events.Key{Name: name}, "")
}

// mayOnTokens reports whether the caller may apply a verb to an account's tokens: to anyone's, or to its own.
func mayOnTokens(call *pipeline.Call, verb, name string) bool {
	all, own := oauth.TokenAccess(verb), oauth.TokenAccess(verb)
	own.Resource = "user" + all.Resource

	return rbac.Allows(call.Reader(), all) || name == call.Subject().Name && rbac.Allows(call.Reader(), own)
}

func findAccount(call *pipeline.Call, name string) (*kinds.Record, error) {
	if account := call.Snapshot.Get(events.Key{Resource: rbac.Users, Name: name}); account != nil {
		return account, nil
	}

	return nil, refuse.NotFoundf("account '%s' does not exist", name)
}

func accountDenied(action, name string) error {
	return refuse.Forbiddenf("permission denied for account %s with action %s", name, action)
}

// accountOf lists the newest token first, and none of those that logins gave.
func accountOf(call *pipeline.Call, account *kinds.Record) message.Account {
	shown := message.Account{Name: account.Key.Name, Enabled: !account.Deleting, Capabilities: []string{"apiKey"}}

	if user.PasswordHash(call.Snapshot, shown.Name) != "" {
		shown.Capabilities = append(shown.Capabilities, "login")
	}

	if mayOnTokens(call, "list", shown.Name) {
		for _, token := range oauth.Minted(call.Snapshot, account) {
			expires := rbac.Expiry(token).Unix()
			shown.Tokens = append(shown.Tokens,
				message.AccountToken{ID: oauth.IDOf(token), IssuedAt: expires - token.Get("expiresIn").Int(), Expires: expires})
		}
	}

	slices.SortStableFunc(shown.Tokens, func(a, b message.AccountToken) int { return cmp.Compare(b.IssuedAt, a.IssuedAt) })

	return shown
}

func createAccountToken(call *pipeline.Call, request *message.AccountTokenCreateRequest) (newToken, error) {
	name, isEntitled := cmp.Or(request.Name, call.Subject().Name), call.Authorize(oauth.TokenAccess("create")) == nil
	if !isEntitled && !oauth.IsInPerson(call.Subject(), name) {
		return nil, accountDenied("update", name)
	}

	if _, err := findAccount(call, name); err != nil {
		return nil, err
	}

	lifetime, err := lifetimeFor(call, request.ExpiresIn, isEntitled)
	if err != nil {
		return nil, err
	}

	claims := newClaims(name+":apiKey", cmp.Or(request.ID, string(uuid.NewUUID())), lifetime)
	token := claims.token()

	_, err = login.Mint(call,
		oauth.Minting{TokenName: oauth.ObjectName(token), User: name, ExpiresIn: int64(lifetime.Seconds()), ID: claims.ID})
	if err != nil {
		return nil, err
	}

	return handOver(call, token)
}

func deleteAccountToken(
	call *pipeline.Call, request *message.AccountTokenDeleteRequest,
) (message.JSON[message.Empty], error) {
	if !mayOnTokens(call, "delete", request.Name) {
		return nil, accountDenied("update", request.Name)
	}

	account, err := findAccount(call, request.Name)
	if err != nil {
		return nil, err
	}

	for _, token := range oauth.Minted(call.Snapshot, account) {
		if oauth.IDOf(token) != request.ID {
			continue
		}

		if err := revokeToken(call, token.Key.Name); err != nil {
			return nil, err
		}

		return message.Encode(&message.Empty{})
	}

	return nil, refuse.NotFoundf("token with id '%s' does not exist", request.ID)
}

func updatePassword(
	call *pipeline.Call, logins *login.Server, request *message.PasswordRequest,
) (message.JSON[message.Empty], error) {
	name := cmp.Or(request.Name, call.Subject().Name)
	if oauth.AuthorizePassword(call.Reader(), name) != nil {
		return nil, accountDenied("update", name)
	}

	var err error

	// The CLI asks even an administrator for a password, and a wrong one must not seem to have been right.
	if request.CurrentPassword != "" && call.Authorize(oauth.PasswordAccess(name)) == nil {
		_, err = logins.Confirm(call, request.CurrentPassword)
	}

	if err == nil {
		err = logins.ChangePassword(call, name,
			login.PasswordRequest{Password: request.NewPassword, CurrentPassword: request.CurrentPassword})
	}

	if errors.Is(err, oauth.ErrWrongPassword) {
		return nil, apierrors.NewBadRequest("current password does not match")
	} else if err != nil {
		return nil, err
	}

	return message.Encode(&message.Empty{})
}
