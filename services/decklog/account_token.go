package main

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/login"
)

// accountToken is what `decklog agent token` and `decklog builder token` share: a token for a service account, with
// the one role that the account is there for.
type accountToken struct {
	clientOptions

	lifetime time.Duration
}

func (o *accountToken) addFlags(command *cobra.Command) {
	o.addClient(command)
	command.Flags().DurationVar(&o.lifetime, "expires-in", oauth.MaxLifetime, "how long the token lasts, such as 720h")
}

// issue has admit make the account, and prints a token that holds its role within a namespace, or "*" for all.
func (o *accountToken) issue(
	command *cobra.Command, account oauth.Account, within string, admit func(*client, context.Context, oauth.Account) error,
) error {
	seconds, err := tokenSeconds(o.lifetime)
	if err != nil {
		return err
	}
	server, err := o.dial()
	if err != nil {
		return err
	}
	if err := admit(server, command.Context(), account); err != nil {
		return err
	}
	// The scope keeps the token from gaining by whatever else the account, or its groups, may be granted.
	return server.printToken(command, login.TokenRequest{
		User: rbac.ServiceAccountName(account.Namespace, account.Name), ExpiresIn: seconds,
		Scopes: []string{"role:" + account.Role + ":" + within},
	})
}

// admit makes whichever of an account and its binding is missing. Both kinds of binding have the same fields.
func (c *client) admit(ctx context.Context, account oauth.Account, bindings string) error {
	within := "/namespaces/" + url.PathEscape(account.Namespace)
	named := metav1.ObjectMeta{Name: account.Name}
	_, err := send(ctx, c, http.MethodPost, "/apis/rbac.authorization.k8s.io/v1"+bindings, rbacv1.RoleBinding{
		ObjectMeta: named, Subjects: []rbacv1.Subject{account.Subject()},
		RoleRef: rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: account.Role},
	})
	if err == nil || isRefused(err, http.StatusConflict) {
		_, err = send(ctx, c, http.MethodPost, "/api/v1"+within+"/serviceaccounts", corev1.ServiceAccount{ObjectMeta: named})
	}
	if isRefused(err, http.StatusConflict) {
		return nil
	}
	return err
}
