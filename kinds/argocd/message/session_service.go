package message

// SessionRequest is a login. Argo CD itself no longer takes a token in it.
type SessionRequest struct {
	Username string `json:"username,omitzero" wire:"1"`
	Password string `json:"password,omitzero" wire:"2"`
	Token    string `json:"token,omitzero"    wire:"3"`
}

// NewToken is the reply of every method that issues a token, and the only place where that is shown.
type NewToken struct {
	Token string `json:"token,omitzero" wire:"1"`
}

// UserInfo says who the caller is.
type UserInfo struct {
	LoggedIn bool     `json:"loggedIn,omitzero" wire:"1"`
	Username string   `json:"username,omitzero" wire:"2"`
	Issuer   string   `json:"iss,omitzero"      wire:"3"`
	Groups   []string `json:"groups,omitzero"   wire:"4"`
}
