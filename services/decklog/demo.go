package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/decklog/decklog/services/decklog/demo"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

const demoNotice = `This writes a short history to %s, under names that begin with "demo".
The record is permanent: you can delete those objects afterwards, but not their events.
`

const demoTour = `
Things to look at:

    %[1]s log cm/checkout -n %[2]s	# who broke checkout, and who mended it
    %[1]s blame cm/checkout -n %[2]s	# who set each field, and why
    %[1]s log dc/web -n %[2]s --causes	# from a rollout back to a base image
    %[1]s log secret/payment-provider -n %[3]s	# a rotation, without the values
    %[1]s log app/demo-storefront -n argocd	# two releases
    %[1]s restore app/demo-search -n argocd --at %[4]s	# bring back what was deleted
    %[1]s verify	# that the record is intact

Or in a browser: %[5]s/console/
`

func demoCommand() *cobra.Command {
	var o clientOptions
	command := &cobra.Command{
		Use:   "demo",
		Short: "Write a short history to explore",
		Long: "Write a short history to explore: releases, a change that goes wrong, a deleted application and more.\n" +
			"It takes a cluster administrator, and changes nothing that is there. Its events stay in the log for good.\n" +
			"A second run writes nothing.\n" + findsServer,
		RunE: func(command *cobra.Command, _ []string) error {
			if o.as.UserName != "" || o.as.Groups != nil {
				return errors.New("demo impersonates actors of its own, so it takes neither --as nor --as-group")
			}
			server, err := o.dial()
			if err != nil {
				return err
			}
			outcome, err := server.ensureDemo(command.Context(), command.OutOrStdout())
			if err != nil {
				return err
			}
			tour := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintf(tour, demoTour, shellQuote(os.Args[0]), demo.Shop, demo.Billing,
				printable(outcome.BeforeDeletion), strings.TrimSuffix(server.server.String(), "/"))
			return tour.Flush()
		},
	}
	o.addClient(command)
	return command
}

func (c *client) ensureDemo(ctx context.Context, out io.Writer) (*demo.Outcome, error) {
	// A kubeconfig may well name a real cluster, which would accept most of the demo.
	if _, err := c.call(ctx, http.MethodGet, changes.NamesPath, nil); isRefused(err, http.StatusNotFound) {
		return nil, c.notDecklog(changes.NamesPath)
	} else if err != nil {
		return nil, err
	}
	earlier, err := demo.Find(ctx, c.callForDemo)
	if err != nil {
		return nil, err
	}
	if earlier != nil {
		fmt.Fprintln(out, "The demo has run here before, so nothing was written.")
		return earlier, nil
	}

	fmt.Fprintf(out, demoNotice, c.server)
	if term.IsTerminal(int(os.Stdin.Fd())) {
		fmt.Fprint(out, "Press Enter to go on, or Ctrl-C to stop. ")
		readLine := func() ([]byte, error) { return bufio.NewReader(os.Stdin).ReadBytes('\n') }
		if _, err := untilInterrupted(ctx, readLine); err != nil {
			return nil, fmt.Errorf("wrote nothing: %w", err)
		}
	}
	fmt.Fprintln(out)
	return demo.Run(ctx, c.callForDemo, out)
}

func (c *client) callForDemo(ctx context.Context, request demo.Request) ([]byte, error) {
	acting := *c
	acting.http.Transport = withHeader{c.http.Transport, request.Header}
	reply, err := acting.call(ctx, request.Method, request.Path, request.Body)
	if isRefused(err, http.StatusNotFound) {
		return nil, fmt.Errorf("%w: %w", demo.ErrNotFound, err)
	}
	return reply, err
}
