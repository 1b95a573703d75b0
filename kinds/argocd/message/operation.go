package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Operation is a sync that has been asked for.
type Operation struct {
	Sync        *SyncOperation `json:"sync,omitzero"        wire:"1"`
	InitiatedBy Initiator      `json:"initiatedBy,omitzero" wire:"2"`
	Info        []NamedValue   `json:"info,omitzero"        wire:"3"`
	Retry       Retry          `json:"retry,omitzero"       wire:"4"`
}

// Initiator is who asked.
type Initiator struct {
	Username  string `json:"username,omitzero"  wire:"1"`
	Automated bool   `json:"automated,omitzero" wire:"2"`
}

// SyncOperation says what to sync, and how.
type SyncOperation struct {
	Revision              string         `json:"revision,omitzero"              wire:"1"`
	Prune                 bool           `json:"prune,omitzero"                 wire:"2"`
	DryRun                bool           `json:"dryRun,omitzero"                wire:"3"`
	SyncStrategy          *SyncStrategy  `json:"syncStrategy,omitzero"          wire:"4"`
	Resources             []SyncResource `json:"resources,omitzero"             wire:"6"`
	Source                *Source        `json:"source,omitzero"                wire:"7"`
	Manifests             []string       `json:"manifests,omitzero"             wire:"8"`
	SyncOptions           []string       `json:"syncOptions,omitzero"           wire:"9"`
	Sources               []Source       `json:"sources,omitzero"               wire:"10"`
	Revisions             []string       `json:"revisions,omitzero"             wire:"11"`
	AutoHealAttemptsCount int64          `json:"autoHealAttemptsCount,omitzero" wire:"12"`
}

// SyncResource names one object of a partial sync.
type SyncResource struct {
	Group     string `json:"group,omitzero"     wire:"1"`
	Kind      string `json:"kind"               wire:"2"`
	Name      string `json:"name"               wire:"3"`
	Namespace string `json:"namespace,omitzero" wire:"4"`
}

// SyncStrategy chooses between running hooks, the default, and only applying.
type SyncStrategy struct {
	Apply *ApplyStrategy `json:"apply,omitzero" wire:"1"`
	Hook  *HookStrategy  `json:"hook,omitzero"  wire:"2"`
}

// ApplyStrategy runs no hooks. Force deletes and creates what cannot be patched.
type ApplyStrategy struct {
	Force bool `json:"force,omitzero" wire:"1"`
}

// HookStrategy runs them.
type HookStrategy struct {
	ApplyStrategy `wire:"1,syncStrategyApply"`
}

// OperationState is the latest sync, running or finished.
type OperationState struct {
	Operation  Operation    `json:"operation"           wire:"1"`
	Phase      string       `json:"phase"               wire:"2"`
	Message    string       `json:"message,omitzero"    wire:"3"`
	SyncResult *SyncResult  `json:"syncResult,omitzero" wire:"4"`
	StartedAt  metav1.Time  `json:"startedAt"           wire:"6"`
	FinishedAt *metav1.Time `json:"finishedAt,omitzero" wire:"7"`
	RetryCount int64        `json:"retryCount,omitzero" wire:"8"`
}

// SyncResult is what a sync has done so far.
type SyncResult struct {
	Resources                []ResourceResult   `json:"resources,omitzero"                wire:"1"`
	Revision                 string             `json:"revision"                          wire:"2"`
	Source                   Source             `json:"source,omitzero"                   wire:"3"`
	Sources                  []Source           `json:"sources,omitzero"                  wire:"4"`
	Revisions                []string           `json:"revisions,omitzero"                wire:"5"`
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitzero" wire:"6"`
}

// ResourceResult is what it did to one object.
type ResourceResult struct {
	Group     string   `json:"group"              wire:"1"`
	Version   string   `json:"version"            wire:"2"`
	Kind      string   `json:"kind"               wire:"3"`
	Namespace string   `json:"namespace"          wire:"4"`
	Name      string   `json:"name"               wire:"5"`
	Status    string   `json:"status,omitzero"    wire:"6"`
	Message   string   `json:"message,omitzero"   wire:"7"`
	HookType  string   `json:"hookType,omitzero"  wire:"8"`
	HookPhase string   `json:"hookPhase,omitzero" wire:"9"`
	SyncPhase string   `json:"syncPhase,omitzero" wire:"10"`
	Images    []string `json:"images,omitzero"    wire:"11"`
}
