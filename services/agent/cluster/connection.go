package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/dial"
)

const (
	// awsProgram is the one that Argo CD ships for awsAuthConfig.
	awsProgram     = "argocd-k8s-auth"
	execAPIVersion = "client.authentication.k8s.io/v1beta1"
)

var (
	errNoInCluster = errors.New("this agent was given no cluster of its own")
	errServerURL   = errors.New("the server must be an http or https URL, without a user or a password")
	errProxyURL    = errors.New("proxyUrl must be an http, https or socks5 URL")
	errRedirect    = errors.New("an API server's redirects are not followed")
)

func (p *Pool) restConfig(registered *message.Cluster) (config *rest.Config, err error) {
	own := &registered.Config

	switch {
	case registered.Server != argocd.InClusterServer:
		if config, err = p.remoteConfig(registered); err != nil {
			return nil, err
		}
	case p.config.InCluster == nil:
		return nil, errNoInCluster
	case own.BearerToken == "" && own.Username == "" && own.Password == "":
		config = rest.CopyConfig(p.config.InCluster)
	default:
		config = rest.AnonymousClientConfig(p.config.InCluster)
		config.BearerToken, config.Username, config.Password = own.BearerToken, own.Username, own.Password
	}

	// Only the server throttles. A timeout here would end watches too, and a warning may quote a value.
	config.QPS, config.RateLimiter, config.Timeout = -1, nil, 0
	config.UserAgent, config.WarningHandlerWithContext = compare.Manager, rest.NoWarnings{}

	return config, nil
}

// remoteConfig takes data from the registration, and never the name of a file.
func (p *Pool) remoteConfig(registered *message.Cluster) (*rest.Config, error) {
	own, tls := &registered.Config, &registered.Config.TLSClientConfig

	server, err := url.Parse(registered.Server)
	if err != nil || server.Scheme != "https" && server.Scheme != "http" || server.Host == "" || server.User != nil {
		return nil, errServerURL
	}

	config := &rest.Config{
		Host: registered.Server, Dial: p.guard.DialContext, DisableCompression: own.DisableCompression,
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: tls.Insecure, ServerName: tls.ServerName, CertData: tls.CertData, KeyData: tls.KeyData, CAData: tls.CAData,
		},
	}

	if config.Proxy, err = p.proxy(own.ProxyURL); err != nil {
		return nil, err
	}

	if config.ExecProvider, err = p.login(own); config.ExecProvider == nil {
		config.BearerToken, config.Username, config.Password = own.BearerToken, own.Username, own.Password
	}

	return config, err
}

// proxy chooses the registration's, or else the operator's.
func (p *Pool) proxy(address string) (func(*http.Request) (*url.URL, error), error) {
	choose := http.ProxyFromEnvironment

	if address != "" {
		parsed, err := url.Parse(address)
		if err != nil || !slices.Contains([]string{"http", "https", "socks5"}, parsed.Scheme) {
			return nil, errProxyURL
		}

		choose = http.ProxyURL(parsed)
	}

	return func(request *http.Request) (*url.URL, error) {
		proxy, err := choose(request)
		if proxy == nil {
			return nil, err
		}

		// The proxy does the dialling, and may know names that we do not.
		if _, err := p.guard.Addresses(request.Context(), request.URL.Hostname()); errors.Is(err, dial.ErrForbiddenAddress) {
			return nil, err
		}

		return proxy, nil
	}, nil
}

// login returns the program that supplies credentials, or nil.
func (p *Pool) login(own *message.ClusterConfig) (*clientcmdapi.ExecConfig, error) {
	program := own.ExecProviderConfig

	if aws := own.AWSAuthConfig; aws != nil {
		program = &message.ExecProviderConfig{Command: awsProgram, Args: []string{"aws", "--cluster-name=" + aws.ClusterName}}

		if aws.RoleARN != "" {
			program.Args = append(program.Args, "--role-arn="+aws.RoleARN)
		}

		if aws.Profile != "" {
			program.Args = append(program.Args, "--profile="+aws.Profile)
		}
	}

	if program == nil {
		return nil, nil //nolint:nilnil // most clusters have none
	}

	if !slices.Contains(p.config.AllowExec, program.Command) {
		return nil, fmt.Errorf("it logs in by running %q, which the agent's operator has not allowed", program.Command)
	}

	login := &clientcmdapi.ExecConfig{
		APIVersion: cmp.Or(program.APIVersion, execAPIVersion), Command: program.Command, Args: program.Args,
		InstallHint: program.InstallHint, ProvideClusterInfo: program.ProvideClusterInfo,
		InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}

	if program.Config != nil {
		login.Config = &runtime.Unknown{Raw: program.Config.Raw, ContentType: runtime.ContentTypeJSON}
	}

	for _, name := range slices.Sorted(maps.Keys(program.Env)) {
		if name == "PATH" || strings.HasPrefix(name, "LD_") || strings.HasPrefix(name, "DYLD_") || strings.Contains(name, "=") {
			return nil, fmt.Errorf("execProviderConfig may not set %.20q, which chooses the code that runs", name)
		}

		login.Env = append(login.Env, clientcmdapi.ExecEnvVar{Name: name, Value: program.Env[name]})
	}

	return login, nil
}

// httpClient follows no redirect, since client-go would send the credentials after it.
func httpClient(transport http.RoundTripper) *http.Client {
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return errRedirect }}
}
