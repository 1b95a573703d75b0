package message

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Repository is a source of manifests, and how to reach it.
type Repository struct {
	Repo                              string          `json:"repo"                                       wire:"1"`
	Username                          string          `json:"username,omitzero"                          wire:"2"`
	Password                          string          `json:"password,omitzero"                          wire:"3"`
	SSHPrivateKey                     string          `json:"sshPrivateKey,omitzero"                     wire:"4"`
	ConnectionState                   ConnectionState `json:"connectionState"                            wire:"5"`
	InsecureIgnoreHostKey             bool            `json:"insecureIgnoreHostKey,omitzero"             wire:"6"`
	Insecure                          bool            `json:"insecure,omitzero"                          wire:"7"`
	EnableLFS                         bool            `json:"enableLfs,omitzero"                         wire:"8"`
	TLSClientCertData                 string          `json:"tlsClientCertData,omitzero"                 wire:"9"`
	TLSClientCertKey                  string          `json:"tlsClientCertKey,omitzero"                  wire:"10"`
	Type                              string          `json:"type,omitzero"                              wire:"11"`
	Name                              string          `json:"name,omitzero"                              wire:"12"`
	InheritedCreds                    bool            `json:"inheritedCreds,omitzero"                    wire:"13"`
	EnableOCI                         bool            `json:"enableOCI,omitzero"                         wire:"14"`
	GithubAppPrivateKey               string          `json:"githubAppPrivateKey,omitzero"               wire:"15"`
	GithubAppID                       int64           `json:"githubAppID,omitzero"                       wire:"16"`
	GithubAppInstallationID           int64           `json:"githubAppInstallationID,omitzero"           wire:"17"`
	GithubAppEnterpriseBaseURL        string          `json:"githubAppEnterpriseBaseUrl,omitzero"        wire:"18"`
	Proxy                             string          `json:"proxy,omitzero"                             wire:"19"`
	Project                           string          `json:"project,omitzero"                           wire:"20"`
	GCPServiceAccountKey              string          `json:"gcpServiceAccountKey,omitzero"              wire:"21"`
	ForceHTTPBasicAuth                bool            `json:"forceHttpBasicAuth,omitzero"                wire:"22"`
	NoProxy                           string          `json:"noProxy,omitzero"                           wire:"23"`
	UseAzureWorkloadIdentity          bool            `json:"useAzureWorkloadIdentity,omitzero"          wire:"24"`
	BearerToken                       string          `json:"bearerToken,omitzero"                       wire:"25"`
	InsecureOCIForceHTTP              bool            `json:"insecureOCIForceHttp,omitzero"              wire:"26"`
	Depth                             int64           `json:"depth,omitzero"                             wire:"27"`
	WebhookManifestCacheWarmDisabled  bool            `json:"webhookManifestCacheWarmDisabled,omitzero"  wire:"28"`
	AzureServicePrincipalClientID     string          `json:"azureServicePrincipalClientId,omitzero"     wire:"29"`
	AzureServicePrincipalClientSecret string          `json:"azureServicePrincipalClientSecret,omitzero" wire:"30"`
	AzureServicePrincipalTenantID     string          `json:"azureServicePrincipalTenantId,omitzero"     wire:"31"`
	AzureActiveDirectoryEndpoint      string          `json:"azureActiveDirectoryEndpoint,omitzero"      wire:"32"`
}

// Credentials are a template for the repositories whose URLs begin with theirs.
type Credentials struct {
	URL                               string `json:"url"                                        wire:"1"`
	Username                          string `json:"username,omitzero"                          wire:"2"`
	Password                          string `json:"password,omitzero"                          wire:"3"`
	SSHPrivateKey                     string `json:"sshPrivateKey,omitzero"                     wire:"4"`
	TLSClientCertData                 string `json:"tlsClientCertData,omitzero"                 wire:"5"`
	TLSClientCertKey                  string `json:"tlsClientCertKey,omitzero"                  wire:"6"`
	GithubAppPrivateKey               string `json:"githubAppPrivateKey,omitzero"               wire:"7"`
	GithubAppID                       int64  `json:"githubAppID,omitzero"                       wire:"8"`
	GithubAppInstallationID           int64  `json:"githubAppInstallationID,omitzero"           wire:"9"`
	GithubAppEnterpriseBaseURL        string `json:"githubAppEnterpriseBaseUrl,omitzero"        wire:"10"`
	EnableOCI                         bool   `json:"enableOCI,omitzero"                         wire:"11"`
	Type                              string `json:"type,omitzero"                              wire:"12"`
	GCPServiceAccountKey              string `json:"gcpServiceAccountKey,omitzero"              wire:"13"`
	Proxy                             string `json:"proxy,omitzero"                             wire:"19"`
	ForceHTTPBasicAuth                bool   `json:"forceHttpBasicAuth,omitzero"                wire:"20"`
	NoProxy                           string `json:"noProxy,omitzero"                           wire:"23"`
	UseAzureWorkloadIdentity          bool   `json:"useAzureWorkloadIdentity,omitzero"          wire:"24"`
	BearerToken                       string `json:"bearerToken,omitzero"                       wire:"25"`
	InsecureOCIForceHTTP              bool   `json:"insecureOCIForceHttp,omitzero"              wire:"26"`
	AzureServicePrincipalClientID     string `json:"azureServicePrincipalClientId,omitzero"     wire:"29"`
	AzureServicePrincipalClientSecret string `json:"azureServicePrincipalClientSecret,omitzero" wire:"30"`
	AzureServicePrincipalTenantID     string `json:"azureServicePrincipalTenantId,omitzero"     wire:"31"`
	AzureActiveDirectoryEndpoint      string `json:"azureActiveDirectoryEndpoint,omitzero"      wire:"32"`
}

// ConnectionState says whether a repository or a cluster could be reached.
type ConnectionState struct {
	Status      string       `json:"status"      wire:"1"`
	Message     string       `json:"message"     wire:"2"`
	AttemptedAt *metav1.Time `json:"attemptedAt" wire:"3"`
}
