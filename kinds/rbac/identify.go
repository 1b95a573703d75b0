// Package rbac says who is asking and who may do what, and declares the kinds of rbac.authorization.k8s.io.
//
// Everything is worked out from a view, so the gateway and the handler reach the same answer, and a command is
// decided again if a token, a group or a binding that it relied on changes.
package rbac

import (
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// The resources that identities come from.
const (
	AccessTokens    = "oauthaccesstokens.oauth.openshift.io"
	Users           = "users.user.openshift.io"
	Groups          = "groups.user.openshift.io"
	ServiceAccounts = "serviceaccounts"
	AppProjects     = "appprojects.argoproj.io"

	// MembersPath is the indexed field by which a user's groups are found.
	MembersPath = "users"
)

// The names that decklog gives out itself. No stored user or group can have one.
const (
	SystemPrefix         = "system:"
	Authenticated        = "system:authenticated"
	AuthenticatedPeople  = "system:authenticated:oauth"
	AllServiceAccounts   = "system:serviceaccounts"
	serviceAccountPrefix = "system:serviceaccount:"
)

// ErrUnauthenticated is the one answer to a token that is unknown, expired or revoked.
var ErrUnauthenticated = apierrors.NewUnauthorized("Unauthorized")

// ServiceAccountName returns the user name of a service account.
func ServiceAccountName(namespace, name string) string {
	return serviceAccountPrefix + namespace + ":" + name
}

// Account returns the key of the User or ServiceAccount behind a user name.
func Account(name string) events.Key {
	if rest, ok := strings.CutPrefix(name, serviceAccountPrefix); ok {
		if namespace, account, ok := strings.Cut(rest, ":"); ok && namespace != "" {
			return events.Key{Resource: ServiceAccounts, Namespace: namespace, Name: account}
		}
	}

	return events.Key{Resource: Users, Name: name}
}

type storedToken struct {
	Metadata struct {
		CreationTimestamp time.Time `json:"creationTimestamp"`
	} `json:"metadata"`
	ExpiresIn int64    `json:"expiresIn"`
	UserName  string   `json:"userName"`
	UserUID   string   `json:"userUID"`
	Scopes    []string `json:"scopes"`
}

type storedUser struct {
	Groups []string `json:"groups"`
}

// Expiry returns when an access token or an authorization code stops working.
func Expiry(record *kinds.Record) time.Time {
	token := kinds.Parsed[storedToken](record)

	return token.Metadata.CreationTimestamp.Add(time.Duration(token.ExpiresIn) * time.Second)
}

// Identify returns who holds a credential. A token works until it expires or is deleted, and only while its
// user exists with the uid that it was issued to.
func Identify(view kinds.View, credential *events.Credential, now time.Time) (*kinds.Subject, error) {
	record := view.Get(events.Key{Resource: AccessTokens, Name: credential.Token})
	if record == nil || record.Deleting || !now.Before(Expiry(record)) {
		return nil, ErrUnauthenticated
	}

	token := kinds.Parsed[storedToken](record)

	if account := view.Get(holderOf(token.UserName)); account == nil || account.Deleting || account.UID != token.UserUID {
		return nil, ErrUnauthenticated
	}

	holder := Named(view, token.UserName)
	holder.Token, holder.Scopes, holder.Expires = credential.Token, token.Scopes, Expiry(record)

	// A project's members can take its accounts' tokens, and must not get the accounts' longer past with them.
	if Account(token.UserName).Resource == ServiceAccounts {
		holder.Since = max(holder.Since, record.Position)
	}

	if credential.As == "" {
		return holder, nil
	}

	return impersonate(view, holder, credential)
}

// Named returns the subject that a user name stands for, with the groups that it would have on logging in.
func Named(view kinds.View, name string) *kinds.Subject {
	subject := &kinds.Subject{Actor: events.Actor{Name: name}}
	if _, isRole := ParseProjectRole(name); isRole {
		return subject
	}

	key := Account(name)

	if account := view.Get(key); account != nil {
		subject.UID, subject.Since = account.UID, account.Position

		if key.Resource == Users {
			subject.Groups = slices.Clone(kinds.Parsed[storedUser](account).Groups)
		}
	}

	for group := range view.Scan(kinds.Query{Scope: events.Scope{Resource: Groups}, Term: kinds.FieldTerm(MembersPath, name)}) {
		if !group.Deleting {
			subject.Groups, subject.Since = append(subject.Groups, group.Key.Name), max(subject.Since, group.Position)
		}
	}

	slices.Sort(subject.Groups)
	subject.Groups = slices.Compact(subject.Groups)

	if key.Resource == ServiceAccounts {
		subject.Groups = append(subject.Groups, AllServiceAccounts, AllServiceAccounts+":"+key.Namespace, Authenticated)
	} else {
		subject.Groups = append(subject.Groups, AuthenticatedPeople, Authenticated)
	}

	return subject
}

// impersonate returns the subject that holder asks to act as. The token's scopes go on narrowing it.
func impersonate(view kinds.View, holder *kinds.Subject, credential *events.Credential) (*kinds.Subject, error) {
	needs := []kinds.Access{{Resource: "users", Name: credential.As}}
	if key := Account(credential.As); key.Resource == ServiceAccounts {
		needs[0] = kinds.Access{Resource: ServiceAccounts, Namespace: key.Namespace, Name: key.Name}
	}

	for _, group := range credential.AsGroups {
		needs = append(needs, kinds.Access{Resource: "groups", Name: group})
	}

	if credential.AsUID != "" {
		needs = append(needs, kinds.Access{Group: "authentication.k8s.io", Resource: "uids", Name: credential.AsUID})
	}

	for _, access := range needs {
		access.Verb = "impersonate"

		if err := Authorize(kinds.ReadAs(holder, view), access); err != nil {
			return nil, err
		}
	}

	subject := Named(view, credential.As)
	subject.Impersonator, subject.Scopes, subject.Expires = holder.Name, holder.Scopes, holder.Expires
	subject.Since = max(subject.Since, holder.Since, grantedSince(kinds.ReadAs(holder, view), kinds.Access{
		Verb: "impersonate", Resource: needs[0].Resource, Namespace: needs[0].Namespace, Name: needs[0].Name,
	}))

	if credential.AsUID != "" {
		subject.UID = credential.AsUID
	}

	if len(credential.AsGroups) > 0 {
		subject.Groups = append(slices.Clone(credential.AsGroups), Authenticated)
	}

	return subject, nil
}

// CanRevoke reports whether changing or removing an object of a resource can take access away from anyone.
// Creating one never can.
func CanRevoke(resource string) bool {
	switch resource {
	case AccessTokens, Users, Groups, ServiceAccounts, Roles, ClusterRoles, RoleBindings, ClusterRoleBindings:
		return true
	case AppProjects, "namespaces": // a namespace's labels say whose AppProjects have a say in it
		return true
	default:
		return false
	}
}
