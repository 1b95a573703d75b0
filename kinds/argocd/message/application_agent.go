package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The requests here and in resource.go are for what only an agent can do.

// ApplicationRequest is about one application.
type ApplicationRequest interface {
	Application() ApplicationReference
}

// ManifestQuery asks for rendered manifests. Revisions go with SourcePositions, which count from 1.
type ManifestQuery struct {
	Name            string   `json:"name,omitzero"            wire:"1"`
	Revision        string   `json:"revision,omitzero"        wire:"2"`
	AppNamespace    string   `json:"appNamespace,omitzero"    wire:"3"`
	Project         string   `json:"project,omitzero"         wire:"4"`
	SourcePositions []int64  `json:"sourcePositions,omitzero" wire:"5"`
	Revisions       []string `json:"revisions,omitzero"       wire:"6"`
	NoCache         bool     `json:"noCache,omitzero"         wire:"7"`
}

// Application implements [ApplicationRequest].
func (r *ManifestQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// Manifests are objects in JSON.
type Manifests struct {
	Manifests []string `json:"manifests,omitzero" wire:"1"`
}

// LocalManifestQuery asks for manifests rendered from the files that follow it.
type LocalManifestQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"3"`
	Project      string `json:"project,omitzero"      wire:"4"`
}

// LocalManifestPart is one message of that upload.
type LocalManifestPart struct {
	Query LocalManifestQuery `json:"query,omitzero" wire:"1"`
}

// Application implements [ApplicationRequest].
func (r *LocalManifestPart) Application() ApplicationReference { return ApplicationReference(r.Query) }

// RevisionQuery asks about a commit, a chart or an OCI artifact: of a source in the spec, or in an entry of the history.
type RevisionQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	Revision     string `json:"revision,omitzero"     wire:"2"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"3"`
	Project      string `json:"project,omitzero"      wire:"4"`
	SourceIndex  int32  `json:"sourceIndex,omitzero"  wire:"5"`
	VersionID    *int32 `json:"versionId,omitzero"    wire:"6"`
}

// Application implements [ApplicationRequest].
func (r *RevisionQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// RevisionMetadata describes a commit.
type RevisionMetadata struct {
	Author  string       `json:"author,omitzero"  wire:"1"`
	Date    *metav1.Time `json:"date"             wire:"2"`
	Tags    []string     `json:"tags,omitzero"    wire:"3"`
	Message string       `json:"message,omitzero" wire:"4"`
}

// ChartDetails describe a version of a chart.
type ChartDetails struct {
	Description string   `json:"description,omitzero" wire:"1"`
	Home        string   `json:"home,omitzero"        wire:"2"`
	Maintainers []string `json:"maintainers,omitzero" wire:"3"`
}

// HistoryQuery is decklog's own. It asks for the syncs whose ids are below Before, or for the latest.
type HistoryQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"2"`
	Project      string `json:"project,omitzero"      wire:"3"`
	Before       *int64 `json:"before,omitzero"       wire:"4"`
}

// Application implements [ApplicationRequest].
func (r *HistoryQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// History is a page of those, the latest first.
type History struct {
	Items []Deployment `json:"items,omitzero" wire:"1"`
	More  bool         `json:"more,omitzero"  wire:"2"`
}

// LogsQuery asks for the logs of pods: one, those that descend from an object, or all.
type LogsQuery struct {
	Name         string       `json:"name,omitzero"         wire:"1"`
	Namespace    string       `json:"namespace,omitzero"    wire:"2"`
	PodName      string       `json:"podName,omitzero"      wire:"3"`
	Container    string       `json:"container,omitzero"    wire:"4"`
	SinceSeconds int64        `json:"sinceSeconds,omitzero" wire:"5"`
	SinceTime    *metav1.Time `json:"sinceTime,omitzero"    wire:"6"`
	TailLines    int64        `json:"tailLines,omitzero"    wire:"7"`
	Follow       bool         `json:"follow,omitzero"       wire:"8"`
	UntilTime    string       `json:"untilTime,omitzero"    wire:"9"`
	Filter       string       `json:"filter,omitzero"       wire:"10"`
	Kind         string       `json:"kind,omitzero"         wire:"11"`
	Group        string       `json:"group,omitzero"        wire:"12"`
	ResourceName string       `json:"resourceName,omitzero" wire:"13"`
	Previous     bool         `json:"previous,omitzero"     wire:"14"`
	AppNamespace string       `json:"appNamespace,omitzero" wire:"15"`
	Project      string       `json:"project,omitzero"      wire:"16"`
	MatchCase    bool         `json:"matchCase,omitzero"    wire:"17"`
}

// Application implements [ApplicationRequest].
func (r *LogsQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// LogEntry is one line, or else marks the end. Argo CD's clients refuse one that lacks a field.
type LogEntry struct {
	Content      string      `json:"content"      wire:"1"`
	TimeStamp    metav1.Time `json:"timeStamp"    wire:"2"`
	Last         bool        `json:"last"         wire:"3"`
	TimeStampStr string      `json:"timeStampStr" wire:"4"`
	PodName      string      `json:"podName"      wire:"5"`
}
