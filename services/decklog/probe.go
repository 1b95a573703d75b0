package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

const (
	probeTimeout = 5 * time.Second
	// maxComplaint bounds how much of a server's refusal is read.
	maxComplaint = 4 << 10
)

func probeCommand() *cobra.Command {
	var o options
	command := &cobra.Command{
		Use:   "probe URL",
		Short: "Exit with 0 if a health endpoint answers 200",
		Long:  "Exit with 0 if a health endpoint answers 200. HTTPS is verified as admin.kubeconfig says.",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if !strings.HasPrefix(args[0], "https:") {
				return probe(command.Context(), args[0], nil)
			}
			trust, err := o.dataDir.Trust()
			if err != nil {
				return err
			}
			return probe(command.Context(), args[0], trust.TLS())
		},
	}
	o.addDataDir(command.Flags())
	return command
}

// probe goes straight to url, through no proxy.
func probe(ctx context.Context, url string, settings *tls.Config) error {
	client := http.Client{
		Timeout:   probeTimeout,
		Transport: &http.Transport{TLSClientConfig: settings, DisableKeepAlives: true},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return fmt.Errorf("probe: %w", err)
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("probe: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, maxComplaint)) // The status is enough without it.
		return fmt.Errorf("probe: %s: %s", response.Status, strings.TrimSpace(string(reason)))
	}
	return nil
}
