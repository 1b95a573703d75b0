package login

import "time"

// The calls behind `decklog user` and `decklog token`. They take and give JSON, and fail with a Status.
//
//nolint:gosec // paths, not credentials
const (
	// UsersPath takes a POST of a [UserRequest], and answers 201.
	UsersPath = "/login/v1/users"
	// PasswordsPath, followed by a user's name or "~", takes a PUT of a [PasswordRequest], and answers 204.
	PasswordsPath = "/login/v1/passwords/"
	// TokensPath takes a POST of a [TokenRequest], and answers 201 with a [TokenReply].
	TokensPath = "/login/v1/tokens"
)

// UserRequest asks for a new user who logs in with a password.
type UserRequest struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

// PasswordRequest replaces a password. CurrentPassword is needed by those who may change only their own.
type PasswordRequest struct {
	Password        string `json:"password"`
	CurrentPassword string `json:"currentPassword,omitempty"`
}

// TokenRequest asks for a token.
type TokenRequest struct {
	// User defaults to the caller. It may be system:serviceaccount:NAMESPACE:NAME.
	User string `json:"user,omitempty"`
	// ExpiresIn is in seconds, and defaults to a day.
	ExpiresIn int64    `json:"expiresIn,omitempty"`
	Scopes    []string `json:"scopes,omitempty"`
}

// TokenReply is the only place where the token is ever shown.
type TokenReply struct {
	Token string `json:"token"`
	// Name is that of the OAuthAccessToken, by which the token is listed and revoked.
	Name    string    `json:"name"`
	User    string    `json:"user"`
	Expires time.Time `json:"expires"`
}
