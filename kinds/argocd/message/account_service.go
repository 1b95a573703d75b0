package message

// Account is a user.
type Account struct {
	Name         string         `json:"name,omitzero"         wire:"1"`
	Enabled      bool           `json:"enabled,omitzero"      wire:"2"`
	Capabilities []string       `json:"capabilities,omitzero" wire:"3"`
	Tokens       []AccountToken `json:"tokens,omitzero"       wire:"4"`
}

// AccountToken describes one of its tokens, with the times in Unix seconds.
type AccountToken struct {
	ID       string `json:"id,omitzero"        wire:"1"`
	IssuedAt int64  `json:"issuedAt,omitzero"  wire:"2"`
	Expires  int64  `json:"expiresAt,omitzero" wire:"3"`
}

// Accounts is a list without metadata.
type Accounts struct {
	Items []Account `json:"items,omitzero" wire:"1"`
}

// AccountQuery names an account.
type AccountQuery struct {
	Name string `json:"name,omitzero" wire:"1"`
}

// AccountTokenCreateRequest gives its lifetime in seconds.
type AccountTokenCreateRequest struct {
	Name      string `json:"name,omitzero"      wire:"1"`
	ExpiresIn int64  `json:"expiresIn,omitzero" wire:"2"`
	ID        string `json:"id,omitzero"        wire:"3"`
}

// AccountTokenDeleteRequest names an account and one of its tokens.
type AccountTokenDeleteRequest struct {
	Name string `json:"name,omitzero" wire:"1"`
	ID   string `json:"id,omitzero"   wire:"2"`
}

// PasswordRequest is for the caller's own account unless it names another. The current password is the caller's.
type PasswordRequest struct {
	NewPassword     string `json:"newPassword,omitzero"     wire:"1"`
	CurrentPassword string `json:"currentPassword,omitzero" wire:"2"`
	Name            string `json:"name,omitzero"            wire:"3"`
}

// CanIRequest asks about an access, in the terms of Argo CD's policies. The subresource is their object.
type CanIRequest struct {
	Resource    string `json:"resource,omitzero"    wire:"1"`
	Action      string `json:"action,omitzero"      wire:"2"`
	Subresource string `json:"subresource,omitzero" wire:"3"`
}

// CanIResponse is "yes" or "no".
type CanIResponse struct {
	Value string `json:"value,omitzero" wire:"1"`
}

// RoleTokenCreateRequest gives its lifetime in seconds. As in Argo CD, the description is not kept.
type RoleTokenCreateRequest struct {
	Project     string `json:"project,omitzero"     wire:"1"`
	Description string `json:"description,omitzero" wire:"2"`
	Role        string `json:"role,omitzero"        wire:"3"`
	ExpiresIn   int64  `json:"expiresIn,omitzero"   wire:"4"`
	ID          string `json:"id,omitzero"          wire:"5"`
}

// RoleTokenDeleteRequest names a token by its id, or else by when it was issued.
type RoleTokenDeleteRequest struct {
	Project  string `json:"project,omitzero" wire:"1"`
	Role     string `json:"role,omitzero"    wire:"2"`
	IssuedAt int64  `json:"iat,omitzero"     wire:"3"`
	ID       string `json:"id,omitzero"      wire:"4"`
}
