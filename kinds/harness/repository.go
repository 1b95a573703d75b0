package harness

import (
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// Repository is Argo CD's, in Harness's spelling.
type Repository struct {
	Repo           string `json:"repo,omitzero"`
	Name           string `json:"name,omitzero"`
	Type           string `json:"type,omitzero"`
	Project        string `json:"project,omitzero"`
	ConnectionType string `json:"connectionType,omitzero"`

	Username                   string `json:"username,omitzero"`
	Password                   string `json:"password,omitzero"`
	SSHPrivateKey              string `json:"sshPrivateKey,omitzero"`
	TLSClientCertData          string `json:"tlsClientCertData,omitzero"`
	TLSClientCertKey           string `json:"tlsClientCertKey,omitzero"`
	GithubAppPrivateKey        string `json:"githubAppPrivateKey,omitzero"`
	GithubAppID                int64  `json:"githubAppID,omitzero,string"`
	GithubAppInstallationID    int64  `json:"githubAppInstallationID,omitzero,string"`
	GithubAppEnterpriseBaseURL string `json:"githubAppEnterpriseBaseUrl,omitzero"`

	Insecure              bool            `json:"insecure,omitzero"`
	InsecureIgnoreHostKey bool            `json:"insecureIgnoreHostKey,omitzero"`
	EnableLFS             bool            `json:"enableLfs,omitzero"`
	EnableOCI             bool            `json:"enableOCI,omitzero"`
	Proxy                 string          `json:"proxy,omitzero"`
	ConnectionState       ConnectionState `json:"connectionState,omitzero"`
}

// Repositories of different scopes may have the same URL, each with its own credentials.
var Repositories = &Registry[Repository]{
	plural: repositories, noun: "repository", secretType: argocd.RepositorySecret, show: showRepository, put: putRepository,
	place: func(body *Repository) (*string, string) { return &body.Project, body.Repo },
	named: func(references References) []string {
		return append(nonEmpty(references.Repository), references.Repositories...)
	},
}

// HasRepository reports whether a repository that an AppProject may use is registered for a URL.
func (a Agent) HasRepository(view kinds.View, argoProject, url string) bool {
	return Repositories.store(a.Namespace).SecretFor(view, argoProject, url) != nil
}

func showRepository(store argocd.Store, secret *kinds.Record, link *Link, _ bool) Repository {
	whole, shown := store.RepositoryIn(secret)

	return Repository{
		Repo: shown.Repo, Name: shown.Name, Type: shown.Type, Project: shown.Project, ConnectionType: link.ConnectionType,

		Username: shown.Username, Password: masked(whole.Password), SSHPrivateKey: masked(whole.SSHPrivateKey),
		TLSClientCertData: masked(whole.TLSClientCertData), TLSClientCertKey: masked(whole.TLSClientCertKey),
		GithubAppPrivateKey: masked(whole.GithubAppPrivateKey), GithubAppID: shown.GithubAppID,
		GithubAppInstallationID: shown.GithubAppInstallationID, GithubAppEnterpriseBaseURL: shown.GithubAppEnterpriseBaseURL,

		Insecure: whole.Insecure, InsecureIgnoreHostKey: whole.InsecureIgnoreHostKey,
		EnableLFS: shown.EnableLFS, EnableOCI: shown.EnableOCI, Proxy: shown.Proxy,
		ConnectionState: ConnectionState{shown.ConnectionState.Status, shown.ConnectionState.Message},
	}
}

// putRepository keeps the fields that Harness has no name for, unless the credentials among them would go elsewhere.
func putRepository(
	tx kinds.Transaction, store argocd.Store, secret *kinds.Record, link *Link, sent *Repository,
) (*kinds.Record, error) {
	var old, wanted message.Repository
	if secret != nil {
		old, _ = store.RepositoryIn(secret)
	}

	u := unmasker{redirected: argocd.NormalRepository(sent.Repo) != argocd.NormalRepository(old.Repo) ||
		sent.Proxy != old.Proxy || sent.GithubAppEnterpriseBaseURL != old.GithubAppEnterpriseBaseURL ||
		sent.Insecure && !old.Insecure || sent.InsecureIgnoreHostKey && !old.InsecureIgnoreHostKey}
	if !u.redirected {
		wanted = old
	}

	wanted.Repo, wanted.Name, wanted.Type, wanted.Project = sent.Repo, sent.Name, sent.Type, sent.Project
	wanted.Insecure, wanted.InsecureIgnoreHostKey = sent.Insecure, sent.InsecureIgnoreHostKey
	wanted.EnableLFS, wanted.EnableOCI, wanted.Proxy = sent.EnableLFS, sent.EnableOCI, sent.Proxy
	wanted.GithubAppID, wanted.GithubAppInstallationID = sent.GithubAppID, sent.GithubAppInstallationID
	wanted.GithubAppEnterpriseBaseURL = sent.GithubAppEnterpriseBaseURL
	wanted.Username, wanted.Password = sent.Username, u.take("password", sent.Password, old.Password)
	wanted.SSHPrivateKey = u.take("sshPrivateKey", sent.SSHPrivateKey, old.SSHPrivateKey)
	wanted.TLSClientCertData = u.take("tlsClientCertData", sent.TLSClientCertData, old.TLSClientCertData)
	wanted.TLSClientCertKey = u.take("tlsClientCertKey", sent.TLSClientCertKey, old.TLSClientCertKey)
	wanted.GithubAppPrivateKey = u.take("githubAppPrivateKey", sent.GithubAppPrivateKey, old.GithubAppPrivateKey)

	if link.ConnectionType = sent.ConnectionType; u.refusal != nil {
		return nil, u.refusal
	}

	return store.PutRepository(tx, secret, &wanted)
}
