package argocd

import (
	"cmp"
	"crypto/tls"
	"encoding/pem"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/refuse"
)

func (s Store) registerRepository(tx kinds.Transaction, wanted *message.Repository) (message.Repository, error) {
	if err := s.admitRepository(tx, "create", wanted); err != nil {
		return message.Repository{}, err
	}

	secret := s.registered(tx, wanted.Project, wanted.Repo)
	if secret == nil || tx.Command().Options.Force {
		return receipt(wanted), s.saveRepository(tx, secret, wanted)
	}

	if err := s.Authorize(tx, "get", wanted.Project, wanted.Repo); err != nil {
		return message.Repository{}, err
	}

	return receipt(wanted), sameOrRefused(secretTypes[s.Type].noun, intentOf(s.readRepository(secret)), intentOf(*wanted))
}

// updateRepository registers a repository that is missing. No read returns a secret, so an update that has none, and is for
// the same user, keeps those that are stored.
func (s Store) updateRepository(tx kinds.Transaction, wanted *message.Repository) (message.Repository, error) {
	secret := s.registered(tx, wanted.Project, wanted.Repo)

	if secret != nil && !hasSecrets(wanted) && s.Authorize(tx, "update", wanted.Project, wanted.Repo) == nil {
		if err := s.keepWithheld(tx, wanted, s.readRepository(secret)); err != nil {
			return message.Repository{}, err
		}
	}

	if err := s.admitRepository(tx, "update", wanted); err != nil {
		return message.Repository{}, err
	}

	return receipt(wanted), s.saveRepository(tx, secret, wanted)
}

// keepWithheld gives each field that is sent as a read shows it the value that is stored.
func (s Store) keepWithheld(reader kinds.Reader, wanted *message.Repository, stored message.Repository) error {
	shown := withoutCredentials(s.templates(reader).lendTo(stored))
	if wanted.Username != shown.Username {
		return nil
	}

	stored.Insecure, stored.InsecureIgnoreHostKey = stored.Insecure || stored.InsecureIgnoreHostKey, false

	for field, value := range reflect.ValueOf(wanted).Elem().Fields() {
		if value.Equal(reflect.ValueOf(shown).FieldByIndex(field.Index)) {
			value.Set(reflect.ValueOf(stored).FieldByIndex(field.Index))
		}
	}

	if routeOf(wanted) != routeOf(&stored) && routeOf(wanted) != (route{}) {
		return s.requireSecrets(reader, "setting a proxy, an endpoint or insecure without sending the credentials again")
	}

	return nil
}

// route is the part of a repository that could lead its credentials to someone else.
type route struct {
	insecure, plainHTTP                           bool
	proxy, noProxy, githubEndpoint, azureEndpoint string
}

func routeOf(r *message.Repository) route {
	return route{
		r.Insecure || r.InsecureIgnoreHostKey, r.InsecureOCIForceHTTP,
		r.Proxy, r.NoProxy, r.GithubAppEnterpriseBaseURL, r.AzureActiveDirectoryEndpoint,
	}
}

func (s Store) saveRepository(tx kinds.Transaction, secret *kinds.Record, wanted *message.Repository) error {
	verb := "update"
	if secret == nil {
		verb = "create"
	}

	if err := s.Authorize(tx, verb, wanted.Project, wanted.Repo); err != nil {
		return err
	}

	fill := func(secret *corev1.Secret) { setValues(secret, s.repositoryValues(wanted)) }
	if secret != nil {
		return s.put(tx, secret.Key, fill)
	}

	return s.create(tx, s.repositorySecretName(wanted), fill)
}

// repositorySecretName is not sealed, so it must not be a digest of a password.
func (s Store) repositorySecretName(repository *message.Repository) string {
	return generatedName(secretTypes[s.Type].prefix, WithoutPassword(repository.Repo)+repository.Project)
}

func (s Store) unregisterRepository(tx kinds.Transaction, query *message.RepositoryQuery) (none message.Empty, err error) {
	secret, err := s.findRepository(tx, query)
	if err != nil && secretTypes[s.Type].isTemplate && s.Authorize(tx, "delete", "", query.Repo) == nil {
		return none, refuse.NotFoundf("repository credentials %q not found", WithoutPassword(query.Repo))
	} else if err != nil {
		return none, err
	}

	if err := s.Authorize(tx, "delete", s.scopeOf(secret), valueOf(secret, urlKey)); err != nil {
		return none, err
	}

	return none, unregister(tx, secret)
}

// receipt is all that Argo CD answers a write with.
func receipt(repository *message.Repository) message.Repository {
	return message.Repository{Repo: WithoutPassword(repository.Repo), Type: repository.Type, Name: repository.Name}
}

// intentOf makes the spellings of one registration equal.
func intentOf(repository message.Repository) message.Repository {
	repository.Type, repository.InheritedCreds = typeOf(&repository), false
	repository.ConnectionState = message.ConnectionState{}

	if repository.Repo == WithoutPassword(repository.Repo) {
		repository.Repo = NormalRepository(repository.Repo)
	}

	return repository
}

// CheckAccess makes every check of a repository that is about to be registered for which no connection is needed.
func (s Store) CheckAccess(reader kinds.Reader, repository *message.Repository) error {
	if err := s.admitRepository(reader, "create", repository); err != nil {
		return err
	}

	for _, key := range []message.NamedValue{
		{Name: "sshPrivateKey", Value: repository.SSHPrivateKey},
		{Name: "githubAppPrivateKey", Value: repository.GithubAppPrivateKey},
	} {
		block, _ := pem.Decode([]byte(key.Value))
		if key.Value != "" && (block == nil || !strings.HasSuffix(block.Type, "PRIVATE KEY")) {
			return badRequestf("%s is not a private key in PEM form", key.Name)
		}
	}

	if certificate, key := repository.TLSClientCertData, repository.TLSClientCertKey; certificate != "" || key != "" {
		if _, err := tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
			return badRequestf("tlsClientCertData and tlsClientCertKey are not a PEM certificate and its private key")
		}
	}

	return nil
}

func (s Store) admitRepository(reader kinds.Reader, verb string, r *message.Repository) error {
	if err := s.Authorize(reader, verb, r.Project, r.Repo); err != nil {
		return err
	}

	if err := cmp.Or(s.checkRepository(r), checkScope(r.Project), checkProxy(r.Proxy)); err != nil {
		return err
	}

	// Whether or not there is a template today, its credentials would go wherever these fields lead.
	if !hasCredentials(r) && routeOf(r) != (route{}) {
		return s.requireSecrets(reader, "setting a proxy, an endpoint or insecure on a repository that can inherit credentials")
	}

	// This is the agent's own identity.
	if r.UseAzureWorkloadIdentity {
		return s.requireSecrets(reader, "useAzureWorkloadIdentity")
	}

	return nil
}

// checkRepository does not quote the URL, which may hold a password.
func (s Store) checkRepository(r *message.Repository) error {
	scheme, rest, hasScheme := strings.Cut(strings.ToLower(r.Repo), "://")
	isRegistry := r.EnableOCI || r.Type == "oci"

	switch {
	case r.Repo == "":
		return badRequestf("must specify URL")
	case !isAddress(r.Repo):
		return badRequestf("the URL must be at most %d bytes, without spaces or control characters", maxAddress)
	case !slices.Contains([]string{"git", "helm", "oci"}, typeOf(r)):
		return badRequestf("the type must be git, helm or oci")
	case hasScheme && (!slices.Contains([]string{"https", "http", "ssh", "git", "oci"}, scheme) || originOf(rest) == ""),
		!hasScheme && (originOf(r.Repo) == "" || !isRegistry && !shortSSH.MatchString(r.Repo) && !secretTypes[s.Type].isTemplate):
		return badRequestf("the URL must name a host, after https://, http://, ssh://, git:// or oci://, or as user@host:path")
	case s.Type == WriteRepositorySecret && !hasCredentials(r):
		return badRequestf("missing credentials in request")
	case r.Depth < 0:
		return badRequestf("depth must not be negative")
	default:
		return nil
	}
}

func isAddress(text string) bool {
	return len(text) <= maxAddress &&
		!strings.ContainsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
}

func checkScope(project string) error {
	if project != "" && validation.IsDNS1123Subdomain(project) != nil {
		return badRequestf("%.100q is not the name of a project", project)
	}

	return nil
}

func checkProxy(proxy string) error {
	if proxy != "" && !isURL(proxy, "http", "https", "socks5") {
		return badRequestf("the proxy must be a URL whose scheme is http, https or socks5")
	}

	return nil
}

func isURL(text string, schemes ...string) bool {
	parsed, err := url.ParseRequestURI(text)

	return err == nil && isAddress(text) && parsed.Hostname() != "" && slices.Contains(schemes, parsed.Scheme)
}
