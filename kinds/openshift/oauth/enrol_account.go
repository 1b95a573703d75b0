package oauth

import (
	oauthv1 "github.com/openshift/api/oauth/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

// EnrolAccount gives a token to a service account that decklog runs something as. Its payload is an [AccountEnrolment].
// Only decklog itself can send it.
const EnrolAccount events.Action = "enrol-account"

// Account is a service account, and the cluster role that it is made with.
type Account struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Role      string `json:"role"`
	// Everywhere grants the role beyond the account's own namespace.
	Everywhere bool `json:"everywhere,omitzero"`
	// Guest is a further role that it has in one other namespace.
	Guest GuestRole `json:"guest,omitzero"`
}

// GuestRole is a cluster role, and the namespace in which it is bound.
type GuestRole struct {
	Namespace string `json:"namespace"`
	Role      string `json:"role"`
}

// AccountEnrolment is an account's next token, hashed.
type AccountEnrolment struct {
	Account   Account `json:"account"`
	TokenName string  `json:"tokenName"`
	ExpiresIn int64   `json:"expiresIn"`
}

// Subject returns the account as a binding names it.
func (a Account) Subject() rbacv1.Subject {
	return rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: a.Namespace, Name: a.Name}
}

func enrolAccount(tx kinds.Transaction, enrolment *AccountEnrolment) error {
	account := enrolment.Account
	key := events.Key{Resource: rbac.ServiceAccounts, Namespace: account.Namespace, Name: account.Name}

	// The role comes only with the account, so that a new token never undoes an administrator's narrowing of it.
	if tx.Get(key) == nil {
		if err := createAccount(tx, key, account); err != nil {
			return err
		}
	}

	record, err := findAccount(tx, key)
	if err != nil {
		return err
	}

	return issue(tx, record, &oauthv1.OAuthAccessToken{
		ObjectMeta: metav1.ObjectMeta{Name: enrolment.TokenName},
		ClientName: "decklog-enrolment", ExpiresIn: enrolment.ExpiresIn, Scopes: []string{rbac.ScopeFull},
	})
}

func createAccount(tx kinds.Transaction, key events.Key, account Account) error {
	if err := typed.Put(tx, key, events.Created, func(*corev1.ServiceAccount) {}); err != nil {
		return err
	}

	binding := events.Key{Resource: rbac.RoleBindings, Namespace: account.Namespace, Name: account.Name}
	if account.Everywhere {
		binding.Resource, binding.Namespace = rbac.ClusterRoleBindings, ""
	}

	if err := bindOnce(tx, binding, account.Role, account); err != nil || account.Guest.Role == "" {
		return err
	}

	// The account's own name is left for the binding that the namespace's administrator may add.
	binding = events.Key{Resource: rbac.RoleBindings, Namespace: account.Guest.Namespace, Name: account.Name + "-guest"}

	return bindOnce(tx, binding, account.Guest.Role, account)
}

func bindOnce(tx kinds.Transaction, binding events.Key, role string, account Account) error {
	if tx.Get(binding) != nil {
		return nil
	}

	return tx.Create(tx.Registry().Must(binding.Resource),
		rbac.Binding(binding.Namespace, binding.Name, role, account.Subject()))
}
