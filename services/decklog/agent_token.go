package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

// agentAccount is who the agents of a control namespace act as.
func agentAccount(namespace string) oauth.Account {
	return oauth.Account{Namespace: namespace, Name: "decklog-agent", Role: rbac.AgentRole}
}

func agentTokenCommand() *cobra.Command {
	var (
		o         accountToken
		namespace string
	)
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a new token that can serve one control namespace, and do nothing else",
		Long: "Print a new token for an agent, and nothing else. The first time, this makes the service account decklog-agent\n" +
			"in the control namespace, and binds it there to the role " + rbac.AgentRole + ".\n" + findsServer,
		Example: "  (umask 077; decklog agent token > agent.token)",
		RunE: func(command *cobra.Command, _ []string) error {
			return o.issue(command, agentAccount(namespace), namespace, (*client).admitAgent)
		},
	}
	o.addFlags(command)
	command.Flags().StringVar(&namespace, "control-namespace", argocd.Namespace, "`name` of the namespace to serve")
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
