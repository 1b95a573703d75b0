package argocd

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// A template of credentials is a repository in all but name, and has that type here.

// notConnected is the state of whatever is well formed, since only an agent could say more.
var notConnected = message.ConnectionState{Status: "Unknown", Message: "no agent is connected"}

func misconfigured(problem string) message.ConnectionState {
	return message.ConnectionState{Status: "Failed", Message: "Configuration error: " + problem}
}

// Repositories returns those that the reader may see, without their credentials, ordered by project and URL.
func (s Store) Repositories(reader kinds.Reader) []message.Repository {
	return s.shownRepositories(reader, s.Type.all(reader, s.Namespace), s.sees(reader))
}

// RepositoriesOf returns those that are scoped to a project, likewise.
func (s Store) RepositoriesOf(view kinds.View, project string) []message.Repository {
	return s.shownRepositories(view, s.Type.with(view, s.Namespace, projectKey, project), func(string) bool { return true })
}

func (s Store) shownRepositories(
	view kinds.View, candidates iter.Seq[*kinds.Record], sees func(project string) bool,
) (shown []message.Repository) {
	templates := s.templates(view)

	for secret := range candidates {
		if repository := s.readRepository(secret); sees(repository.Project) {
			shown = append(shown, withoutCredentials(templates.lendTo(repository)))
		}
	}

	slices.SortStableFunc(shown, func(a, b message.Repository) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.Repo, b.Repo))
	})

	return shown
}

// Repository returns one without its credentials. As in Argo CD, a missing one cannot be told from a forbidden one.
func (s Store) Repository(reader kinds.Reader, query *message.RepositoryQuery) (message.Repository, error) {
	secret, err := s.findRepository(reader, query)
	if err != nil {
		return message.Repository{}, err
	}

	return withoutCredentials(s.templates(reader).lendTo(s.readRepository(secret))), nil
}

// findRepository needs no project to be named if the reader sees only one repository with the URL.
func (s Store) findRepository(reader kinds.Reader, query *message.RepositoryQuery) (*kinds.Record, error) {
	var (
		sees  = s.sees(reader)
		found []*kinds.Record
	)

	for secret := range s.Type.with(reader, s.Namespace, urlKey, query.Repo) {
		switch project := s.scopeOf(secret); {
		case !sees(project):
		case project == query.AppProject:
			return secret, nil
		default:
			found = append(found, secret)
		}
	}

	switch {
	case found == nil:
		return nil, ErrDenied
	case len(found) == 1 && query.AppProject == "":
		return found[0], nil
	default:
		return nil, badRequestf("repository not found for url %q and project %q", WithoutPassword(query.Repo), query.AppProject)
	}
}

// registered returns the Secret for a URL that is scoped to a project, or to none if that is empty.
func (s Store) registered(view kinds.View, project, url string) *kinds.Record {
	for secret := range s.Type.with(view, s.Namespace, urlKey, url) {
		if s.scopeOf(secret) == project {
			return secret
		}
	}

	return nil
}

func (s Store) scopeOf(secret *kinds.Record) string {
	if secretTypes[s.Type].isTemplate {
		return ""
	}

	return valueOf(secret, projectKey)
}

// RepositoryFor returns how a project's applications reach a URL, credentials included: as the project has registered
// it, or else as it is registered for all, or else as a template says. It is not for a client's eyes.
func (s Store) RepositoryFor(view kinds.View, project, url string) message.Repository {
	repository := message.Repository{Repo: url}
	if secret := s.SecretFor(view, project, url); secret != nil {
		repository = s.readRepository(secret)
	}

	return s.templates(view).lendTo(repository)
}

// credentialTemplates holds templates by their normal URL.
type credentialTemplates map[string]message.Repository

func (s Store) templates(view kinds.View) credentialTemplates {
	store, templates := Store{Namespace: s.Namespace, Type: secretTypes[s.Type].templates}, credentialTemplates{}
	if store.Type == "" {
		return nil
	}

	for secret := range store.Type.all(view, s.Namespace) {
		template := store.readRepository(secret)
		templates[NormalRepository(template.Repo)] = template
	}

	return templates
}

// lendTo gives a repository without credentials those of the template with the longest prefix of its URL. That must take
// in the whole of the host, or the credentials for example.com would be sent to example.com.example.net.
func (t credentialTemplates) lendTo(repository message.Repository) message.Repository {
	if len(t) == 0 || hasCredentials(&repository) {
		return repository
	}

	url := NormalRepository(repository.Repo)

	for length, least := min(len(url), maxAddress), max(len(originOf(url)), 1); length >= least; length-- {
		if template, found := t[url[:length]]; found {
			repository.InheritedCreds = true

			return filledFrom(repository, template)
		}
	}

	return repository
}

// originOf returns a URL up to its path.
func originOf(url string) string {
	host := 0
	if scheme, _, found := strings.Cut(url, "://"); found && !strings.Contains(scheme, "/") {
		host = len(scheme) + len("://")
	}

	authority, _, _ := strings.Cut(url[host:], "/")

	return url[:host] + authority
}

func hasCredentials(r *message.Repository) bool {
	return r.UseAzureWorkloadIdentity || r.Username != "" || hasSecrets(r)
}

func hasSecrets(r *message.Repository) bool {
	return cmp.Or(r.Password, r.BearerToken, r.SSHPrivateKey, r.TLSClientCertData,
		r.GithubAppPrivateKey, r.GCPServiceAccountKey, r.AzureServicePrincipalClientSecret) != ""
}

// withoutCredentials lists what may be shown, so that a field that is added later is hidden.
func withoutCredentials(r message.Repository) message.Repository {
	return message.Repository{
		Repo: WithoutPassword(r.Repo), Type: typeOf(&r), Name: r.Name, Project: r.Project, Username: r.Username,
		ConnectionState: cmp.Or(r.ConnectionState, notConnected), InheritedCreds: r.InheritedCreds,
		Insecure: r.Insecure || r.InsecureIgnoreHostKey, InsecureOCIForceHTTP: r.InsecureOCIForceHTTP,
		EnableLFS: r.EnableLFS, EnableOCI: r.EnableOCI, Depth: r.Depth, ForceHTTPBasicAuth: r.ForceHTTPBasicAuth,
		Proxy: WithoutPassword(r.Proxy), NoProxy: r.NoProxy,
		WebhookManifestCacheWarmDisabled: r.WebhookManifestCacheWarmDisabled,

		GithubAppID: r.GithubAppID, GithubAppInstallationID: r.GithubAppInstallationID,
		GithubAppEnterpriseBaseURL: r.GithubAppEnterpriseBaseURL,

		UseAzureWorkloadIdentity: r.UseAzureWorkloadIdentity, AzureActiveDirectoryEndpoint: r.AzureActiveDirectoryEndpoint,
		AzureServicePrincipalClientID: r.AzureServicePrincipalClientID,
		AzureServicePrincipalTenantID: r.AzureServicePrincipalTenantID,
	}
}

func typeOf(repository *message.Repository) string {
	if repository.Type == "" && strings.HasPrefix(repository.Repo, "oci://") {
		return "oci"
	}

	return cmp.Or(repository.Type, "git")
}
