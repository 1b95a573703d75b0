package message

// ApplicationQuery selects applications. Project wins over Projects.
type ApplicationQuery struct {
	Name            string   `json:"name,omitzero" wire:"1"`
	Refresh         string   `json:"refresh,omitzero" wire:"2"`
	Projects        []string `json:"projects,omitzero" wire:"3"`
	ResourceVersion string   `json:"resourceVersion,omitzero" wire:"4"`
	Selector        string   `json:"selector,omitzero" wire:"5"`
	Repo            string   `json:"repo,omitzero" wire:"6"`
	AppNamespace    string   `json:"appNamespace,omitzero" wire:"7"`
	Project         []string `json:"project,omitzero" wire:"8"`
	Names           []string `json:"names,omitzero" wire:"9"`
}

// ApplicationCreateRequest validates unless it says otherwise.
type ApplicationCreateRequest struct {
	Application JSON[Application] `json:"application,omitzero" wire:"1"`
	Upsert      bool              `json:"upsert,omitzero" wire:"2"`
	Validate    *bool             `json:"validate,omitzero" wire:"3"`
}
