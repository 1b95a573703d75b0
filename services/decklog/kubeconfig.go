package main

import (
	"fmt"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/decklog/credentials"
)

func kubeconfigCommand() *cobra.Command {
	var (
		o      options
		server string
	)
	command := &cobra.Command{
		Use:   "kubeconfig",
		Short: "Print the administrator's kubeconfig, token included",
		RunE: func(command *cobra.Command, _ []string) error {
			content, err := kubeconfigFor(o.dataDir, server)
			if err != nil {
				return err
			}
			_, err = command.OutOrStdout().Write(content)
			return err
		},
	}
	o.addDataDir(command.Flags())
	command.Flags().StringVar(&server, "server", "", "`URL` at which clients reach the API; where the gateway listens if unset")
	return command
}

func kubeconfigFor(dir credentials.Dir, server string) ([]byte, error) {
	if server == "" {
		return dir.StoredKubeconfig()
	}
	if address, err := url.Parse(server); err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, fmt.Errorf("--server takes https://HOST:PORT, not %q", server)
	}
	return dir.Kubeconfig(server)
}
