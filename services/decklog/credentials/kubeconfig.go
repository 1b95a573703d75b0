package credentials

import (
	"fmt"
	"net"
	"net/url"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// The names are distinctive so that the file can be merged with others.
const (
	clusterName = "decklog"
	userName    = "decklog-admin"
)

// KubeconfigPath is where [Dir.WriteKubeconfig] writes.
func (d Dir) KubeconfigPath() string {
	return d.Path(kubeconfigFile)
}

// WriteKubeconfig points admin.kubeconfig at server.
func (d Dir) WriteKubeconfig(server string, trust Trust) error {
	content, err := d.kubeconfig(server, trust)
	if err != nil {
		return err
	}
	return d.replace(kubeconfigFile, secretMode, content)
}

// StoredKubeconfig returns the content of admin.kubeconfig.
func (d Dir) StoredKubeconfig() ([]byte, error) {
	return d.read(kubeconfigFile)
}

// Kubeconfig returns the administrator's kubeconfig for server. The authority
// and the token are embedded, so it works wherever it is copied.
func (d Dir) Kubeconfig(server string) ([]byte, error) {
	trust, err := d.Trust()
	if err != nil {
		return nil, err
	}
	// A host's name is for the certificate to match. An address is more likely a tunnel, or one gateway of several.
	address, err := url.Parse(server)
	if err == nil && address.Hostname() != "localhost" && net.ParseIP(address.Hostname()) == nil {
		trust.ServerName = ""
	}
	return d.kubeconfig(server, trust)
}

// storedCluster returns nil if admin.kubeconfig is lost.
func (d Dir) storedCluster() *api.Cluster {
	stored, err := clientcmd.LoadFromFile(d.KubeconfigPath())
	if err != nil {
		return nil
	}
	return stored.Clusters[clusterName]
}

func (d Dir) kubeconfig(server string, trust Trust) ([]byte, error) {
	token, err := d.AdminToken()
	if err != nil {
		return nil, err
	}
	return encodeKubeconfig(server, trust, userName, token)
}

// WriteKubeconfigFor keeps the kubeconfig of someone other than the administrator in a file.
func (d Dir) WriteKubeconfigFor(file, server string, trust Trust, token string) error {
	content, err := encodeKubeconfig(server, trust, file, token)
	if err != nil {
		return err
	}
	return d.replace(file, secretMode, content)
}

// TokenIn returns the token in such a file, or nothing if it is lost.
func (d Dir) TokenIn(file string) string {
	stored, err := clientcmd.LoadFromFile(d.Path(file))
	if err != nil || stored.AuthInfos[file] == nil {
		return ""
	}
	return stored.AuthInfos[file].Token
}

func encodeKubeconfig(server string, trust Trust, user, token string) ([]byte, error) {
	cluster := &api.Cluster{Server: server, CertificateAuthorityData: trust.Authorities, TLSServerName: trust.ServerName}
	content, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{clusterName: cluster},
		AuthInfos:      map[string]*api.AuthInfo{user: {Token: token}},
		Contexts:       map[string]*api.Context{clusterName: {Cluster: clusterName, AuthInfo: user}},
		CurrentContext: clusterName,
	})
	if err != nil {
		return nil, fmt.Errorf("encode the kubeconfig: %w", err)
	}
	return content, nil
}
