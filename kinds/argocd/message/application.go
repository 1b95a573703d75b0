// Package message gives the shape of everything that Argo CD's API sends and receives, once. The kinds' schemas and
// the protobuf encoding are derived from these types. A stored object makes no trip through them.
//
// The wire tag is a field's protobuf number. A field without omitzero is always present, and a pointer tells an
// explicit false, zero or empty from none. An embedded struct is flat in JSON and a message of its own in protobuf;
// its tag also gives the name under which Argo CD's API page nests it.
package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Application says which manifests belong in which cluster.
type Application struct {
	Metadata  metav1.ObjectMeta `json:"metadata"           wire:"1"`
	Spec      ApplicationSpec   `json:"spec"               wire:"2"`
	Status    ApplicationStatus `json:"status,omitzero"    wire:"3"`
	Operation *Operation        `json:"operation,omitzero" wire:"4"`
}

// ApplicationSpec is what is wanted. SourceHydrator wins over Sources, and Sources over Source.
type ApplicationSpec struct {
	Source               *Source              `json:"source,omitzero"               wire:"1"`
	Destination          Destination          `json:"destination"                   wire:"2"`
	Project              string               `json:"project"                       wire:"3"`
	SyncPolicy           *SyncPolicy          `json:"syncPolicy,omitzero"           wire:"4"`
	IgnoreDifferences    []IgnoredDifferences `json:"ignoreDifferences,omitzero"    wire:"5"`
	Info                 []NamedValue         `json:"info,omitzero"                 wire:"6"`
	RevisionHistoryLimit *int64               `json:"revisionHistoryLimit,omitzero" wire:"7"`
	Sources              []Source             `json:"sources,omitzero"              wire:"8"`
	SourceHydrator       *SourceHydrator      `json:"sourceHydrator,omitzero"       wire:"9"`
}

// Destination is a cluster, by server or by name, and a namespace in it.
type Destination struct {
	Server    string `json:"server,omitzero"    wire:"1"`
	Namespace string `json:"namespace,omitzero" wire:"2"`
	Name      string `json:"name,omitzero"      wire:"3"`
}

// SyncPolicy says when and how to sync.
type SyncPolicy struct {
	Automated                *Automation        `json:"automated,omitzero"                wire:"1"`
	SyncOptions              []string           `json:"syncOptions,omitzero"              wire:"2"`
	Retry                    *Retry             `json:"retry,omitzero"                    wire:"3"`
	ManagedNamespaceMetadata *NamespaceMetadata `json:"managedNamespaceMetadata,omitzero" wire:"4"`
}

// Automation is on, even if empty, unless Enabled is false.
type Automation struct {
	Prune      *bool `json:"prune,omitzero"      wire:"1"`
	SelfHeal   *bool `json:"selfHeal,omitzero"   wire:"2"`
	AllowEmpty *bool `json:"allowEmpty,omitzero" wire:"3"`
	Enabled    *bool `json:"enabled,omitzero"    wire:"4"`
}

// Retry says how a failed sync is tried again. A negative limit is none.
type Retry struct {
	Limit   int64    `json:"limit,omitzero"   wire:"1"`
	Backoff *Backoff `json:"backoff,omitzero" wire:"2"`
	Refresh bool     `json:"refresh,omitzero" wire:"3"`
}

// Backoff spaces the tries.
type Backoff struct {
	Duration    string `json:"duration,omitzero"    wire:"1"`
	Factor      *int64 `json:"factor,omitzero"      wire:"2"`
	MaxDuration string `json:"maxDuration,omitzero" wire:"3"`
}

// NamespaceMetadata is put on a destination namespace that a sync creates.
type NamespaceMetadata struct {
	Labels      map[string]string `json:"labels,omitzero"      wire:"1"`
	Annotations map[string]string `json:"annotations,omitzero" wire:"2"`
}

// IgnoredDifferences are fields whose drift does not make an application out of sync.
type IgnoredDifferences struct {
	Group                 string   `json:"group,omitzero"                 wire:"1"`
	Kind                  string   `json:"kind"                           wire:"2"`
	Name                  string   `json:"name,omitzero"                  wire:"3"`
	Namespace             string   `json:"namespace,omitzero"             wire:"4"`
	JSONPointers          []string `json:"jsonPointers,omitzero"          wire:"5"`
	JQPathExpressions     []string `json:"jqPathExpressions,omitzero"     wire:"6"`
	ManagedFieldsManagers []string `json:"managedFieldsManagers,omitzero" wire:"7"`
}

// NamedValue is a note, a link or an environment variable.
type NamedValue struct {
	Name  string `json:"name"  wire:"1"`
	Value string `json:"value" wire:"2"`
}
