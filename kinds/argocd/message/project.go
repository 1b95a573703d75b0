package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Project groups applications. As a kind it is called AppProject.
type Project struct {
	Metadata metav1.ObjectMeta `json:"metadata"        wire:"1"`
	Spec     ProjectSpec       `json:"spec"            wire:"2"`
	Status   ProjectStatus     `json:"status,omitzero" wire:"3"`
}

// ProjectSpec states what they may deploy, from where, to where and when.
type ProjectSpec struct {
	SourceRepos                     []string             `json:"sourceRepos,omitzero"                     wire:"1"`
	Destinations                    []Destination        `json:"destinations,omitzero"                    wire:"2"`
	Description                     string               `json:"description,omitzero"                     wire:"3"`
	Roles                           []ProjectRole        `json:"roles,omitzero"                           wire:"4"`
	ClusterResourceWhitelist        []ClusterResource    `json:"clusterResourceWhitelist,omitzero"        wire:"5"`
	NamespaceResourceBlacklist      []metav1.GroupKind   `json:"namespaceResourceBlacklist,omitzero"      wire:"6"`
	OrphanedResources               *OrphanedResources   `json:"orphanedResources,omitzero"               wire:"7"`
	SyncWindows                     []SyncWindow         `json:"syncWindows,omitzero"                     wire:"8"`
	NamespaceResourceWhitelist      []metav1.GroupKind   `json:"namespaceResourceWhitelist,omitzero"      wire:"9"`
	SignatureKeys                   []SignatureKey       `json:"signatureKeys,omitzero"                   wire:"10"`
	ClusterResourceBlacklist        []ClusterResource    `json:"clusterResourceBlacklist,omitzero"        wire:"11"`
	SourceNamespaces                []string             `json:"sourceNamespaces,omitzero"                wire:"12"`
	PermitOnlyProjectScopedClusters bool                 `json:"permitOnlyProjectScopedClusters,omitzero" wire:"13"`
	DestinationServiceAccounts      []DestinationAccount `json:"destinationServiceAccounts,omitzero"      wire:"14"`
	SourceIntegrity                 *SourceIntegrity     `json:"sourceIntegrity,omitzero"                 wire:"15"`
}

// ProjectStatus lists the tokens that stand.
type ProjectStatus struct {
	JWTTokensByRole map[string]IssuedTokens `json:"jwtTokensByRole,omitzero" wire:"1"`
}

// ProjectRole grants groups and tokens access to the project's applications.
type ProjectRole struct {
	Name        string        `json:"name"                 wire:"1"`
	Description string        `json:"description,omitzero" wire:"2"`
	Policies    []string      `json:"policies,omitzero"    wire:"3"`
	JWTTokens   []IssuedToken `json:"jwtTokens,omitzero"   wire:"4"`
	Groups      []string      `json:"groups,omitzero"      wire:"5"`
}

// IssuedToken describes a role's token, with its times in Unix seconds.
type IssuedToken struct {
	IssuedAt int64  `json:"iat"          wire:"1"`
	Expires  int64  `json:"exp,omitzero" wire:"2"`
	ID       string `json:"id,omitzero"  wire:"3"`
}

// IssuedTokens are those of one role.
type IssuedTokens struct {
	Items []IssuedToken `json:"items,omitzero" wire:"1"`
}

// ClusterResource matches cluster-scoped objects.
type ClusterResource struct {
	Group string `json:"group"         wire:"1"`
	Kind  string `json:"kind"          wire:"2"`
	Name  string `json:"name,omitzero" wire:"3"`
}

// OrphanedResources asks for a report of the objects in a destination that no application manages.
type OrphanedResources struct {
	Warn   *bool                 `json:"warn,omitzero"   wire:"1"`
	Ignore []OrphanedResourceKey `json:"ignore,omitzero" wire:"2"`
}

// OrphanedResourceKey matches objects to leave out of it.
type OrphanedResourceKey struct {
	Group string `json:"group,omitzero" wire:"1"`
	Kind  string `json:"kind,omitzero"  wire:"2"`
	Name  string `json:"name,omitzero"  wire:"3"`
}

// SyncWindow is a recurring time in which syncing is allowed or denied.
type SyncWindow struct {
	Kind         string   `json:"kind,omitzero"         wire:"1"`
	Schedule     string   `json:"schedule,omitzero"     wire:"2"`
	Duration     string   `json:"duration,omitzero"     wire:"3"`
	Applications []string `json:"applications,omitzero" wire:"4"`
	Namespaces   []string `json:"namespaces,omitzero"   wire:"5"`
	Clusters     []string `json:"clusters,omitzero"     wire:"6"`
	ManualSync   bool     `json:"manualSync,omitzero"   wire:"7"`
	TimeZone     string   `json:"timeZone,omitzero"     wire:"8"`
	AndOperator  bool     `json:"andOperator,omitzero"  wire:"9"`
	Description  string   `json:"description,omitzero"  wire:"10"`
	SyncOverrun  bool     `json:"syncOverrun,omitzero"  wire:"11"`
}

// SignatureKey is a GnuPG key that commits must be signed with.
type SignatureKey struct {
	KeyID string `json:"keyID" wire:"1"`
}

// DestinationAccount is the service account that syncs to a destination act as.
type DestinationAccount struct {
	Server                string `json:"server"                wire:"1"`
	Namespace             string `json:"namespace,omitzero"    wire:"2"`
	DefaultServiceAccount string `json:"defaultServiceAccount" wire:"3"`
}

// SourceIntegrity says how sources are verified.
type SourceIntegrity struct {
	Git *GitIntegrity `json:"git" wire:"1"`
}

// GitIntegrity does so for git.
type GitIntegrity struct {
	Policies []GitPolicy `json:"policies" wire:"1"`
}

// GitPolicy applies to some repositories.
type GitPolicy struct {
	Repos []GitPolicyRepository `json:"repos" wire:"1"`
	GPG   *GitPolicyGPG         `json:"gpg"   wire:"2"`
}

// GitPolicyRepository matches repositories by a glob.
type GitPolicyRepository struct {
	URL string `json:"url" wire:"1"`
}

// GitPolicyGPG says which commits must be signed, and by whom.
type GitPolicyGPG struct {
	Mode string   `json:"mode" wire:"1"`
	Keys []string `json:"keys" wire:"3"`
}
