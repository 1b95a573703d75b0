package message

// ApplicationQuery selects applications. Project wins over Projects.
type ApplicationQuery struct {
	Name            string   `json:"name,omitzero"            wire:"1"`
	Refresh         string   `json:"refresh,omitzero"         wire:"2"`
	Projects        []string `json:"projects,omitzero"        wire:"3"`
	ResourceVersion string   `json:"resourceVersion,omitzero" wire:"4"`
	Selector        string   `json:"selector,omitzero"        wire:"5"`
	Repo            string   `json:"repo,omitzero"            wire:"6"`
	AppNamespace    string   `json:"appNamespace,omitzero"    wire:"7"`
	Project         []string `json:"project,omitzero"         wire:"8"`
	Names           []string `json:"names,omitzero"           wire:"9"`
}

// ApplicationCreateRequest validates unless it says otherwise.
type ApplicationCreateRequest struct {
	Application JSON[Application] `json:"application,omitzero" wire:"1"`
	Upsert      bool              `json:"upsert,omitzero"      wire:"2"`
	Validate    *bool             `json:"validate,omitzero"    wire:"3"`
}

// ApplicationUpdateRequest names its application in the application itself.
type ApplicationUpdateRequest struct {
	Application JSON[Application] `json:"application,omitzero" wire:"1"`
	Validate    *bool             `json:"validate,omitzero"    wire:"2"`
	Project     string            `json:"project,omitzero"     wire:"3"`
}

// ApplicationUpdateSpecRequest replaces the spec alone.
type ApplicationUpdateSpecRequest struct {
	Name         string                `json:"name,omitzero"         wire:"1"`
	Spec         JSON[ApplicationSpec] `json:"spec,omitzero"         wire:"2"`
	Validate     *bool                 `json:"validate,omitzero"     wire:"3"`
	AppNamespace string                `json:"appNamespace,omitzero" wire:"4"`
	Project      string                `json:"project,omitzero"      wire:"5"`
}

// ApplicationPatchRequest holds a patch of the type "json", the default, or "merge".
type ApplicationPatchRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	Patch        string `json:"patch,omitzero"        wire:"2"`
	PatchType    string `json:"patchType,omitzero"    wire:"3"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"5"`
	Project      string `json:"project,omitzero"      wire:"6"`
}

// ApplicationDeleteRequest cascades unless it says otherwise.
type ApplicationDeleteRequest struct {
	Name              string `json:"name,omitzero"              wire:"1"`
	Cascade           *bool  `json:"cascade,omitzero"           wire:"2"`
	PropagationPolicy string `json:"propagationPolicy,omitzero" wire:"3"`
	AppNamespace      string `json:"appNamespace,omitzero"      wire:"4"`
	Project           string `json:"project,omitzero"           wire:"5"`
}

// ApplicationSyncRequest asks for a sync. Revisions go with SourcePositions, which count from 1.
type ApplicationSyncRequest struct {
	Name            string         `json:"name,omitzero"            wire:"1"`
	Revision        string         `json:"revision,omitzero"        wire:"2"`
	DryRun          bool           `json:"dryRun,omitzero"          wire:"3"`
	Prune           bool           `json:"prune,omitzero"           wire:"4"`
	Strategy        *SyncStrategy  `json:"strategy,omitzero"        wire:"5"`
	Resources       []SyncResource `json:"resources,omitzero"       wire:"7"`
	Manifests       []string       `json:"manifests,omitzero"       wire:"8"`
	Infos           []NamedValue   `json:"infos,omitzero"           wire:"9"`
	RetryStrategy   *Retry         `json:"retryStrategy,omitzero"   wire:"10"`
	SyncOptions     *SyncOptions   `json:"syncOptions,omitzero"     wire:"11"`
	AppNamespace    string         `json:"appNamespace,omitzero"    wire:"12"`
	Project         string         `json:"project,omitzero"         wire:"13"`
	SourcePositions []int64        `json:"sourcePositions,omitzero" wire:"14"`
	Revisions       []string       `json:"revisions,omitzero"       wire:"15"`
}

// SyncOptions take the place of the spec's, even if there are none.
type SyncOptions struct {
	Items []string `json:"items,omitzero" wire:"1"`
}

// ApplicationRollbackRequest names an entry of the application's history.
type ApplicationRollbackRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	ID           *int64 `json:"id,omitzero"           wire:"2"`
	DryRun       bool   `json:"dryRun,omitzero"       wire:"3"`
	Prune        bool   `json:"prune,omitzero"        wire:"4"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"6"`
	Project      string `json:"project,omitzero"      wire:"7"`
}

// ApplicationReference is a request that only names an application.
type ApplicationReference struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"2"`
	Project      string `json:"project,omitzero"      wire:"3"`
}

// ApplicationWatchEvent is of the type ADDED, MODIFIED or DELETED.
type ApplicationWatchEvent struct {
	Type        string      `json:"type"        wire:"1"`
	Application Application `json:"application" wire:"2"`
}

// ApplicationEventsQuery asks for the events of an application, or of an object that it manages.
type ApplicationEventsQuery struct {
	Name              string `json:"name,omitzero"              wire:"1"`
	ResourceNamespace string `json:"resourceNamespace,omitzero" wire:"2"`
	ResourceName      string `json:"resourceName,omitzero"      wire:"3"`
	ResourceUID       string `json:"resourceUID,omitzero"       wire:"4"`
	AppNamespace      string `json:"appNamespace,omitzero"      wire:"5"`
	Project           string `json:"project,omitzero"           wire:"6"`
}

// ApplicationSyncWindows are the windows of its project that concern an application.
type ApplicationSyncWindows struct {
	ActiveWindows   []ApplicationSyncWindow `json:"activeWindows,omitzero"   wire:"1"`
	AssignedWindows []ApplicationSyncWindow `json:"assignedWindows,omitzero" wire:"2"`
	CanSync         bool                    `json:"canSync"                  wire:"3"`
}

// ApplicationSyncWindow is one of them.
type ApplicationSyncWindow struct {
	Kind       string `json:"kind"       wire:"1"`
	Schedule   string `json:"schedule"   wire:"2"`
	Duration   string `json:"duration"   wire:"3"`
	ManualSync bool   `json:"manualSync" wire:"4"`
}

// ApplicationLinksRequest calls the application's own namespace Namespace.
type ApplicationLinksRequest struct {
	Name      string `json:"name,omitzero"      wire:"1"`
	Namespace string `json:"namespace,omitzero" wire:"3"`
	Project   string `json:"project,omitzero"   wire:"4"`
}

// Links lead to other systems' pages about something.
type Links struct {
	Items []Link `json:"items,omitzero" wire:"1"`
}

// Link is one of them.
type Link struct {
	Title       string `json:"title"                wire:"1"`
	URL         string `json:"url"                  wire:"2"`
	Description string `json:"description,omitzero" wire:"3"`
	IconClass   string `json:"iconClass,omitzero"   wire:"4"`
}

// Application implements [ApplicationRequest].
func (r *ApplicationEventsQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}
