package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/login"
)

// agentAccount is who the agents of a control namespace act as.
func agentAccount(namespace string) oauth.Account {
	return oauth.Account{Namespace: namespace, Name: "decklog-agent", Role: rbac.AgentRole}
}

func agentTokenCommand() *cobra.Command {
	var (
		o         clientOptions
		namespace string
		lifetime  time.Duration
	)
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a new token that can serve one control namespace, and do nothing else",
		Long: "Print a new token for an agent, and nothing else. The first time, this makes the service account decklog-agent\n" +
			"in the control namespace, and binds it there to the role " + rbac.AgentRole + ".\n" + findsServer,
		Example: "  (umask 077; decklog agent token > agent.token)",
		RunE: func(command *cobra.Command, _ []string) error {
			seconds, err := tokenSeconds(lifetime)
			if err != nil {
				return err
			}
			server, err := o.dial()
			if err != nil {
				return err
			}
			if err := server.admitAgent(command.Context(), agentAccount(namespace)); err != nil {
				return err
			}
			// The scope keeps the token from gaining by whatever else the account, or its groups, may be granted.
			return server.printToken(command, login.TokenRequest{
				User: rbac.ServiceAccountName(namespace, agentAccount(namespace).Name), ExpiresIn: seconds,
				Scopes: []string{"role:" + rbac.AgentRole + ":" + namespace},
			})
		},
	}
	o.addClient(command)
	command.Flags().StringVar(&namespace, "control-namespace", argocd.Namespace, "`name` of the namespace to serve")
	command.Flags().DurationVar(&lifetime, "expires-in", oauth.MaxLifetime, "how long the token lasts, such as 720h")
	return command
}

// admitAgent refuses a namespace that no agent could serve.
func (c *client) admitAgent(ctx context.Context, account oauth.Account) error {
	within := "/namespaces/" + url.PathEscape(account.Namespace)
	body, err := c.call(ctx, http.MethodGet, "/api/v1"+within, nil)
	if err != nil {
		return err
	}
	var namespace corev1.Namespace
	if err := json.Unmarshal(body, &namespace); err != nil {
		return fmt.Errorf("decode the namespace: %w", err)
	}
	if namespace.Name != argocd.Namespace && namespace.Labels[argocd.ControlLabel] != "true" {
		return fmt.Errorf("%q is no control namespace: that is %s, a Harness agent's, or one with the label %s=true",
			account.Namespace, argocd.Namespace, argocd.ControlLabel)
	}
	return c.admit(ctx, account, within+"/rolebindings")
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
