package source

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/redact"
)

// Access is how one repository is reached. Whatever is remembered or cached is keyed by the credentials too, so one
// project never gets what only another's could fetch.
type Access struct {
	Repository  message.Repository // URL and credentials, from argocd.Store.RepositoryFor
	KnownHosts  string             // ssh_known_hosts of the ConfigMap argocd-ssh-known-hosts-cm
	Authorities map[string]string  // PEM by host name, the ConfigMap argocd-tls-certs-cm
	// KnownHostsPlace is what errors call the place of KnownHosts, if it is not that ConfigMap.
	KnownHostsPlace string
}

type protocol string

const (
	gitProtocol  protocol = "git"
	helmProtocol protocol = "Helm"
	ociProtocol  protocol = "OCI"

	ociPrefix = "oci://"
)

var schemes = map[protocol][]string{
	gitProtocol: {"https", "http", "ssh"}, helmProtocol: {"https", "http"}, ociProtocol: {"oci", "https", "http"},
}

func chartProtocol(access Access) protocol {
	address := access.Repository.Repo
	if access.Repository.EnableOCI || strings.HasPrefix(address, ociPrefix) || !strings.Contains(address, "://") {
		return ociProtocol
	}

	return helmProtocol
}

// remote is an Access that has been checked. Credentials that were in its URL are among its settings instead.
type remote struct {
	*Fetcher
	Access

	protocol protocol
	url      *url.URL
	key      string // the same for two remotes only if they are shown the same things
}

func (f *Fetcher) remote(access Access, protocol protocol) (*remote, error) {
	settings := &access.Repository

	address, err := parseAddress(strings.TrimSpace(settings.Repo), protocol)
	if err != nil {
		return nil, err
	}

	// Projects and credential templates go by how a URL begins.
	if slices.Contains(strings.Split(address.Path, "/"), "..") {
		return nil, errors.New(`the repository's URL may not have ".." in its path`)
	}

	if address.Scheme == "ssh" {
		settings.Username = cmp.Or(address.User.Username(), settings.Username, "git")
	} else if address.User != nil && settings.Password == "" {
		settings.Username = address.User.Username()
		settings.Password, _ = address.User.Password()
	}

	address.User = nil
	settings.Repo, settings.Name, settings.ConnectionState = address.String(), "", message.ConnectionState{}

	spelled, err := exactly.Marshal(&access)
	if err != nil {
		return nil, fmt.Errorf("encode a repository's settings: %w", err)
	}

	r := &remote{f, access, protocol, address, digestOf(string(protocol), string(spelled))}

	return r, r.blame(r.checkCredentials())
}

// WithLoginOf drops the credentials that were meant for another git repository, and do not suit this one. A password
// stays on that one's server. An SSH key may go to any whose own key is known, since it is not given away.
func (a Access) WithLoginOf(repository string) Access {
	own, ownErr := parseAddress(strings.TrimSpace(repository), gitProtocol)
	other, otherErr := parseAddress(a.Repository.Repo, gitProtocol)

	if ownErr != nil || otherErr != nil || !mayFollow(own, other) {
		a.Repository.Username, a.Repository.Password = "", ""
	}

	if otherErr != nil || other.Scheme != "ssh" {
		a.Repository.SSHPrivateKey = ""
	}

	return a
}

// exactly gives equal values equal bytes and, unlike JSON, keeps apart passwords that are not UTF-8.
var exactly, _ = cbor.CoreDetEncOptions().EncMode() // it fails only for an unknown option

func digestOf(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))

	return hex.EncodeToString(sum[:])
}

// shortSSH is git's user@host:path. The user is needed to tell it from a path, or from a registry and its port.
var shortSSH = regexp.MustCompile(`^([\w.+-]+)@([\w.-]+|\[[\da-fA-F:.]+\]):(.+)$`)

// parseAddress never quotes the address, in which a password cannot be found if it is malformed.
func parseAddress(text string, protocol protocol) (*url.URL, error) {
	if !strings.Contains(text, "://") {
		if short := shortSSH.FindStringSubmatch(text); short != nil && protocol == gitProtocol {
			return &url.URL{Scheme: "ssh", User: url.User(short[1]), Host: short[2], Path: short[3]}, nil
		}

		if protocol == ociProtocol {
			text = ociPrefix + text
		}
	}

	address, err := url.Parse(text)
	if err != nil {
		return nil, errors.New("the repository's URL is malformed")
	}

	if !slices.Contains(schemes[protocol], address.Scheme) || strings.Trim(address.Hostname(), ".") == "" {
		return nil, fmt.Errorf("the URL of a %s repository must name a host and begin with %s://; local paths are not allowed",
			protocol, strings.Join(schemes[protocol], ":// or "))
	}

	address.Path, address.RawPath = strings.TrimRight(address.Path, "/"), strings.TrimRight(address.RawPath, "/")
	address.Fragment = ""

	return address, nil
}

// checkCredentials refuses those that would be ignored, since the server's refusal would not say why.
func (r *remote) checkCredentials() error {
	settings, overSSH := &r.Repository, r.url.Scheme == "ssh"

	switch {
	case settings.GCPServiceAccountKey != "":
		return errors.New("gcpServiceAccountKey is not supported: use a username and password, or an SSH key")
	case settings.UseAzureWorkloadIdentity:
		return errors.New("useAzureWorkloadIdentity is not supported: use an access token as the password, or an SSH key")
	case settings.AzureServicePrincipalClientID != "" || settings.AzureServicePrincipalClientSecret != "":
		return errors.New("an Azure service principal is not supported: use an access token as the password, or an SSH key")
	case overSSH && settings.SSHPrivateKey == "":
		return errors.New("an SSH URL needs a repository with an sshPrivateKey")
	case !overSSH && settings.SSHPrivateKey != "" && settings.Password+settings.BearerToken+settings.GithubAppPrivateKey == "":
		return errors.New("sshPrivateKey needs an SSH URL, such as git@HOST:PATH")
	case settings.GithubAppPrivateKey != "" && r.protocol != gitProtocol:
		return errors.New("a GitHub App can be used only for git repositories")
	}

	return nil
}

// blame says which repository an error is about.
func (r *remote) blame(err error) error {
	if err == nil {
		return nil
	}

	return fmt.Errorf("repository %s: %w", redact.Queries(r.url.String()), err)
}

var defaultPorts = map[string]string{"http": "80", "https": "443", "oci": "443", "ssh": "22"}

func hostAndPort(u *url.URL) string {
	return net.JoinHostPort(strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
}

// mayFollow reports whether credentials for one URL may be sent to another: the same server, or its move to TLS.
func mayFollow(own, other *url.URL) bool {
	if own.Scheme == other.Scheme {
		return hostAndPort(own) == hostAndPort(other)
	}

	return own.Scheme == "http" && other.Scheme == "https" && own.Port() == "" && strings.EqualFold(own.Host, other.Host)
}
