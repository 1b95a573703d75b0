package credentials

import (
	"fmt"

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
func (d Dir) WriteKubeconfig(server string) error {
	content, err := d.Kubeconfig(server)
	if err != nil {
		return err
	}
	return d.replace(kubeconfigFile, content)
}

// StoredKubeconfig returns the content of admin.kubeconfig.
func (d Dir) StoredKubeconfig() ([]byte, error) {
	return d.read(kubeconfigFile)
}

// Kubeconfig returns the administrator's kubeconfig for server. The authority
// and the token are embedded, so it works wherever it is copied.
func (d Dir) Kubeconfig(server string) ([]byte, error) {
	authority, err := d.read(caFile)
	if err != nil {
		return nil, err
	}
	token, err := d.AdminToken()
	if err != nil {
		return nil, err
	}
	content, err := clientcmd.Write(api.Config{
		Clusters:       map[string]*api.Cluster{clusterName: {Server: server, CertificateAuthorityData: authority}},
		AuthInfos:      map[string]*api.AuthInfo{userName: {Token: token}},
		Contexts:       map[string]*api.Context{clusterName: {Cluster: clusterName, AuthInfo: userName}},
		CurrentContext: clusterName,
	})
	if err != nil {
		return nil, fmt.Errorf("encode the kubeconfig: %w", err)
	}
	return content, nil
}
