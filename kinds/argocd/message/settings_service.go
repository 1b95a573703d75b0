package message

// ServerVersion has the fields of Argo CD's version that decklog has an answer for.
type ServerVersion struct {
	Version        string `json:"Version,omitzero"        wire:"1"`
	GoVersion      string `json:"GoVersion,omitzero"      wire:"6"`
	Compiler       string `json:"Compiler,omitzero"       wire:"7"`
	Platform       string `json:"Platform,omitzero"       wire:"8"`
	ExtraBuildInfo string `json:"ExtraBuildInfo,omitzero" wire:"14"`
}

// Settings has the fields of Argo CD's settings that decklog sets.
type Settings struct {
	AppLabelKey               string            `json:"appLabelKey,omitzero"               wire:"4"`
	Analytics                 *Analytics        `json:"googleAnalytics,omitzero"           wire:"7"`
	KustomizeOptions          *KustomizeOptions `json:"kustomizeOptions,omitzero"          wire:"8"`
	Help                      *Empty            `json:"help,omitzero"                      wire:"9"`
	TrackingMethod            string            `json:"trackingMethod,omitzero"            wire:"18"`
	ControllerNamespace       string            `json:"controllerNamespace,omitzero"       wire:"23"`
	AppsInAnyNamespaceEnabled bool              `json:"appsInAnyNamespaceEnabled,omitzero" wire:"24"`
	SyncWithReplaceAllowed    bool              `json:"syncWithReplaceAllowed,omitzero"    wire:"29"`
	ResourceViewEnabled       bool              `json:"resourceViewEnabled,omitzero"       wire:"31"`
}

// Analytics is off, since it has no tracking id.
type Analytics struct {
	AnonymizeUsers bool `json:"anonymizeUsers,omitzero" wire:"2"`
}

// KustomizeOptions are what the CLI builds local manifests with.
type KustomizeOptions struct {
	BuildOptions string             `json:"BuildOptions" wire:"1"`
	BinaryPath   string             `json:"BinaryPath"   wire:"2"`
	Versions     []KustomizeVersion `json:"Versions"     wire:"3"`
}

// KustomizeVersion is a further Kustomize binary.
type KustomizeVersion struct{}
