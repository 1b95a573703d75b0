package main

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"reflect"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
)

// agentAccess says where an agent's credentials are. It never turns to KUBECONFIG or ~/.kube/config: an agent prunes and
// deletes, and must not do so in whichever cluster its operator last looked at.
type agentAccess struct {
	gatewayAccess

	clusterKubeconfig string
	serviceAccount    bool
}

// gatewayAccess says how an agent or a builder reaches a gateway.
type gatewayAccess struct{ kubeconfig, server, tokenFile, caFile string }

// endpoints is what those files hold. The cluster is nil if there is no destination in-cluster.
type endpoints struct{ gateway, cluster *rest.Config }

func (e endpoints) equal(other endpoints) bool {
	return isSameAccess(e.gateway, other.gateway) && isSameAccess(e.cluster, other.cluster)
}

func isSameAccess(a, b *rest.Config) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Host == b.Host && a.BearerToken == b.BearerToken && reflect.DeepEqual(a.TLSClientConfig, b.TLSClientConfig)
}

func (a *gatewayAccess) addGateway(flags *pflag.FlagSet, command string) {
	flags.StringVar(&a.server, "server", "", "`URL` of the gateway")
	flags.StringVar(&a.tokenFile, "token-file", "", "`file` with the token that 'decklog "+command+" token' printed")
	flags.StringVar(&a.caFile, "ca-file", "", "PEM `file` of the authorities that verify the gateway; the system's if unset")
	flags.StringVar(&a.kubeconfig, "gateway-kubeconfig", "", "kubeconfig `file` of the gateway, instead of those three")
}

func (a *agentAccess) load() (found endpoints, err error) {
	if found.gateway, err = a.loadGateway(); err != nil {
		return found, err
	}
	found.cluster, err = a.loadCluster()
	return found, err
}

func (a *gatewayAccess) loadGateway() (*rest.Config, error) {
	config, err := a.readGateway()
	if err != nil {
		return nil, err
	}
	// A kubeconfig drops its credentials for such an address, and a token would travel in the clear.
	if address, err := url.Parse(config.Host); err != nil || address.Scheme != "https" || address.Host == "" {
		return nil, errors.New("the gateway's address must be https://HOST:PORT")
	}
	return config, nil
}

func (a *gatewayAccess) readGateway() (*rest.Config, error) {
	switch {
	case a.kubeconfig != "" && a.server+a.tokenFile+a.caFile != "":
		return nil, errors.New("--gateway-kubeconfig takes the place of --server, --token-file and --ca-file; pass it or them")
	case a.kubeconfig != "":
		return namedKubeconfig("--gateway-kubeconfig", a.kubeconfig)
	case a.server == "" || a.tokenFile == "":
		return nil, errors.New("this needs --server and --token-file, or --gateway-kubeconfig; see --help")
	}
	token, err := os.ReadFile(a.tokenFile)
	if err != nil {
		return nil, fmt.Errorf("--token-file: %w", err)
	}
	config := &rest.Config{Host: a.server, BearerToken: strings.TrimSpace(string(token))}
	if len(strings.Fields(config.BearerToken)) != 1 {
		return nil, fmt.Errorf("--token-file: %s must hold one token, and nothing else", a.tokenFile)
	}
	config.CAFile = a.caFile
	if err := rest.LoadTLSFiles(config); err != nil {
		return nil, fmt.Errorf("--ca-file: %w", err)
	}
	return config, nil
}

func (a *agentAccess) loadCluster() (config *rest.Config, err error) {
	switch {
	case a.serviceAccount && a.clusterKubeconfig != "":
		err = errors.New("in-cluster is one cluster: pass --cluster-kubeconfig or --cluster-service-account")
	case a.clusterKubeconfig != "":
		config, err = namedKubeconfig("--cluster-kubeconfig", a.clusterKubeconfig)
	case a.serviceAccount:
		if config, err = rest.InClusterConfig(); err != nil {
			return nil, fmt.Errorf("--cluster-service-account: %w", err)
		}
		config.BearerToken = "" // The client follows the file, which changes every hour.
	}
	return config, err
}

func namedKubeconfig(flag, path string) (*rest.Config, error) {
	config, _, err := loadKubeconfig(path, "")
	if err == nil {
		err = rest.LoadTLSFiles(config)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return config, nil
}
