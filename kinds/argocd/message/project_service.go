package message

// ProjectQuery names a project.
type ProjectQuery struct {
	Name string `json:"name,omitzero" wire:"1"`
}

// ProjectCreateRequest makes one.
type ProjectCreateRequest struct {
	Project JSON[Project] `json:"project,omitzero" wire:"1"`
	Upsert  bool          `json:"upsert,omitzero"  wire:"2"`
}

// ProjectUpdateRequest replaces one.
type ProjectUpdateRequest struct {
	Project JSON[Project] `json:"project,omitzero" wire:"1"`
}

// DetailedProject is a project with all that bears on it.
type DetailedProject struct {
	GlobalProjects []JSON[Project] `json:"globalProjects,omitzero" wire:"1"`
	Project        JSON[Project]   `json:"project,omitzero"        wire:"2"`
	Repositories   []Repository    `json:"repositories,omitzero"   wire:"3"`
	Clusters       []Cluster       `json:"clusters,omitzero"       wire:"4"`
}

// GlobalProjects are those whose rules a project inherits.
type GlobalProjects struct {
	Items []JSON[Project] `json:"items,omitzero" wire:"1"`
}

// ProjectSyncWindows are those of a project that are open.
type ProjectSyncWindows struct {
	Windows []SyncWindow `json:"windows,omitzero" wire:"1"`
}
