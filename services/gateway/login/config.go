package login

import "crypto/x509"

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
