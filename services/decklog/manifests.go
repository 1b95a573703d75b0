package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events/artifact"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/gateway/agents"
)

type manifestsOptions struct {
	clientOptions

	namespace, at, digest string
	raw                   bool
}

func manifestsCommand() *cobra.Command {
	var o manifestsOptions
	command := &cobra.Command{
		Use:   "manifests APPLICATION [--at MOMENT]",
		Short: "Print the manifests that a sync applied",
		Long: "Print the manifests that an application's last sync applied, now or as of a moment, with Secrets masked.\n" +
			"They are checked against the digest in the log. `decklog log app/NAME` shows the position of each sync.\n" +
			aboutMoments + findsServer,
		Example: "  decklog manifests shop\n  diff <(decklog manifests shop --at 2d) <(decklog manifests shop)",
		Args:    arguments(1, 1, "the name of an application"),
		RunE: func(command *cobra.Command, args []string) error {
			// An unset shell variable must not turn a question about the past into one about the present.
			if command.Flags().Changed("at") && o.at == "" {
				return errors.New("--at is empty; leave it out for the present")
			}
			manifests, err := o.fetch(command.Context(), strings.TrimPrefix(args[0], "app/"))
			if err != nil {
				return err
			}
			return o.print(command.OutOrStdout(), manifests)
		},
	}
	flags := command.Flags()
	o.addClient(command)
	flags.StringVarP(&o.namespace, "namespace", "n", argocd.Namespace, "`name` of the application's namespace")
	flags.StringVar(&o.at, "at", "", "the `moment` to look at; now if unset")
	flags.StringVar(&o.digest, "digest", "", "the `digest` of an earlier attempt of that sync; the last if unset")
	flags.BoolVar(&o.raw, "raw", false, "print the very bytes that have the digest, which are a List in JSON")
	onlyWhenTyped(command, "namespace", "at", "digest", "raw")
	return command
}

func (o *manifestsOptions) fetch(ctx context.Context, name string) ([]byte, error) {
	server, err := o.dial()
	if err != nil {
		return nil, err
	}
	path := "/apis/" + argocd.Group + "/" + argocd.Version + "/namespaces/" + url.PathEscape(o.namespace) +
		"/applications/" + url.PathEscape(name) + "/manifests?digest=" + url.QueryEscape(o.digest)
	if o.at != "" {
		path = "/at/" + url.PathEscape(o.at) + path
	}
	response, err := server.open(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, server.explain(readRefusal(response))
	}
	manifests, err := io.ReadAll(io.LimitReader(response.Body, link.MaxManifestBytes))
	if err != nil {
		return nil, fmt.Errorf("read the reply of %s: %w", server.server, err)
	}
	if digest := artifact.DigestOf(manifests); digest != response.Header.Get(agents.DigestHeader) ||
		o.digest != "" && digest != o.digest {
		return nil, errors.New("the manifests that the server sent do not match their digest")
	}
	return manifests, nil
}

func (o *manifestsOptions) print(out io.Writer, manifests []byte) error {
	if o.raw {
		_, err := out.Write(manifests)
		return err
	}
	documents := &report{Writer: bufio.NewWriter(out)}
	for _, item := range gjson.GetBytes(manifests, "items").Array() {
		if err := documents.writeYAML([]byte(item.Raw)); err != nil {
			return err
		}
	}
	return documents.Flush()
}
