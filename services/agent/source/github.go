package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"
)

// installationTokenUse is how long a token is used. GitHub's last for an hour.
const installationTokenUse = 45 * time.Minute

// actAsGitHubApp makes the connection use the token of the repository's GitHub App, if it has one.
func (c *connection) actAsGitHubApp(ctx context.Context) error {
	if c.Repository.GithubAppPrivateKey == "" {
		return nil
	}

	token, err := remember(ctx, c.remote, "installation token", time.Now().Add(-installationTokenUse), installationToken)
	if err != nil {
		return fmt.Errorf("signing in as GitHub App %d: %w", c.Repository.GithubAppID, err)
	}

	c.authorize("x-access-token", string(token), "")

	return nil
}

func installationToken(ctx context.Context, c *connection) (text, error) {
	settings := &c.Repository

	api, err := url.Parse(cmp.Or(settings.GithubAppEnterpriseBaseURL, "https://api.github.com"))
	if err != nil {
		return "", errors.New("githubAppEnterpriseBaseUrl is malformed")
	}

	assertion, err := appAssertion(settings.GithubAppID, settings.GithubAppPrivateKey)
	if err != nil {
		return "", err
	}

	c.trusted = []*url.URL{api}
	c.authorize("", "", assertion)

	reply := struct {
		ID    int64  `json:"id"`
		Token string `json:"token"`
	}{ID: settings.GithubAppInstallationID}

	ask := func(method string, path ...string) error {
		response, err := c.send(ctx, method, api.JoinPath(path...), nil, nil, c.limits.listing)
		if err != nil {
			return err
		}
		defer response.Body.Close()

		if json.UnmarshalRead(response.Body, &reply) != nil {
			return errors.New("the reply is not that of GitHub's API")
		}

		return nil
	}

	if reply.ID == 0 {
		if err := ask(http.MethodGet, "repos", strings.TrimSuffix(c.url.Path, ".git"), "installation"); err != nil {
			return "", err
		}
	}

	err = ask(http.MethodPost, "app/installations", strconv.FormatInt(reply.ID, 10), "access_tokens")

	return text(reply.Token), err
}

// appAssertion proves that we are the app. It is dated back, in case GitHub's clock is behind ours.
func appAssertion(app int64, privateKey string) (string, error) {
	key, _ := ssh.ParseRawPrivateKey([]byte(privateKey))

	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, (&jose.SignerOptions{}).WithType("JWT"))
	if err != nil {
		return "", errors.New("githubAppPrivateKey is not an RSA key in PEM")
	}

	now := time.Now()

	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:   strconv.FormatInt(app, 10),
		IssuedAt: jwt.NewNumericDate(now.Add(-time.Minute)),
		Expiry:   jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).Serialize()
}
