package oauth

import (
	oauthv1 "github.com/openshift/api/oauth/v1"
	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Enrol makes the credentials in a data directory the administrator's only ones, and gives back whatever
	// rights the administrator has lost. Its payload is an [Enrolment]. Only decklog itself can send it, which
	// takes the sealing key. The sender repeats it until [IsEnrolled].
	Enrol events.Action = "enrol"
	// Enrolled is the event of an object being put right by that.
	Enrolled events.Type = "AdminEnrolled"

	// enrolments remembers which credentials have been enrolled, so that restarting with the same files never
	// brings back a token that was revoked or a password that was changed.
	enrolments = "enrolments.decklog"
)

// Enrolment is the administrator's credentials, hashed.
type Enrolment struct {
	// ID tells one pair of credentials from another.
	ID           string `json:"id"`
	TokenName    string `json:"tokenName"`
	PasswordHash string `json:"passwordHash"`
}

// enrolmentMark borrows a Go type: it needs nothing but a name.
type enrolmentMark = corev1.ConfigMap

func enrolmentKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Enrolment"},
		Plural:           "enrolments",
		Schema:           typed.New(typed.Rules[enrolmentMark]{}),
		Hidden:           true,
	}
}

// IsEnrolled reports whether the credentials with an [Enrolment.ID] have ever been enrolled.
func IsEnrolled(view kinds.View, id string) bool {
	return view.Get(events.Key{Resource: enrolments, Name: id}) != nil
}

func enrol(tx kinds.Transaction, credentials *Enrolment) error {
	if IsEnrolled(tx, credentials.ID) {
		return nil
	}

	if err := restoreRights(tx); err != nil {
		return err
	}

	// Whoever holds the old credentials may be the reason for the new ones.
	if done, err := revoke(tx, rbac.Administrator, func(*kinds.Record) bool { return true }); !done {
		return err
	}

	// A User that a finalizer keeps from going can neither log in nor come back, so it goes now.
	if account := tx.Get(rbac.Account(rbac.Administrator)); account != nil && account.Deleting {
		if err := typed.Put(tx, account.Key, Enrolled, func(held *userv1.User) { held.Finalizers = nil }); err != nil {
			return err
		}
	}

	if err := user.SetPassword(tx, rbac.Administrator, credentials.PasswordHash); err != nil {
		return err
	}

	err := issue(tx, tx.Get(rbac.Account(rbac.Administrator)), &oauthv1.OAuthAccessToken{
		ObjectMeta: metav1.ObjectMeta{Name: credentials.TokenName},
		ClientName: "decklog-admin", ExpiresIn: int64(MaxLifetime.Seconds()), Scopes: []string{rbac.ScopeFull},
	})
	if err != nil {
		return err
	}

	return typed.Put(tx, events.Key{Resource: enrolments, Name: credentials.ID}, Enrolled, func(*enrolmentMark) {})
}

// restoreRights leaves alone an administrator who can still do everything, however that is arranged.
func restoreRights(tx kinds.Transaction) error {
	administrator := kinds.ReadAs(rbac.Named(tx, rbac.Administrator), tx)
	if rbac.Allows(administrator, kinds.Access{Verb: "*", Group: "*", Resource: "*"}) &&
		rbac.Allows(administrator, kinds.Access{Verb: "*", Path: "*"}) {
		return nil
	}

	if err := restoreRole(tx, tx.Registry().Must(rbac.ClusterRoles), rbac.AdministratorRole()); err != nil {
		return err
	}

	// A binding of its own takes nobody's place in one that has been edited, and cannot be in the way.
	binding := rbac.AdministratorBinding()
	if tx.Get(events.Key{Resource: rbac.ClusterRoleBindings, Name: binding.Name}) != nil {
		binding.Name, binding.GenerateName = "", binding.Name+"-"
	}

	return tx.Create(tx.Registry().Must(rbac.ClusterRoleBindings), binding)
}

func restoreRole(tx kinds.Transaction, kind *kinds.Kind, wanted *kinds.Object) error {
	record := tx.Get(kind.Key("", wanted.Name))
	if record != nil && record.Deleting {
		if err := typed.Put(tx, record.Key, Enrolled, func(held *rbacv1.ClusterRole) { held.Finalizers = nil }); err != nil {
			return err
		}
	}

	if record == nil || record.Deleting {
		return tx.Create(kind, wanted)
	}

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	wanted.ObjectMeta = *old.DeepCopy()

	return tx.Update(kind, wanted, old, Enrolled)
}
