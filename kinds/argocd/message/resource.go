package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ResourcesQuery asks about what an application manages. The filters are for managed resources alone.
type ResourcesQuery struct {
	ApplicationName string `json:"applicationName,omitzero" wire:"1"`
	Namespace       string `json:"namespace,omitzero"       wire:"2"`
	Name            string `json:"name,omitzero"            wire:"3"`
	Version         string `json:"version,omitzero"         wire:"4"`
	Group           string `json:"group,omitzero"           wire:"5"`
	Kind            string `json:"kind,omitzero"            wire:"6"`
	AppNamespace    string `json:"appNamespace,omitzero"    wire:"7"`
	Project         string `json:"project,omitzero"         wire:"8"`
}

// Application implements [ApplicationRequest].
func (r *ResourcesQuery) Application() ApplicationReference {
	return ApplicationReference{r.ApplicationName, r.AppNamespace, r.Project}
}

// ResourceRef names an object in a cluster.
type ResourceRef struct {
	Group     string `json:"group,omitzero"     wire:"1"`
	Version   string `json:"version,omitzero"   wire:"2"`
	Kind      string `json:"kind,omitzero"      wire:"3"`
	Namespace string `json:"namespace,omitzero" wire:"4"`
	Name      string `json:"name,omitzero"      wire:"5"`
	UID       string `json:"uid,omitzero"       wire:"6"`
}

// ResourceTree is what an application has in its cluster, with the descendants.
type ResourceTree struct {
	Nodes         []ResourceNode `json:"nodes,omitzero"         wire:"1"`
	OrphanedNodes []ResourceNode `json:"orphanedNodes,omitzero" wire:"2"`
}

// ResourceNode is one object of those.
type ResourceNode struct {
	ResourceRef `wire:"1,resourceRef"`

	ParentRefs      []ResourceRef   `json:"parentRefs,omitzero"      wire:"2"`
	NetworkingInfo  *NetworkingInfo `json:"networkingInfo,omitzero"  wire:"4"`
	ResourceVersion string          `json:"resourceVersion,omitzero" wire:"5"`
	Images          []string        `json:"images,omitzero"          wire:"6"`
	Health          *Health         `json:"health,omitzero"          wire:"7"`
	CreatedAt       *metav1.Time    `json:"createdAt,omitzero"       wire:"8"`
}

// NetworkingInfo says where an object can be reached.
type NetworkingInfo struct {
	ExternalURLs []string `json:"externalURLs,omitzero" wire:"5"`
}

// ResourceDiff is an object as it is wanted, as it is, and as a sync would leave it. Each state is JSON, or "null".
type ResourceDiff struct {
	Group               string `json:"group,omitzero"               wire:"1"`
	Kind                string `json:"kind,omitzero"                wire:"2"`
	Namespace           string `json:"namespace,omitzero"           wire:"3"`
	Name                string `json:"name,omitzero"                wire:"4"`
	TargetState         string `json:"targetState,omitzero"         wire:"5"`
	LiveState           string `json:"liveState,omitzero"           wire:"6"`
	Hook                bool   `json:"hook,omitzero"                wire:"8"`
	NormalizedLiveState string `json:"normalizedLiveState,omitzero" wire:"9"`
	PredictedLiveState  string `json:"predictedLiveState,omitzero"  wire:"10"`
	ResourceVersion     string `json:"resourceVersion,omitzero"     wire:"11"`
	Modified            bool   `json:"modified,omitzero"            wire:"12"`
}

// ManagedResources leave out hooks.
type ManagedResources struct {
	Items []ResourceDiff `json:"items,omitzero" wire:"1"`
}

// DiffQuery asks for a comparison by the destination cluster. Its two lists go together.
type DiffQuery struct {
	Name            string         `json:"appName,omitzero"         wire:"1"`
	AppNamespace    string         `json:"appNamespace,omitzero"    wire:"2"`
	Project         string         `json:"project,omitzero"         wire:"3"`
	LiveResources   []ResourceDiff `json:"liveResources,omitzero"   wire:"4"`
	TargetManifests []string       `json:"targetManifests,omitzero" wire:"5"`
}

// Application implements [ApplicationRequest].
func (r *DiffQuery) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// ServerSideDiff is that comparison.
type ServerSideDiff struct {
	Items    []ResourceDiff `json:"items,omitzero" wire:"1"`
	Modified bool           `json:"modified"       wire:"2"`
}

// ResourceRequest asks about one object of the tree.
type ResourceRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	Namespace    string `json:"namespace,omitzero"    wire:"2"`
	ResourceName string `json:"resourceName,omitzero" wire:"3"`
	Version      string `json:"version,omitzero"      wire:"4"`
	Group        string `json:"group,omitzero"        wire:"5"`
	Kind         string `json:"kind,omitzero"         wire:"6"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"7"`
	Project      string `json:"project,omitzero"      wire:"8"`
}

// Application implements [ApplicationRequest].
func (r *ResourceRequest) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// Target returns the object.
func (r *ResourceRequest) Target() ResourceRef {
	return ResourceRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// Resource is that object in JSON.
type Resource struct {
	Manifest string `json:"manifest" wire:"1"`
}

// ResourcePatchRequest patches it. PatchType is a media type.
type ResourcePatchRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	Namespace    string `json:"namespace,omitzero"    wire:"2"`
	ResourceName string `json:"resourceName,omitzero" wire:"3"`
	Version      string `json:"version,omitzero"      wire:"4"`
	Group        string `json:"group,omitzero"        wire:"5"`
	Kind         string `json:"kind,omitzero"         wire:"6"`
	Patch        string `json:"patch,omitzero"        wire:"7"`
	PatchType    string `json:"patchType,omitzero"    wire:"8"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"9"`
	Project      string `json:"project,omitzero"      wire:"10"`
}

// Application implements [ApplicationRequest].
func (r *ResourcePatchRequest) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// Target returns the object.
func (r *ResourcePatchRequest) Target() ResourceRef {
	return ResourceRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// ResourceDeleteRequest deletes it. Force does not wait for its descendants, and Orphan leaves them.
type ResourceDeleteRequest struct {
	Name         string `json:"name,omitzero"         wire:"1"`
	Namespace    string `json:"namespace,omitzero"    wire:"2"`
	ResourceName string `json:"resourceName,omitzero" wire:"3"`
	Version      string `json:"version,omitzero"      wire:"4"`
	Group        string `json:"group,omitzero"        wire:"5"`
	Kind         string `json:"kind,omitzero"         wire:"6"`
	Force        bool   `json:"force,omitzero"        wire:"7"`
	Orphan       bool   `json:"orphan,omitzero"       wire:"8"`
	AppNamespace string `json:"appNamespace,omitzero" wire:"9"`
	Project      string `json:"project,omitzero"      wire:"10"`
}

// Application implements [ApplicationRequest].
func (r *ResourceDeleteRequest) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// Target returns the object.
func (r *ResourceDeleteRequest) Target() ResourceRef {
	return ResourceRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// ResourceActionRequest runs an action on it.
type ResourceActionRequest struct {
	Name         string       `json:"name,omitzero"                     wire:"1"`
	Namespace    string       `json:"namespace,omitzero"                wire:"2"`
	ResourceName string       `json:"resourceName,omitzero"             wire:"3"`
	Version      string       `json:"version,omitzero"                  wire:"4"`
	Group        string       `json:"group,omitzero"                    wire:"5"`
	Kind         string       `json:"kind,omitzero"                     wire:"6"`
	Action       string       `json:"action,omitzero"                   wire:"7"`
	AppNamespace string       `json:"appNamespace,omitzero"             wire:"8"`
	Project      string       `json:"project,omitzero"                  wire:"9"`
	Parameters   []NamedValue `json:"resourceActionParameters,omitzero" wire:"10"`
}

// Application implements [ApplicationRequest].
func (r *ResourceActionRequest) Application() ApplicationReference {
	return ApplicationReference{r.Name, r.AppNamespace, r.Project}
}

// Target returns the object.
func (r *ResourceActionRequest) Target() ResourceRef {
	return ResourceRef{Group: r.Group, Version: r.Version, Kind: r.Kind, Namespace: r.Namespace, Name: r.ResourceName}
}

// ResourceActions are those that its kind has.
type ResourceActions struct {
	Actions []ResourceAction `json:"actions,omitzero" wire:"1"`
}

// ResourceAction is one of them.
type ResourceAction struct {
	Name     string                `json:"name,omitzero"     wire:"1"`
	Params   []ResourceActionParam `json:"params,omitzero"   wire:"2"`
	Disabled bool                  `json:"disabled,omitzero" wire:"3"`
}

// ResourceActionParam is something that an action must be told.
type ResourceActionParam struct {
	Name string `json:"name,omitzero" wire:"1"`
}
