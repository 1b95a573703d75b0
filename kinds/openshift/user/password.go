package user

import (
	"github.com/go-json-experiment/json"
	userv1 "github.com/openshift/api/user/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	// Passwords is the resource that holds each local user's password hash, under the user's name. No API serves
	// it, and the log shows only that one changed.
	Passwords = "passwords.decklog"
	// PasswordSet is the event of a password being changed.
	PasswordSet events.Type = "PasswordSet"
	// AddLocal creates a user who logs in with a password. Its payload is a [Local].
	AddLocal events.Action = "add-local"
)

// Local is a user's name and the hash of a password.
type Local struct {
	Name string `json:"name"`
	Hash string `json:"hash"`
}

// password borrows a Go type that is a map of strings.
type password = corev1.ConfigMap

func passwordKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: schema.GroupVersionKind{Group: "decklog", Version: "v1", Kind: "Password"},
		Plural:           "passwords",
		Schema:           typed.New(typed.Rules[password]{}),
		ValidateName:     ValidateName,
		Sealed:           true,
		Hidden:           true,
	}
}

// PasswordHash returns the hash that a local user logs in against. It is empty if there is no such user, or if
// the password was set for an earlier user of that name.
func PasswordHash(view kinds.View, name string) string {
	user, stored := Of(view, LocalProvider+":"+name), view.Get(events.Key{Resource: Passwords, Name: name})
	if user == nil || user.Deleting || stored == nil || stored.Get("metadata.ownerReferences.0.uid").Str != user.UID {
		return ""
	}

	return stored.Get("data.hash").Str
}

func addLocal(tx kinds.Transaction, kind *kinds.Kind) error {
	var local Local
	if err := json.Unmarshal(tx.Command().Payload, &local); err != nil {
		return err
	}

	if tx.Get(kind.Key("", local.Name)) != nil {
		return apierrors.NewAlreadyExists(kind.GroupResource(), local.Name)
	}

	return SetPassword(tx, local.Name, local.Hash)
}

// SetPassword gives a user a password, and creates the user and its local identity if they are missing.
func SetPassword(tx kinds.Transaction, name, hash string) error {
	if err := Link(tx, LocalProvider, name, name); err != nil {
		return err
	}

	return typed.Put(tx, events.Key{Resource: Passwords, Name: name}, PasswordSet, func(stored *password) {
		stored.OwnerReferences = OwnedBy(tx.Get(events.Key{Resource: rbac.Users, Name: name}))
		stored.Data = map[string]string{"hash": hash}
	})
}

// OwnedBy returns the owner references of an object that is collected when a user is deleted.
func OwnedBy(user *kinds.Record) []metav1.OwnerReference {
	return []metav1.OwnerReference{
		{APIVersion: userv1.GroupVersion.String(), Kind: "User", Name: user.Key.Name, UID: types.UID(user.UID)},
	}
}
