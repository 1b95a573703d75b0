package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/decklog/credentials"
)

func authorityCommand() *cobra.Command {
	return commandGroup("ca", "Replace the certificate authority, while clients move over",
		authorityStep("add", "Make the next authority, and trust both", credentials.Dir.AddAuthority,
			"Give every client the new ca.crt or admin.kubeconfig. Then run `decklog ca switch`."),
		authorityStep("switch", "Serve a certificate from the new authority", credentials.Dir.SwitchAuthority,
			"Gateways on this directory serve the new certificate within seconds. Once all do, run `decklog ca retire`."),
		authorityStep("retire", "Stop trusting the old authority", credentials.Dir.RetireAuthorities,
			"A client trusts the old authority until it is given the new ca.crt or admin.kubeconfig."),
	)
}

func authorityStep(name, short string, step func(credentials.Dir) error, advice string) *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   name,
		Short: short,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := step(o.dataDir); err != nil {
				return err
			}
			authorities, err := o.dataDir.Authorities()
			if err != nil {
				return err
			}
			out := command.OutOrStdout()
			fmt.Fprintf(out, "%s holds:\n", o.dataDir.AuthorityPath())
			for _, authority := range authorities {
				fmt.Fprintf(out, "  %s, until %s\n", authority.Subject.CommonName, authority.NotAfter.Format(time.DateOnly))
			}
			_, err = fmt.Fprintln(out, advice)
			return err
		},
	}
	o.addDataDir(command.Flags())
	return command
}
