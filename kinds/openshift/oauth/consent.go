package oauth

import (
	"errors"
	"slices"

	oauthv1 "github.com/openshift/api/oauth/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	consents = "oauthclientauthorizations.oauth.openshift.io"
	// Consented is the event of a user letting a client have further scopes.
	Consented events.Type = "Consented"
)

func consentKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: oauthv1.GroupVersion.WithKind("OAuthClientAuthorization"),
		Plural:           "oauthclientauthorizations",
		Schema: typed.New(typed.Rules[oauthv1.OAuthClientAuthorization]{
			Prepare: nameConsent, Validate: validateConsent,
		}),
		ValidateName:     kinds.PathSegmentName,
		CreatesOnReplace: true,
		Fields:           kinds.OwnPaths("clientName", userNamePath, "userUID"),
		Columns: []kinds.Column{
			kinds.NameColumn(),
			kinds.TextColumn("User Name", "Who agreed.", userNamePath, ""),
			kinds.TextColumn("Client Name", "What may act as that user.", "clientName", ""),
			kinds.ListColumn("Scopes", "How far.", "scopes"),
		},
	}
}

func consentName(userName, clientName string) string { return userName + ":" + clientName }

// nameConsent names a new one, unless a replace or an apply has, and was authorized for that name.
func nameConsent(ctx kinds.Context, consent, old *oauthv1.OAuthClientAuthorization) field.ErrorList {
	name, action := consentName(consent.UserName, consent.ClientName), ctx.Command().Action

	switch {
	case old != nil:
	case consent.Name != name && (action == events.Replace || action == events.Patch):
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), consent.Name, "must be userName:clientName")}
	default:
		consent.Name = name
	}

	return nil
}

func validateConsent(consent, old *oauthv1.OAuthClientAuthorization) field.ErrorList {
	problems := append(validateParties(consent.ClientName, consent.UserName, consent.UserUID),
		validateScopes(field.NewPath("scopes"), consent.Scopes)...)
	if old == nil {
		return problems
	}

	return slices.Concat(problems,
		apivalidation.ValidateImmutableField(consent.ClientName, old.ClientName, field.NewPath("clientName")),
		apivalidation.ValidateImmutableField(consent.UserName, old.UserName, field.NewPath("userName")),
		apivalidation.ValidateImmutableField(consent.UserUID, old.UserUID, field.NewPath("userUID")),
	)
}

// obtainConsent applies a client's grantMethod: auto needs no consent, prompt takes it from the login page, and
// deny only from an OAuthClientAuthorization that is already there.
func obtainConsent(tx kinds.Transaction, client *Client, account *kinds.Record, login *Login) error {
	if client.GrantMethod == oauthv1.GrantHandlerAuto {
		return nil
	}

	key := events.Key{Resource: consents, Name: consentName(account.Key.Name, client.Name)}
	stored := tx.Get(key)
	isCurrent := stored != nil && stored.Get("userUID").Str == account.UID

	var granted []string
	if isCurrent {
		granted = kinds.Strings(stored.Get("scopes"))
	}

	missing := slices.DeleteFunc(slices.Clone(login.Scopes), func(scope string) bool { return slices.Contains(granted, scope) })

	switch {
	case len(missing) == 0:
		return nil
	case client.GrantMethod != oauthv1.GrantHandlerPrompt || !login.Prompted:
		return apierrors.NewForbidden(oauthv1.Resource("oauthclients"), client.Name,
			errors.New("no OAuthClientAuthorization gives it these scopes for this user"))
	case !isCurrent:
		// An earlier user of this name may have left one.
		if err := tx.Delete(key); err != nil {
			return err
		}
	}

	return typed.Put(tx, key, Consented, func(consent *oauthv1.OAuthClientAuthorization) {
		consent.ClientName, consent.UserName, consent.UserUID = client.Name, account.Key.Name, account.UID
		consent.OwnerReferences, consent.Scopes = user.OwnedBy(account), append(consent.Scopes, missing...)
	})
}
