package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	oauthv1 "github.com/openshift/api/oauth/v1"
	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/services/gateway/login"
)

const (
	allTokensPath = "/apis/oauth.openshift.io/v1/oauthaccesstokens"     //nolint:gosec // A path, not a credential.
	ownTokensPath = "/apis/oauth.openshift.io/v1/useroauthaccesstokens" //nolint:gosec // Likewise.
)

var errNoSuchToken = errors.New("no token that you may revoke has that value or that name; see `decklog token list`")

func tokenCommand() *cobra.Command {
	return commandGroup("token", "Create, list and revoke bearer tokens",
		tokenCreateCommand(), tokenListCommand(), tokenRevokeCommand())
}

func tokenCreateCommand() *cobra.Command {
	var (
		o        clientOptions
		request  login.TokenRequest
		lifetime time.Duration
	)
	command := &cobra.Command{
		Use:   "create",
		Short: "Print a new token",
		Long:  "Print a new token, and nothing else. Only its hash is stored, so it cannot be shown again.\n" + findsServer,
		Example: "  decklog token create --user deployer --expires-in 720h\n" +
			"  decklog token create --scope role:view:shop",
		RunE: func(command *cobra.Command, _ []string) error {
			seconds, err := tokenSeconds(lifetime)
			if err != nil {
				return err
			}
			// An unset shell variable must not turn a token for someone else into one with the caller's rights.
			if command.Flags().Changed("user") && request.User == "" {
				return errors.New("--user is empty; leave it out for a token of your own")
			}
			request.ExpiresIn = seconds
			server, err := o.dial()
			if err != nil {
				return err
			}
			return server.printToken(command, request)
		},
	}
	flags := command.Flags()
	o.addClient(command)
	flags.StringVar(&request.User, "user", "", "`name` of the user, or system:serviceaccount:NAMESPACE:NAME; you if unset")
	flags.DurationVar(&lifetime, "expires-in", oauth.DefaultLifetime, "how long the token lasts, such as 90m or 720h")
	flags.StringArrayVar(&request.Scopes, "scope", nil,
		"narrow the token to a `scope`, such as user:info or role:CLUSTERROLE:NAMESPACE; may be repeated")
	return command
}

func tokenSeconds(lifetime time.Duration) (int64, error) {
	if lifetime < time.Second || lifetime > oauth.MaxLifetime {
		return 0, fmt.Errorf("--expires-in must be from 1s to %.0fh", oauth.MaxLifetime.Hours())
	}
	return int64(lifetime / time.Second), nil
}

func (c *client) printToken(command *cobra.Command, request login.TokenRequest) error {
	token, err := c.createToken(command.Context(), request)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(command.OutOrStdout(), printable(token))
	return err
}

func (c *client) createToken(ctx context.Context, request login.TokenRequest) (string, error) {
	body, err := send(ctx, c, http.MethodPost, login.TokensPath, request)
	if err != nil {
		return "", err
	}
	var reply login.TokenReply
	if json.Unmarshal(body, &reply) != nil || reply.Token == "" {
		return "", fmt.Errorf("%s is not decklog: its reply holds no token.\n%s", c.server, c.advice)
	}
	return reply.Token, nil
}

func tokenListCommand() *cobra.Command {
	var (
		o    clientOptions
		user string
	)
	command := &cobra.Command{
		Use:   "list",
		Short: "List tokens by name",
		Long: "List everyone's tokens if you may, and otherwise your own. A name is a hash, and cannot be used to log in.\n" +
			findsServer,
		RunE: func(command *cobra.Command, _ []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			tokens, err := server.listTokens(command.Context(), user)
			if err != nil {
				return err
			}
			return printTokens(command.OutOrStdout(), tokens)
		},
	}
	o.addClient(command)
	command.Flags().StringVar(&user, "user", "", "list only the tokens of the user with this `name`")
	return command
}

// listTokens returns those that the caller may see. An empty user means anyone's.
func (c *client) listTokens(ctx context.Context, user string) ([]oauthv1.OAuthAccessToken, error) {
	path := allTokensPath
	if user != "" {
		path += "?fieldSelector=" + url.QueryEscape(fields.OneTermEqualSelector("userName", user).String())
	}
	all, refused := c.getTokens(ctx, path)
	if !isRefused(refused, http.StatusForbidden) {
		return all, refused
	}
	own, err := c.getTokens(ctx, ownTokensPath)
	if err == nil && user != "" && (len(own) == 0 || own[0].UserName != user) {
		// An empty table would say that the other user has none.
		return nil, refused
	}
	return own, err
}

func (c *client) getTokens(ctx context.Context, path string) ([]oauthv1.OAuthAccessToken, error) {
	body, err := c.call(ctx, http.MethodGet, path, nil)
	if err != nil {
		return nil, err
	}
	var list oauthv1.OAuthAccessTokenList
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("decode the list of tokens: %w", err)
	}
	return list.Items, nil
}

func printTokens(out io.Writer, tokens []oauthv1.OAuthAccessToken) error {
	slices.SortStableFunc(tokens, func(a, b oauthv1.OAuthAccessToken) int {
		return cmp.Or(strings.Compare(a.UserName, b.UserName), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
	})
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "NAME\tUSER\tCLIENT\tCREATED\tEXPIRES\tSCOPES")
	for _, token := range tokens {
		created := token.CreationTimestamp.UTC()
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n",
			printable(token.Name), printable(token.UserName), printable(token.ClientName), created.Format(time.RFC3339),
			created.Add(time.Duration(token.ExpiresIn)*time.Second).Format(time.RFC3339), printable(strings.Join(token.Scopes, ",")))
	}
	return table.Flush()
}

func tokenRevokeCommand() *cobra.Command {
	var o clientOptions
	command := &cobra.Command{
		Use:   "revoke NAME|TOKEN...",
		Short: "Revoke tokens, by their listed names or by the tokens themselves",
		Long: "Revoke tokens, by the names that `decklog token list` shows or by the tokens themselves.\n" +
			"A token is hashed here, and only the hash is sent.\n" + findsServer,
		Args: arguments(1, math.MaxInt, "at least one NAME or TOKEN"),
		RunE: func(command *cobra.Command, args []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			return server.revokeTokens(command.Context(), args, command.OutOrStdout())
		},
	}
	o.addClient(command)
	return command
}

// revokeTokens goes on after a failure. A name and a token look alike, so an argument is neither sent nor
// printed until the server has listed it as a name: it may be a live token that the caller cannot revoke.
func (c *client) revokeTokens(ctx context.Context, args []string, out io.Writer) error {
	visible := sync.OnceValues(func() ([]oauthv1.OAuthAccessToken, error) { return c.listTokens(ctx, "") })
	revoke := func(given string) (string, error) {
		hashed := oauth.ObjectName(given)
		if err := c.deleteToken(ctx, hashed); !isRefused(err, http.StatusNotFound, http.StatusForbidden) {
			return hashed, err
		}
		tokens, err := visible()
		if err != nil {
			return "", err
		}
		if !slices.ContainsFunc(tokens, func(token oauthv1.OAuthAccessToken) bool { return token.Name == given }) {
			return "", errNoSuchToken
		}
		return given, c.deleteToken(ctx, given)
	}

	var failures []error
	for i, arg := range args {
		name, err := revoke(strings.TrimSpace(arg))
		if err == nil {
			_, err = fmt.Fprintf(out, "Revoked %s.\n", printable(name))
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("argument %d: %w", i+1, err))
		}
	}
	return errors.Join(failures...)
}

func (c *client) deleteToken(ctx context.Context, name string) error {
	_, err := c.call(ctx, http.MethodDelete, allTokensPath+"/"+url.PathEscape(name), nil)
	if isRefused(err, http.StatusForbidden) {
		_, err = c.call(ctx, http.MethodDelete, ownTokensPath+"/"+url.PathEscape(name), nil)
	}
	return err
}
