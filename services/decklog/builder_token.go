package main

import (
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/login"
)

// builderAccount is who builders act as. It is in no user's project, whose editors could make tokens for it.
var builderAccount = oauth.Account{Namespace: metav1.NamespaceSystem, Name: "decklog-builder", Role: rbac.BuilderRole}

func builderTokenCommand() *cobra.Command {
	var (
		o        clientOptions
		lifetime time.Duration
	)
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a new token that can run builds, and do nothing else",
		Long: "Print a new token for a builder, and nothing else. The first time, this makes the service account\n" +
			"decklog-builder in kube-system, and binds it to the cluster role " + rbac.BuilderRole + ".\n" + findsServer,
		Example: "  (umask 077; decklog builder token > builder.token)",
		RunE: func(command *cobra.Command, _ []string) error {
			seconds, err := tokenSeconds(lifetime)
			if err != nil {
				return err
			}
			server, err := o.dial()
			if err != nil {
				return err
			}
			if err := server.admit(command.Context(), builderAccount, "/clusterrolebindings"); err != nil {
				return err
			}
			return server.printToken(command, login.TokenRequest{
				User: rbac.ServiceAccountName(builderAccount.Namespace, builderAccount.Name), ExpiresIn: seconds,
				Scopes: []string{"role:" + rbac.BuilderRole + ":*"},
			})
		},
	}
	o.addClient(command)
	command.Flags().DurationVar(&lifetime, "expires-in", oauth.MaxLifetime, "how long the token lasts, such as 720h")
	return command
}
