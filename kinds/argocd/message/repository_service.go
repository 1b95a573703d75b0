package message

// RepositoryQuery names a repository. The project tells several with one URL apart.
type RepositoryQuery struct {
	Repo         string `json:"repo,omitzero"         wire:"1"`
	ForceRefresh bool   `json:"forceRefresh,omitzero" wire:"2"`
	AppProject   string `json:"appProject,omitzero"   wire:"3"`
}

// RepositoryCreateRequest registers one.
type RepositoryCreateRequest struct {
	Repo      Repository `json:"repo,omitzero"      wire:"1"`
	Upsert    bool       `json:"upsert,omitzero"    wire:"2"`
	CredsOnly bool       `json:"credsOnly,omitzero" wire:"3"`
}

// RepositoryUpdateRequest replaces one.
type RepositoryUpdateRequest struct {
	Repo Repository `json:"repo,omitzero" wire:"1"`
}

// RepositoryAccessQuery is a [Repository] to try out, under other numbers.
type RepositoryAccessQuery struct {
	Repo                              string `json:"repo,omitzero"                              wire:"1"`
	Username                          string `json:"username,omitzero"                          wire:"2"`
	Password                          string `json:"password,omitzero"                          wire:"3"`
	SSHPrivateKey                     string `json:"sshPrivateKey,omitzero"                     wire:"4"`
	Insecure                          bool   `json:"insecure,omitzero"                          wire:"5"`
	TLSClientCertData                 string `json:"tlsClientCertData,omitzero"                 wire:"6"`
	TLSClientCertKey                  string `json:"tlsClientCertKey,omitzero"                  wire:"7"`
	Type                              string `json:"type,omitzero"                              wire:"9"`
	Name                              string `json:"name,omitzero"                              wire:"10"`
	EnableOCI                         bool   `json:"enableOci,omitzero"                         wire:"11"`
	GithubAppPrivateKey               string `json:"githubAppPrivateKey,omitzero"               wire:"12"`
	GithubAppID                       int64  `json:"githubAppID,omitzero"                       wire:"13"`
	GithubAppInstallationID           int64  `json:"githubAppInstallationID,omitzero"           wire:"14"`
	GithubAppEnterpriseBaseURL        string `json:"githubAppEnterpriseBaseUrl,omitzero"        wire:"15"`
	Proxy                             string `json:"proxy,omitzero"                             wire:"16"`
	Project                           string `json:"project,omitzero"                           wire:"17"`
	GCPServiceAccountKey              string `json:"gcpServiceAccountKey,omitzero"              wire:"18"`
	ForceHTTPBasicAuth                bool   `json:"forceHttpBasicAuth,omitzero"                wire:"19"`
	UseAzureWorkloadIdentity          bool   `json:"useAzureWorkloadIdentity,omitzero"          wire:"20"`
	BearerToken                       string `json:"bearerToken,omitzero"                       wire:"21"`
	InsecureOCIForceHTTP              bool   `json:"insecureOciForceHttp,omitzero"              wire:"22"`
	AzureServicePrincipalClientID     string `json:"azureServicePrincipalClientId,omitzero"     wire:"23"`
	AzureServicePrincipalClientSecret string `json:"azureServicePrincipalClientSecret,omitzero" wire:"24"`
	AzureServicePrincipalTenantID     string `json:"azureServicePrincipalTenantId,omitzero"     wire:"25"`
	AzureActiveDirectoryEndpoint      string `json:"azureActiveDirectoryEndpoint,omitzero"      wire:"26"`
}

// RepositoryAppsQuery asks which directories hold applications.
type RepositoryAppsQuery struct {
	Repo       string `json:"repo,omitzero"       wire:"1"`
	Revision   string `json:"revision,omitzero"   wire:"2"`
	AppName    string `json:"appName,omitzero"    wire:"3"`
	AppProject string `json:"appProject,omitzero" wire:"4"`
}

// SourceDetailsQuery asks which parameters a source has.
type SourceDetailsQuery struct {
	Source      Source `json:"source,omitzero"      wire:"1"`
	AppName     string `json:"appName,omitzero"     wire:"2"`
	AppProject  string `json:"appProject,omitzero"  wire:"3"`
	SourceIndex int32  `json:"sourceIndex,omitzero" wire:"4"`
	VersionID   int32  `json:"versionId,omitzero"   wire:"5"`
}

// CredentialsQuery names a template.
type CredentialsQuery struct {
	URL string `json:"url,omitzero" wire:"1"`
}

// CredentialsCreateRequest registers one.
type CredentialsCreateRequest struct {
	Creds  Credentials `json:"creds,omitzero"  wire:"1"`
	Upsert bool        `json:"upsert,omitzero" wire:"2"`
}

// CredentialsUpdateRequest replaces one.
type CredentialsUpdateRequest struct {
	Creds Credentials `json:"creds,omitzero" wire:"1"`
}

// Refs are a git repository's.
type Refs struct {
	Branches []string `json:"branches,omitzero" wire:"1"`
	Tags     []string `json:"tags,omitzero"     wire:"2"`
}

// Charts are a chart repository's.
type Charts struct {
	Items []Chart `json:"items,omitzero" wire:"1"`
}

// Chart is one of them.
type Chart struct {
	Name     string   `json:"name,omitzero"     wire:"1"`
	Versions []string `json:"versions,omitzero" wire:"2"`
}

// RepositoryApps are the folders of a repository that hold a chart or a kustomization.
type RepositoryApps struct {
	Items []RepositoryApp `json:"items,omitzero" wire:"1"`
}

// RepositoryApp is one of them.
type RepositoryApp struct {
	Type string `json:"type,omitzero" wire:"1"`
	Path string `json:"path,omitzero" wire:"2"`
}

// SourceDetails say which tool renders a source, and what can be set for it.
type SourceDetails struct {
	Type      string            `json:"type,omitzero"      wire:"1"`
	Helm      *HelmDetails      `json:"helm,omitzero"      wire:"3"`
	Kustomize *KustomizeDetails `json:"kustomize,omitzero" wire:"4"`
}

// HelmDetails are a chart's.
type HelmDetails struct {
	Name           string              `json:"name,omitzero"           wire:"1"`
	ValueFiles     []string            `json:"valueFiles,omitzero"     wire:"3"`
	Parameters     []HelmParameter     `json:"parameters,omitzero"     wire:"4"`
	Values         string              `json:"values,omitzero"         wire:"5"`
	FileParameters []HelmFileParameter `json:"fileParameters,omitzero" wire:"6"`
}

// KustomizeDetails are a kustomization's.
type KustomizeDetails struct {
	Images []string `json:"images,omitzero" wire:"3"`
}
