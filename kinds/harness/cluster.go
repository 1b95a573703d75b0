package harness

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// ClusterBody is a cluster with what Harness keeps beside it.
type ClusterBody struct {
	Cluster           Cluster           `json:"cluster"`
	Tags              map[string]string `json:"tags,omitempty"`
	SecretExpressions map[string]string `json:"secretExpressions,omitempty"`
}

// Cluster is Argo CD's, in Harness's spelling.
type Cluster struct {
	Server           string            `json:"server,omitzero"`
	Name             string            `json:"name,omitzero"`
	Config           ClusterConfig     `json:"config"`
	Namespaces       []string          `json:"namespaces,omitempty"`
	Shard            *int64            `json:"shard,omitzero,string"`
	ClusterResources bool              `json:"clusterResources,omitzero"`
	Project          string            `json:"project,omitzero"`
	Labels           map[string]string `json:"labels,omitempty"`
	Annotations      map[string]string `json:"annotations,omitempty"`
	ConnectionState  ConnectionState   `json:"connectionState,omitzero"`
}

// ClusterConfig says how to reach it.
type ClusterConfig struct {
	Username           string                      `json:"username,omitzero"`
	Password           string                      `json:"password,omitzero"`
	BearerToken        string                      `json:"bearerToken,omitzero"`
	TLS                TLSConfig                   `json:"tlsClientConfig,omitzero"`
	AWS                message.AWSAuthConfig       `json:"awsAuthConfig,omitzero"`
	AWSClusterName     string                      `json:"awsClusterName,omitzero"`
	RoleARN            string                      `json:"roleARN,omitzero"`
	Exec               *message.ExecProviderConfig `json:"execProviderConfig,omitzero"`
	ConnectionType     string                      `json:"clusterConnectionType,omitzero"`
	DisableCompression bool                        `json:"disableCompression,omitzero"`
	ProxyURL           string                      `json:"proxyUrl,omitzero"`
}

// TLSConfig has its data in base64.
type TLSConfig struct {
	Insecure   bool   `json:"insecure,omitzero"`
	ServerName string `json:"serverName,omitzero"`
	CertData   string `json:"certData,omitzero"`
	KeyData    string `json:"keyData,omitzero"`
	CAData     string `json:"caData,omitzero"`
}

// ConnectionState is shown, and not read from a request.
type ConnectionState struct {
	Status  string `json:"status,omitzero"`
	Message string `json:"message,omitzero"`
}

// Clusters each have a server and a name that no other has in their scope, in one above it or in one within it.
var Clusters = &Registry[ClusterBody]{
	plural: clusters, noun: "cluster", secretType: argocd.ClusterSecret, show: showCluster, put: putCluster,
	place: func(body *ClusterBody) (*string, string) { return &body.Cluster.Project, body.Cluster.Server },
	named: func(references References) []string { return nonEmpty(references.Cluster) },
}

// ResolveCluster returns the cluster that a reference means in a scope, without its credentials.
func (a Agent) ResolveCluster(view kinds.View, scope Scope, reference string) (shown message.Cluster, err error) {
	_, secret, err := Clusters.resolve(view, a, scope.candidates(reference)...)
	if err == nil {
		_, shown = Clusters.store(a.Namespace).ClusterIn(secret)
	}

	return shown, MissingParent(err)
}

// CheckDestination refuses a cluster that is another scope's, in the words for one that is not registered.
func (a Agent) CheckDestination(view kinds.View, scope Scope, argoProject string, destination message.Destination) error {
	if (destination.Server == "") == (destination.Name == "") {
		return nil // Argo CD's own checks refuse it, and say why
	}

	server, _, err := argocd.ResolveDestination(view, a.Namespace, argoProject, destination)
	if err == nil && a.lends(view, Clusters.store(a.Namespace).SecretFor(view, argoProject, server), scope) {
		return nil
	}

	return badRequestf("the agent has no cluster %.300q for %s",
		cmp.Or(destination.Server, destination.Name), scope.described())
}

// lends reports whether a scope may use a cluster. The one that the agent runs in may have no Secret.
func (a Agent) lends(view kinds.View, secret *kinds.Record, scope Scope) bool {
	if secret == nil {
		return true
	}

	holder, held := a.holderOf(view, secret)

	return held && holder.Contains(scope)
}

// holderOf returns the scope that a cluster is for. One that was declared for an AppProject with no mapping is for none.
func (a Agent) holderOf(view kinds.View, secret *kinds.Record) (Scope, bool) {
	if link := Clusters.linkTo(view, secret); link != nil {
		return specOf[Link](link).Scope, true
	}

	if _, cluster := Clusters.store(a.Namespace).ClusterIn(secret); cluster.Project != "" {
		return a.ScopeOf(view, cluster.Project)
	}

	return a.Scope, true
}

func showCluster(store argocd.Store, secret *kinds.Record, link *Link, mayUpdate bool) ClusterBody {
	whole, shown := store.ClusterIn(secret)
	config, tls, encode := whole.Config, whole.Config.TLSClientConfig, base64.StdEncoding.EncodeToString

	cluster := Cluster{
		Server: shown.Server, Name: shown.Name, Namespaces: shown.Namespaces, Shard: shown.Shard, Project: shown.Project,
		ClusterResources: shown.ClusterResources, Labels: shown.Labels, Annotations: shown.Annotations,
		ConnectionState: ConnectionState{shown.ConnectionState.Status, shown.ConnectionState.Message},
		Config: ClusterConfig{
			Username: config.Username, Password: masked(config.Password), BearerToken: masked(config.BearerToken),
			TLS: TLSConfig{tls.Insecure, tls.ServerName, encode(tls.CertData), masked(string(tls.KeyData)), encode(tls.CAData)},
			AWS: *cmp.Or(config.AWSAuthConfig, &message.AWSAuthConfig{}),

			ConnectionType: link.ConnectionType, DisableCompression: config.DisableCompression, ProxyURL: shown.Config.ProxyURL,
		},
	}
	cluster.Config.AWSClusterName, cluster.Config.RoleARN = cluster.Config.AWS.ClusterName, cluster.Config.AWS.RoleARN

	if exec := config.ExecProviderConfig; exec != nil && mayUpdate {
		for name, value := range exec.Env {
			exec.Env[name] = masked(value)
		}

		cluster.Config.Exec = exec
	}

	if link.Unnamed && shown.Name == shown.Server {
		cluster.Name = ""
	}

	if strings.TrimRight(link.Server, "/") == shown.Server {
		cluster.Server = link.Server
	}

	return ClusterBody{cluster, link.Tags, link.SecretExpressions}
}

func putCluster(
	tx kinds.Transaction, store argocd.Store, secret *kinds.Record, link *Link, body *ClusterBody,
) (*kinds.Record, error) {
	var old message.Cluster
	if secret != nil {
		old, _ = store.ClusterIn(secret)
	}

	sent := &body.Cluster

	config, err := sent.Config.stored(&old.Config, strings.TrimRight(sent.Server, "/") != old.Server)
	if err != nil {
		return nil, err
	}

	link.ConnectionType, link.Tags, link.SecretExpressions = sent.Config.ConnectionType, body.Tags, body.SecretExpressions
	link.Server, link.Unnamed = sent.Server, sent.Name == ""

	return store.PutCluster(tx, secret, message.Cluster{
		Server: sent.Server, Name: sent.Name, Config: config, Namespaces: sent.Namespaces, Shard: sent.Shard,
		ClusterResources: sent.ClusterResources, Project: sent.Project, Labels: sent.Labels, Annotations: sent.Annotations,
		RefreshRequestedAt: old.RefreshRequestedAt,
	})
}

// stored returns the config that is to replace an old one.
func (c *ClusterConfig) stored(old *message.ClusterConfig, moved bool) (config message.ClusterConfig, err error) {
	decode := func(name, text string) []byte {
		data, problem := base64.StdEncoding.DecodeString(text)
		if problem != nil {
			err = badRequestf("tlsClientConfig.%s must be in base64", name)
		}

		return append([]byte(nil), data...) // nil if it is empty
	}

	tls, oldTLS := message.TLSClientConfig{
		Insecure: c.TLS.Insecure, ServerName: c.TLS.ServerName,
		CertData: decode("certData", c.TLS.CertData), CAData: decode("caData", c.TLS.CAData),
	}, old.TLSClientConfig

	u := unmasker{redirected: moved || c.ProxyURL != old.ProxyURL || tls.Insecure && !oldTLS.Insecure ||
		tls.ServerName != oldTLS.ServerName || !bytes.Equal(tls.CAData, oldTLS.CAData)}
	tls.KeyData = decode("keyData", u.take("keyData", c.TLS.KeyData, base64.StdEncoding.EncodeToString(oldTLS.KeyData)))

	config = message.ClusterConfig{
		Username: c.Username, Password: u.take("password", c.Password, old.Password),
		BearerToken:     u.take("bearerToken", c.BearerToken, old.BearerToken),
		TLSClientConfig: tls, ExecProviderConfig: c.Exec, DisableCompression: c.DisableCompression, ProxyURL: c.ProxyURL,
	}

	aws := c.AWS
	aws.ClusterName, aws.RoleARN = cmp.Or(c.AWSClusterName, aws.ClusterName), cmp.Or(c.RoleARN, aws.RoleARN)

	if aws != (message.AWSAuthConfig{}) {
		config.AWSAuthConfig = &aws
	}

	if c.Exec != nil {
		// The Terraform provider pads a list with as many empty strings as it has items.
		c.Exec.Args = slices.DeleteFunc(c.Exec.Args, func(argument string) bool { return argument == "" })

		for name, value := range c.Exec.Env {
			c.Exec.Env[name] = u.take("env", value, cmp.Or(old.ExecProviderConfig, &message.ExecProviderConfig{}).Env[name])
		}
	}

	return config, cmp.Or(u.refusal, err)
}
