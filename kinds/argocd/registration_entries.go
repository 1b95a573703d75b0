package argocd

import (
	"iter"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// Entry names a repository or a cluster as a read shows it, and so without a password in its address.
type Entry struct{ Project, Address string }

// RepositoryEntry returns the name of a repository.
func RepositoryEntry(repository *message.Repository) Entry {
	return Entry{repository.Project, WithoutPassword(repository.Repo)}
}

// ClusterEntry returns the name of a cluster.
func ClusterEntry(cluster *message.Cluster) Entry { return Entry{cluster.Project, cluster.Server} }

// WholeRepository returns a repository with its own credentials or inherited ones, registered or not. It is not for a
// client's eyes.
func (s Store) WholeRepository(view kinds.View, entry Entry) message.Repository {
	repository := message.Repository{Repo: entry.Address}
	if secret := s.registered(view, entry.Project, entry.Address); secret != nil {
		repository = s.readRepository(secret)
	}

	return s.WithInherited(view, repository)
}

// WithInherited gives a repository that has no credentials those of its template.
func (s Store) WithInherited(view kinds.View, repository message.Repository) message.Repository {
	return s.templates(view).lendTo(repository)
}

// WholeRepositories yields all that are registered, likewise.
func (s Store) WholeRepositories(view kinds.View) iter.Seq2[Entry, message.Repository] {
	return func(yield func(Entry, message.Repository) bool) {
		templates := s.templates(view)

		for secret := range s.Type.all(view, s.Namespace) {
			if repository := s.readRepository(secret); !yield(RepositoryEntry(&repository), templates.lendTo(repository)) {
				return
			}
		}
	}
}

// WholeClusters yields every cluster with its credentials, the implicit one too.
func (s Store) WholeClusters(view kinds.View) iter.Seq2[Entry, message.Cluster] {
	return func(yield func(Entry, message.Cluster) bool) {
		for _, cluster := range s.selectClusters(view, &message.ClusterQuery{}) {
			if !yield(ClusterEntry(&cluster.Cluster), cluster.Cluster) {
				return
			}
		}
	}
}

// RepositoryToRead returns the repository that a query lets the reader look into. To have the agent connect to a URL that
// is not registered takes the right to register it.
func (s Store) RepositoryToRead(reader kinds.Reader, query *message.RepositoryQuery) (Entry, error) {
	secret, refusal := s.findRepository(reader, query)
	if refusal == nil {
		return RepositoryEntry(new(s.readRepository(secret))), nil
	}

	if s.Authorize(reader, "get", "", query.Repo) != nil || s.Authorize(reader, "create", "", query.Repo) != nil {
		return Entry{}, refusal
	}

	return Entry{Address: query.Repo}, s.checkRepository(&message.Repository{Repo: query.Repo})
}
