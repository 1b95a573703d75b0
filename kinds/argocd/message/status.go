package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ApplicationStatus is what was last seen.
type ApplicationStatus struct {
	Resources            []ResourceStatus `json:"resources,omitzero"            wire:"1"`
	Sync                 SyncStatus       `json:"sync,omitzero"                 wire:"2"`
	Health               Health           `json:"health,omitzero"               wire:"3"`
	History              []Deployment     `json:"history,omitzero"              wire:"4"`
	Conditions           []Condition      `json:"conditions,omitzero"           wire:"5"`
	ReconciledAt         *metav1.Time     `json:"reconciledAt,omitzero"         wire:"6"`
	OperationState       *OperationState  `json:"operationState,omitzero"       wire:"7"`
	ObservedAt           *metav1.Time     `json:"observedAt,omitzero"           wire:"8"`
	SourceType           string           `json:"sourceType,omitzero"           wire:"9"`
	Summary              Summary          `json:"summary,omitzero"              wire:"10"`
	ResourceHealthSource string           `json:"resourceHealthSource,omitzero" wire:"11"`
	SourceTypes          []string         `json:"sourceTypes,omitzero"          wire:"12"`
	ControllerNamespace  string           `json:"controllerNamespace,omitzero"  wire:"13"`
	SourceHydrator       HydratorStatus   `json:"sourceHydrator,omitzero"       wire:"14"`
}

// SyncStatus says whether the cluster matches the source.
type SyncStatus struct {
	Status     string     `json:"status"              wire:"1"`
	ComparedTo ComparedTo `json:"comparedTo,omitzero" wire:"2"`
	Revision   string     `json:"revision,omitzero"   wire:"3"`
	Revisions  []string   `json:"revisions,omitzero"  wire:"4"`
}

// ComparedTo is the spec that a comparison went by.
type ComparedTo struct {
	Source            Source               `json:"source,omitzero"            wire:"1"`
	Destination       Destination          `json:"destination"                wire:"2"`
	Sources           []Source             `json:"sources,omitzero"           wire:"3"`
	IgnoreDifferences []IgnoredDifferences `json:"ignoreDifferences,omitzero" wire:"4"`
}

// Health is that of an application or of one object.
type Health struct {
	Status             string       `json:"status,omitzero"             wire:"1"`
	Message            string       `json:"message,omitzero"            wire:"2"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitzero" wire:"3"`
}

// ResourceStatus is an object that an application manages.
type ResourceStatus struct {
	Group                        string  `json:"group,omitzero"                        wire:"1"`
	Version                      string  `json:"version,omitzero"                      wire:"2"`
	Kind                         string  `json:"kind,omitzero"                         wire:"3"`
	Namespace                    string  `json:"namespace,omitzero"                    wire:"4"`
	Name                         string  `json:"name,omitzero"                         wire:"5"`
	Status                       string  `json:"status,omitzero"                       wire:"6"`
	Health                       *Health `json:"health,omitzero"                       wire:"7"`
	Hook                         bool    `json:"hook,omitzero"                         wire:"8"`
	RequiresPruning              bool    `json:"requiresPruning,omitzero"              wire:"9"`
	SyncWave                     int64   `json:"syncWave,omitzero"                     wire:"10"`
	RequiresDeletionConfirmation bool    `json:"requiresDeletionConfirmation,omitzero" wire:"11"`
}

// Deployment is a completed sync, to which one can roll back.
type Deployment struct {
	Revision        string       `json:"revision,omitzero"        wire:"2"`
	DeployedAt      metav1.Time  `json:"deployedAt"               wire:"4"`
	ID              int64        `json:"id"                       wire:"5"`
	Source          Source       `json:"source,omitzero"          wire:"6"`
	DeployStartedAt *metav1.Time `json:"deployStartedAt,omitzero" wire:"7"`
	Sources         []Source     `json:"sources,omitzero"         wire:"8"`
	Revisions       []string     `json:"revisions,omitzero"       wire:"9"`
	InitiatedBy     Initiator    `json:"initiatedBy,omitzero"     wire:"10"`
}

// Condition is an error or a warning, as the end of its type says.
type Condition struct {
	Type               string       `json:"type"                        wire:"1"`
	Message            string       `json:"message"                     wire:"2"`
	LastTransitionTime *metav1.Time `json:"lastTransitionTime,omitzero" wire:"3"`
}

// Summary gathers facts from the managed objects.
type Summary struct {
	ExternalURLs []string `json:"externalURLs,omitzero" wire:"1"`
	Images       []string `json:"images,omitzero"       wire:"2"`
	IsAppOfApps  bool     `json:"isAppOfApps,omitzero"  wire:"3"`
}

// HydratorStatus is what a hydrator has done.
type HydratorStatus struct {
	LastSuccessfulOperation *SuccessfulHydration `json:"lastSuccessfulOperation,omitzero" wire:"1"`
	CurrentOperation        *Hydration           `json:"currentOperation,omitzero"        wire:"2"`
	LastComparedDryRevision string               `json:"lastComparedDryRevision,omitzero" wire:"3"`
}

// Hydration is its latest run.
type Hydration struct {
	StartedAt      metav1.Time    `json:"startedAt,omitzero"      wire:"1"`
	FinishedAt     *metav1.Time   `json:"finishedAt,omitzero"     wire:"2"`
	Phase          string         `json:"phase"                   wire:"3"`
	Message        string         `json:"message"                 wire:"4"`
	DrySHA         string         `json:"drySHA,omitzero"         wire:"5"`
	HydratedSHA    string         `json:"hydratedSHA,omitzero"    wire:"6"`
	SourceHydrator SourceHydrator `json:"sourceHydrator,omitzero" wire:"7"`
}

// SuccessfulHydration is its latest that succeeded.
type SuccessfulHydration struct {
	DrySHA         string         `json:"drySHA,omitzero"         wire:"5"`
	HydratedSHA    string         `json:"hydratedSHA,omitzero"    wire:"6"`
	SourceHydrator SourceHydrator `json:"sourceHydrator,omitzero" wire:"7"`
}
