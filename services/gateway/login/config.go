package login

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"

	"github.com/decklog/decklog/kinds/openshift/user"
)

// Config says which ways to log in there are beyond local passwords.
type Config struct {
	// OIDC is nil if there is no identity provider.
	OIDC *OIDC
}

// OIDC describes an OpenID Connect provider, and how decklog is registered with it.
type OIDC struct {
	// Name is shown on the login page and starts the name of each Identity. It defaults to "oidc".
	Name                           string
	Issuer, ClientID, ClientSecret string
	// UsernameClaim suggests the name of a new user. It defaults to "preferred_username".
	UsernameClaim string
	// GroupsClaim lists the user's groups. It defaults to "groups".
	GroupsClaim string
	// Scopes are asked for beside "openid". They default to "profile" and "email".
	Scopes []string
	// RootCAs verify the provider. Nil means the system's.
	RootCAs *x509.CertPool
}

var providerName = regexp.MustCompile(`^\w[\w.-]{0,62}$`)

// Validate reports settings under which no login could work, or none would be safe. It contacts nobody.
func (c Config) Validate() error {
	if c.OIDC == nil {
		return nil
	}

	settings := c.OIDC.withDefaults()

	switch {
	case !providerName.MatchString(settings.Name) || settings.Name == user.LocalProvider:
		return fmt.Errorf("the OIDC provider's name must be up to 63 letters, digits, dots and dashes, and not %q",
			user.LocalProvider)
	case !isProtected(settings.Issuer):
		return errors.New("the OIDC issuer must be an https URL, or an http one on loopback")
	case settings.ClientID == "":
		return errors.New("the OIDC provider needs a client id")
	default:
		return nil
	}
}

func isProtected(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}

	host, _ := netip.ParseAddr(parsed.Hostname()) // a name is the zero address, which is not loopback

	return parsed.Scheme == "https" || parsed.Scheme == "http" && (host.IsLoopback() || parsed.Hostname() == "localhost")
}

func (o OIDC) withDefaults() OIDC {
	o.Name = cmp.Or(o.Name, "oidc")
	o.UsernameClaim, o.GroupsClaim = cmp.Or(o.UsernameClaim, "preferred_username"), cmp.Or(o.GroupsClaim, "groups")

	if len(o.Scopes) == 0 {
		o.Scopes = []string{"profile", "email"}
	}

	return o
}
