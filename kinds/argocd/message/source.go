package message

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Source is where manifests come from.
type Source struct {
	RepoURL        string     `json:"repoURL"                 wire:"1"`
	Path           string     `json:"path,omitzero"           wire:"2"`
	TargetRevision string     `json:"targetRevision,omitzero" wire:"4"`
	Helm           *Helm      `json:"helm,omitzero"           wire:"7"`
	Kustomize      *Kustomize `json:"kustomize,omitzero"      wire:"8"`
	Directory      *Directory `json:"directory,omitzero"      wire:"10"`
	Plugin         *Plugin    `json:"plugin,omitzero"         wire:"11"`
	Chart          string     `json:"chart,omitzero"          wire:"12"`
	Ref            string     `json:"ref,omitzero"            wire:"13"`
	Name           string     `json:"name,omitzero"           wire:"14"`
	TagPrefix      string     `json:"tagPrefix,omitzero"      wire:"15"`
}

// Directory holds the options for a folder of plain manifests or Jsonnet.
type Directory struct {
	Recurse                bool    `json:"recurse,omitzero"                wire:"1"`
	Jsonnet                Jsonnet `json:"jsonnet,omitzero"                wire:"2"`
	Exclude                string  `json:"exclude,omitzero"                wire:"3"`
	Include                string  `json:"include,omitzero"                wire:"4"`
	DisableExtensionFilter bool    `json:"disableExtensionFilter,omitzero" wire:"5"`
}

// Jsonnet holds what Jsonnet files are evaluated with.
type Jsonnet struct {
	ExtVars []JsonnetVariable `json:"extVars,omitzero" wire:"1"`
	TLAs    []JsonnetVariable `json:"tlas,omitzero"    wire:"2"`
	Libs    []string          `json:"libs,omitzero"    wire:"3"`
}

// JsonnetVariable is a string, or else Jsonnet code.
type JsonnetVariable struct {
	Name  string `json:"name"          wire:"1"`
	Value string `json:"value"         wire:"2"`
	Code  bool   `json:"code,omitzero" wire:"3"`
}

// Helm holds the options for rendering a chart.
type Helm struct {
	ValueFiles              []string              `json:"valueFiles,omitzero"              wire:"1"`
	Parameters              []HelmParameter       `json:"parameters,omitzero"              wire:"2"`
	ReleaseName             string                `json:"releaseName,omitzero"             wire:"3"`
	Values                  string                `json:"values,omitzero"                  wire:"4"`
	FileParameters          []HelmFileParameter   `json:"fileParameters,omitzero"          wire:"5"`
	Version                 string                `json:"version,omitzero"                 wire:"6"`
	PassCredentials         bool                  `json:"passCredentials,omitzero"         wire:"7"`
	IgnoreMissingValueFiles bool                  `json:"ignoreMissingValueFiles,omitzero" wire:"8"`
	SkipCRDs                bool                  `json:"skipCrds,omitzero"                wire:"9"`
	ValuesObject            *runtime.RawExtension `json:"valuesObject,omitzero"            wire:"10"`
	Namespace               string                `json:"namespace,omitzero"               wire:"11"`
	KubeVersion             string                `json:"kubeVersion,omitzero"             wire:"12"`
	APIVersions             []string              `json:"apiVersions,omitzero"             wire:"13"`
	SkipTests               bool                  `json:"skipTests,omitzero"               wire:"14"`
	SkipSchemaValidation    bool                  `json:"skipSchemaValidation,omitzero"    wire:"15"`
}

// HelmParameter is one --set.
type HelmParameter struct {
	Name        string `json:"name,omitzero"        wire:"1"`
	Value       string `json:"value,omitzero"       wire:"2"`
	ForceString bool   `json:"forceString,omitzero" wire:"3"`
}

// HelmFileParameter is one --set-file.
type HelmFileParameter struct {
	Name string `json:"name,omitzero" wire:"1"`
	Path string `json:"path,omitzero" wire:"2"`
}

// Kustomize holds the overrides for a Kustomize build.
type Kustomize struct {
	NamePrefix                string             `json:"namePrefix,omitzero"                wire:"1"`
	NameSuffix                string             `json:"nameSuffix,omitzero"                wire:"2"`
	Images                    []string           `json:"images,omitzero"                    wire:"3"`
	CommonLabels              map[string]string  `json:"commonLabels,omitzero"              wire:"4"`
	Version                   string             `json:"version,omitzero"                   wire:"5"`
	CommonAnnotations         map[string]string  `json:"commonAnnotations,omitzero"         wire:"6"`
	ForceCommonLabels         bool               `json:"forceCommonLabels,omitzero"         wire:"7"`
	ForceCommonAnnotations    bool               `json:"forceCommonAnnotations,omitzero"    wire:"8"`
	Namespace                 string             `json:"namespace,omitzero"                 wire:"9"`
	CommonAnnotationsEnvsubst bool               `json:"commonAnnotationsEnvsubst,omitzero" wire:"10"`
	Replicas                  []KustomizeReplica `json:"replicas,omitzero"                  wire:"11"`
	Patches                   []KustomizePatch   `json:"patches,omitzero"                   wire:"12"`
	Components                []string           `json:"components,omitzero"                wire:"13"`
	LabelWithoutSelector      bool               `json:"labelWithoutSelector,omitzero"      wire:"14"`
	KubeVersion               string             `json:"kubeVersion,omitzero"               wire:"15"`
	APIVersions               []string           `json:"apiVersions,omitzero"               wire:"16"`
	IgnoreMissingComponents   bool               `json:"ignoreMissingComponents,omitzero"   wire:"17"`
	LabelIncludeTemplates     bool               `json:"labelIncludeTemplates,omitzero"     wire:"18"`
}

// KustomizeReplica overrides a workload's size.
type KustomizeReplica struct {
	Name  string             `json:"name"  wire:"1"`
	Count intstr.IntOrString `json:"count" wire:"2"`
}

// KustomizePatch is a patch, inline or in a file.
type KustomizePatch struct {
	Path    string             `json:"path,omitzero"    wire:"1"`
	Patch   string             `json:"patch,omitzero"   wire:"2"`
	Target  *KustomizeSelector `json:"target,omitzero"  wire:"3"`
	Options map[string]bool    `json:"options,omitzero" wire:"4"`
}

// KustomizeSelector picks the objects to patch.
type KustomizeSelector struct {
	KustomizeResource `wire:"1,resId"`

	AnnotationSelector string `json:"annotationSelector,omitzero" wire:"2"`
	LabelSelector      string `json:"labelSelector,omitzero"      wire:"3"`
}

// KustomizeResource names them.
type KustomizeResource struct {
	KustomizeKind `wire:"1,gvk"`

	Name      string `json:"name,omitzero"      wire:"2"`
	Namespace string `json:"namespace,omitzero" wire:"3"`
}

// KustomizeKind is their type.
type KustomizeKind struct {
	Group   string `json:"group,omitzero"   wire:"1"`
	Version string `json:"version,omitzero" wire:"2"`
	Kind    string `json:"kind,omitzero"    wire:"3"`
}

// Plugin holds the options for a program that renders the manifests.
type Plugin struct {
	Name       string            `json:"name,omitzero"       wire:"1"`
	Env        []NamedValue      `json:"env,omitzero"        wire:"2"`
	Parameters []PluginParameter `json:"parameters,omitzero" wire:"3"`
}

// PluginParameter has a string, a map or an array as its value.
type PluginParameter struct {
	*MapValue   `wire:"3,map"`
	*ArrayValue `wire:"4,array"`

	Name   string  `json:"name,omitzero"   wire:"1"`
	String *string `json:"string,omitzero" wire:"5"`
}

// MapValue may be present and empty.
type MapValue struct {
	Map map[string]string `json:"map" wire:"1"`
}

// ArrayValue may be present and empty.
type ArrayValue struct {
	Array []string `json:"array" wire:"1"`
}

// SourceHydrator renders manifests into a branch, and syncs from there.
type SourceHydrator struct {
	DrySource  DrySource  `json:"drySource"          wire:"1"`
	SyncSource SyncSource `json:"syncSource"         wire:"2"`
	HydrateTo  *HydrateTo `json:"hydrateTo,omitzero" wire:"3"`
}

// DrySource is what a hydrator renders.
type DrySource struct {
	RepoURL        string     `json:"repoURL"            wire:"1"`
	TargetRevision string     `json:"targetRevision"     wire:"2"`
	Path           string     `json:"path"               wire:"3"`
	Helm           *Helm      `json:"helm,omitzero"      wire:"4"`
	Kustomize      *Kustomize `json:"kustomize,omitzero" wire:"5"`
	Directory      *Directory `json:"directory,omitzero" wire:"6"`
	Plugin         *Plugin    `json:"plugin,omitzero"    wire:"7"`
}

// SyncSource is where its output is synced from.
type SyncSource struct {
	TargetBranch string `json:"targetBranch"     wire:"1"`
	Path         string `json:"path"             wire:"2"`
	RepoURL      string `json:"repoURL,omitzero" wire:"3"`
}

// HydrateTo is a branch in which that output waits for review.
type HydrateTo struct {
	TargetBranch string `json:"targetBranch" wire:"1"`
}
