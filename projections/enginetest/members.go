package enginetest

import (
	"fmt"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

// Login returns the credential of a new token for a user, who is created if need be. A scope is YAML.
func (w *World) Login(user string, scopes ...string) *events.Credential {
	w.t.Helper()

	return w.LoginWith(w.Position.String(), user, scopes...)
}

// LoginWith is [World.Login] for a test that needs to know the token.
func (w *World) LoginWith(token, user string, scopes ...string) *events.Credential {
	w.t.Helper()

	if w.Get(rbac.Account(user)) == nil {
		w.Must(w.Create(rbac.Users, "", "metadata: {name: "+user+"}"))
	}

	w.Must(w.Create(rbac.AccessTokens, "", fmt.Sprintf(
		`{metadata: {name: %s}, clientName: test, userName: %s, userUID: %s, scopes: [%s]}`,
		oauth.ObjectName(token), user, w.Get(rbac.Account(user)).UID, strings.Join(scopes, ", "))))

	return &events.Credential{Token: oauth.ObjectName(token)}
}

// Grant binds a user to a cluster role in a namespace or, without one, everywhere.
func (w *World) Grant(namespace, role, user string) {
	w.t.Helper()

	resource := rbac.RoleBindings
	if namespace == "" {
		resource = rbac.ClusterRoleBindings
	}

	w.Must(w.Create(resource, namespace, fmt.Sprintf(
		`{metadata: {generateName: b-}, roleRef: {kind: ClusterRole, name: %s}, subjects: [{kind: User, name: %q}]}`,
		role, user)))
}
