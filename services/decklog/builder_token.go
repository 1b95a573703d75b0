package main

import (
	"context"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
)

// builderAccount is who builders act as. It is in no user's project, whose editors could make tokens for it.
var builderAccount = oauth.Account{Namespace: metav1.NamespaceSystem, Name: "decklog-builder", Role: rbac.BuilderRole}

func builderTokenCommand() *cobra.Command {
	var o accountToken
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a new token that can run builds, and do nothing else",
		Long: "Print a new token for a builder, and nothing else. The first time, this makes the service account\n" +
			"decklog-builder in kube-system, and binds it to the cluster role " + rbac.BuilderRole + ".\n" + findsServer,
		Example: "  (umask 077; decklog builder token > builder.token)",
		RunE: func(command *cobra.Command, _ []string) error {
			return o.issue(command, builderAccount, "*", (*client).admitBuilder)
		},
	}
	o.addFlags(command)
	return command
}

func (c *client) admitBuilder(ctx context.Context, account oauth.Account) error {
	return c.admit(ctx, account, "/clusterrolebindings")
}
