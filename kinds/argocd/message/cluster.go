package message

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Cluster is a Kubernetes API server to deploy to.
type Cluster struct {
	Server             string            `json:"server"                      wire:"1"`
	Name               string            `json:"name"                        wire:"2"`
	Config             ClusterConfig     `json:"config"                      wire:"3"`
	ConnectionState    ConnectionState   `json:"connectionState"             wire:"4"`
	ServerVersion      string            `json:"serverVersion,omitzero"      wire:"5"`
	Namespaces         []string          `json:"namespaces,omitzero"         wire:"6"`
	RefreshRequestedAt *metav1.Time      `json:"refreshRequestedAt,omitzero" wire:"7"`
	Info               ClusterInfo       `json:"info"                        wire:"8"`
	Shard              *int64            `json:"shard,omitzero"              wire:"9"`
	ClusterResources   bool              `json:"clusterResources,omitzero"   wire:"10"`
	Project            string            `json:"project,omitzero"            wire:"11"`
	Labels             map[string]string `json:"labels,omitzero"             wire:"12"`
	Annotations        map[string]string `json:"annotations,omitzero"        wire:"13"`
	ConfigHash         *int64            `json:"configHash,omitzero"         wire:"14"`
}

// ClusterConfig says how to reach it.
type ClusterConfig struct {
	Username           string              `json:"username,omitzero"           wire:"1"`
	Password           string              `json:"password,omitzero"           wire:"2"`
	BearerToken        string              `json:"bearerToken,omitzero"        wire:"3"`
	TLSClientConfig    TLSClientConfig     `json:"tlsClientConfig"             wire:"4"`
	AWSAuthConfig      *AWSAuthConfig      `json:"awsAuthConfig,omitzero"      wire:"5"`
	ExecProviderConfig *ExecProviderConfig `json:"execProviderConfig,omitzero" wire:"6"`
	DisableCompression bool                `json:"disableCompression,omitzero" wire:"7"`
	ProxyURL           string              `json:"proxyUrl,omitzero"           wire:"8"`
}

// TLSClientConfig holds PEM data.
type TLSClientConfig struct {
	Insecure   bool   `json:"insecure"            wire:"1"`
	ServerName string `json:"serverName,omitzero" wire:"2"`
	CertData   []byte `json:"certData,omitzero"   wire:"3"`
	KeyData    []byte `json:"keyData,omitzero"    wire:"4"`
	CAData     []byte `json:"caData,omitzero"     wire:"5"`
}

// AWSAuthConfig has the agent log in to EKS with its own AWS identity.
type AWSAuthConfig struct {
	ClusterName string `json:"clusterName,omitzero" wire:"1"`
	RoleARN     string `json:"roleARN,omitzero"     wire:"2"`
	Profile     string `json:"profile,omitzero"     wire:"3"`
}

// ExecProviderConfig has the agent run a program for its credentials.
type ExecProviderConfig struct {
	Command            string                `json:"command,omitzero"            wire:"1"`
	Args               []string              `json:"args,omitzero"               wire:"2"`
	Env                map[string]string     `json:"env,omitzero"                wire:"3"`
	APIVersion         string                `json:"apiVersion,omitzero"         wire:"4"`
	InstallHint        string                `json:"installHint,omitzero"        wire:"5"`
	ProvideClusterInfo bool                  `json:"provideClusterInfo,omitzero" wire:"6"`
	Config             *runtime.RawExtension `json:"config,omitzero"             wire:"7"`
}

// ClusterInfo is what is known of a cluster without being stored.
type ClusterInfo struct {
	ConnectionState   ConnectionState  `json:"connectionState"        wire:"1"`
	ServerVersion     string           `json:"serverVersion,omitzero" wire:"2"`
	CacheInfo         ClusterCacheInfo `json:"cacheInfo"              wire:"3"`
	ApplicationsCount int64            `json:"applicationsCount"      wire:"4"`
	APIVersions       []string         `json:"apiVersions,omitzero"   wire:"5"`
}

// ClusterCacheInfo says how much of it is being watched.
type ClusterCacheInfo struct {
	ResourcesCount    int64        `json:"resourcesCount,omitzero"    wire:"1"`
	APIsCount         int64        `json:"apisCount,omitzero"         wire:"2"`
	LastCacheSyncTime *metav1.Time `json:"lastCacheSyncTime,omitzero" wire:"3"`
}

// ClusterQuery names a cluster. ID wins over Server, and Server over Name.
type ClusterQuery struct {
	Server string    `json:"server,omitzero" wire:"1"`
	Name   string    `json:"name,omitzero"   wire:"2"`
	ID     ClusterID `json:"id,omitzero"     wire:"3"`
}

// ClusterID is a server's URL, unless its type is "name" or "name_escaped".
type ClusterID struct {
	Type  string `json:"type,omitzero"  wire:"1"`
	Value string `json:"value,omitzero" wire:"2"`
}

// ClusterCreateRequest registers a cluster.
type ClusterCreateRequest struct {
	Cluster Cluster `json:"cluster,omitzero" wire:"1"`
	Upsert  bool    `json:"upsert,omitzero"  wire:"2"`
}

// ClusterUpdateRequest replaces a cluster, or only the fields that it lists.
type ClusterUpdateRequest struct {
	Cluster       Cluster   `json:"cluster,omitzero"       wire:"1"`
	UpdatedFields []string  `json:"updatedFields,omitzero" wire:"2"`
	ID            ClusterID `json:"id,omitzero"            wire:"3"`
}
