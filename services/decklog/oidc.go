package main

import (
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"github.com/decklog/decklog/services/gateway/login"
)

func (o *options) addOIDC(flags *pflag.FlagSet) {
	flags.StringVar(&o.oidc.Issuer, "oidc-issuer", "", "`URL` of an OpenID Connect provider to log in through; off if unset")
	flags.StringVar(&o.oidc.ClientID, "oidc-client-id", "", "decklog's client `ID` at the provider")
	flags.StringVar(&o.oidc.ClientSecret, "oidc-client-secret", "", "decklog's client `secret` at the provider")
	flags.StringVar(&o.oidc.Name, "oidc-name", "oidc", "the provider's `name`, on the login page and in each Identity")
	flags.StringVar(&o.oidc.UsernameClaim, "oidc-username-claim", "preferred_username", "the `claim` that names a new user")
	flags.StringVar(&o.oidc.GroupsClaim, "oidc-groups-claim", "groups", "the `claim` that lists a user's groups")
	flags.StringSliceVar(&o.oidc.Scopes, "oidc-scopes", []string{"profile", "email"},
		"`scopes` to ask for beside openid, separated by commas")
	flags.StringVar(&o.oidcCAFile, "oidc-ca-file", "",
		"PEM `file` of the authorities that verify the provider; the system's if unset")
}

// loginConfig checks what can be checked without reaching the provider.
func (o *options) loginConfig() (login.Config, error) {
	provider := o.oidc
	if provider.Issuer == "" {
		if provider.ClientID != "" || provider.ClientSecret != "" || o.oidcCAFile != "" {
			return login.Config{}, errors.New("the other --oidc flags need --oidc-issuer")
		}
		return login.Config{}, nil
	}
	if o.oidcCAFile != "" {
		authorities, err := os.ReadFile(o.oidcCAFile)
		if err != nil {
			return login.Config{}, fmt.Errorf("--oidc-ca-file: %w", err)
		}
		provider.RootCAs = x509.NewCertPool()
		if !provider.RootCAs.AppendCertsFromPEM(authorities) {
			return login.Config{}, fmt.Errorf("--oidc-ca-file: %s holds no PEM certificate", o.oidcCAFile)
		}
	}
	config := login.Config{OIDC: &provider}
	if err := config.Validate(); err != nil {
		return login.Config{}, fmt.Errorf("%w; see the --oidc flags", err)
	}
	return config, nil
}
