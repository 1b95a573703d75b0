package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/spf13/cobra"
)

var orderFormats = []string{"text", "json", "yaml"}

// order holds the flags of the commands that act on the past: restore, revert and erase.
type order struct {
	inquiry

	reason string
	dryRun bool
}

func (o *order) addTo(command *cobra.Command) {
	o.addOutput(command, orderFormats)
	command.Flags().StringVar(&o.reason, "reason", "", "`text` that says why, recorded with each event")
	command.Flags().BoolVar(&o.dryRun, "dry-run", false, "show what would change, and write nothing")
	offer(command, "reason", cobra.NoFileCompletions)
}

// begin returns a client that gives the reason with each request.
func (o *order) begin(command *cobra.Command, args []string) (*client, *report, error) {
	if !slices.Contains(orderFormats, o.output) {
		return nil, nil, fmt.Errorf("--output must be one of: %s", strings.Join(orderFormats, ", "))
	}
	if strings.ContainsFunc(o.reason, unicode.IsControl) {
		return nil, nil, errors.New("--reason must be one line of text")
	}
	server, out, err := o.inquiry.begin(command, args)
	if err == nil {
		server.http.Transport = withHeader{server.http.Transport, http.Header{"Decklog-Reason": {o.reason}}}
	}
	return server, out, err
}

// withHeader sets these fields on every request.
type withHeader struct {
	http.RoundTripper

	header http.Header
}

func (w withHeader) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, w.header)
	return w.RoundTripper.RoundTrip(request)
}

// showProgress prints what describe says, if anything, at intervals until stop is called. Quick work prints nothing.
func showProgress(command *cobra.Command, describe func(context.Context) string) (stop func()) {
	var showing sync.WaitGroup
	ctx, cancel := context.WithCancel(command.Context())
	showing.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(progressInterval):
			}
			if line := describe(ctx); line != "" {
				fmt.Fprintln(command.ErrOrStderr(), line)
			}
		}
	})
	return func() {
		cancel()
		showing.Wait()
	}
}
