package message

// The requests here are for what only an agent can do. Each has the fields that name its application, and so converts
// to an [ApplicationReference].

// ManifestQuery asks for rendered manifests.
type ManifestQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"3"`
	Project      string `json:"project,omitzero"      wire:"4"`
}

// RevisionQuery asks about a commit, a chart or an OCI artifact.
type RevisionQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"3"`
	Project      string `json:"project,omitzero"      wire:"4"`
}

// ResourcesQuery asks about all that an application manages.
type ResourcesQuery struct {
	Name         string `json:"applicationName,omitzero" wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero"    wire:"7"`
	Project      string `json:"project,omitzero"         wire:"8"`
}

// DiffQuery asks for a comparison by the destination cluster.
type DiffQuery struct {
	Name         string `json:"appName,omitzero"      wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"2"`
	Project      string `json:"project,omitzero"      wire:"3"`
}

// ResourceRequest asks about one managed object.
type ResourceRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"7"`
	Project      string `json:"project,omitzero"      wire:"8"`
}

// ResourceActionRequest runs an action on it.
type ResourceActionRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"8"`
	Project      string `json:"project,omitzero"      wire:"9"`
}

// ResourceChangeRequest patches or deletes it.
type ResourceChangeRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"9"`
	Project      string `json:"project,omitzero"      wire:"10"`
}

// LogsQuery asks for the logs of pods.
type LogsQuery struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"15"`
	Project      string `json:"project,omitzero"      wire:"16"`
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
