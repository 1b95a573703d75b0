package argocd

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/typed"
)

// This file is for a dialect that has names of its own for repositories and clusters, and so finds their Secrets itself.

// AlsoUses is the annotation of an AppProject that lists, with commas, the projects whose repositories it falls back on.
const AlsoUses = "decklog.io/uses-repositories-of"

// Holds reports whether a Secret, which may be nil, registers something in the store.
func (s Store) Holds(secret *kinds.Record) bool {
	return secret != nil && slices.Contains(secret.Terms, kinds.LabelTerm(SecretTypeLabel, string(s.Type)))
}

// At returns the Secret that stands in the way of registering an address for a project, or nil. A cluster has one
// Secret for all projects.
func (s Store) At(view kinds.View, project, address string) *kinds.Record {
	if s.Type != ClusterSecret {
		return s.registered(view, project, address)
	}

	if found := preferring(project, s.Type.with(view, s.Namespace, serverKey, address)); found != nil {
		return found[0]
	}

	return nil
}

// SecretFor returns the Secret by which a project's applications reach a repository, or nil.
func (s Store) SecretFor(view kinds.View, project, url string) *kinds.Record {
	projects := []string{project}

	if record := view.Get(ProjectKey(s.Namespace, project)); record != nil {
		projects = append(projects, splitList(kinds.Parsed[message.Project](record).Metadata.Annotations[AlsoUses])...)
	}

	for _, project := range append(projects, "") {
		if secret := s.registered(view, project, url); secret != nil {
			return secret
		}
	}

	return nil
}

// ScopedTo yields the Secrets that are scoped to a project.
func (s Store) ScopedTo(view kinds.View, project string) iter.Seq[*kinds.Record] {
	return s.Type.with(view, s.Namespace, projectKey, project)
}

// ClusterIn returns what a Secret holds, with its credentials and without.
func (s Store) ClusterIn(secret *kinds.Record) (whole, shown message.Cluster) {
	whole = readCluster(secret)

	return whole, clusterWithoutCredentials(whole)
}

// RepositoryIn does likewise.
func (s Store) RepositoryIn(secret *kinds.Record) (whole, shown message.Repository) {
	whole = s.readRepository(secret)

	return whole, withoutCredentials(whole)
}

// PutCluster stores a cluster in place of what a Secret holds, if one is given, and returns the Secret that then holds it.
func (s Store) PutCluster(tx kinds.Transaction, secret *kinds.Record, sent message.Cluster) (*kinds.Record, error) {
	old, wanted := registeredCluster{}, normalCluster(sent)
	if err := cmp.Or(checkServer(sent.Server), s.checkEnabled(tx, wanted.Server)); err != nil {
		return nil, err
	}

	if secret != nil {
		old = registeredCluster{readCluster(secret), secret}
	}

	// A Secret is named after its server. Only the cluster's name is carried over, which no other can have.
	if secret != nil && old.Server != wanted.Server {
		if err := unregister(tx, secret); err != nil {
			return nil, err
		}

		old = registeredCluster{Cluster: message.Cluster{Name: old.Name}}
	}

	_, err := s.saveCluster(tx, old, wanted)

	return s.written(tx, old.secret, clusterSecretName(wanted.Server)), err
}

// PutRepository does likewise.
func (s Store) PutRepository(tx kinds.Transaction, secret *kinds.Record, wanted *message.Repository) (*kinds.Record, error) {
	if err := s.admitRepository(tx, "update", wanted); err != nil {
		return nil, err
	}

	if secret != nil && s.registered(tx, wanted.Project, wanted.Repo) == nil {
		if err := unregister(tx, secret); err != nil {
			return nil, err
		}

		secret = nil
	}

	err := s.saveRepository(tx, secret, wanted)

	return s.written(tx, secret, s.repositorySecretName(wanted)), err
}

func (s Store) written(view kinds.View, replaced *kinds.Record, nameIfNew string) *kinds.Record {
	if replaced != nil {
		return view.Get(replaced.Key)
	}

	return view.Get(events.Key{Resource: secrets, Namespace: s.Namespace, Name: nameIfNew})
}

// Remove unregisters what a Secret holds.
func (s Store) Remove(tx kinds.Transaction, secret *kinds.Record) error {
	return unregister(tx, secret)
}

// Dependents counts the applications of the control namespace that deploy to what a Secret holds, or from it.
func (s Store) Dependents(view kinds.View, secret *kinds.Record) (total int64) {
	if s.Type == ClusterSecret {
		return s.deployedTo(view, valueOf(secret, serverKey), valueOf(secret, nameKey))
	}

	url := NormalRepository(valueOf(secret, urlKey))
	isThere := func(source message.Source) bool { return NormalRepository(source.RepoURL) == url }
	relies := remembered(func(project string) bool {
		used := s.SecretFor(view, project, valueOf(secret, urlKey))

		return used != nil && used.Key == secret.Key
	})

	for application := range view.Scan(kinds.Query{Scope: events.Scope{Resource: Applications, Namespace: s.Namespace}}) {
		if relies(strings.Clone(ProjectNameOf(application))) && slices.ContainsFunc(SourcesOf(specIn(application)), isThere) {
			total++
		}
	}

	return total
}

func (s Store) deployedTo(view kinds.View, server, name string) (total int64) {
	for _, destination := range []message.Destination{{Server: server}, {Name: name}} {
		total += count(view.Scan(kinds.Query{
			Scope: events.Scope{Resource: Applications, Namespace: s.Namespace}, Term: destinationTerm(destination),
		}))
	}

	return total
}

func specIn(application *kinds.Record) *message.ApplicationSpec {
	return &typed.Read[struct {
		Spec message.ApplicationSpec `json:"spec"`
	}](application).Spec
}

// ApplicationsIn yields the applications of a control namespace that name a project, whether or not it exists.
func ApplicationsIn(view kinds.View, controlNamespace, project string) iter.Seq[*kinds.Record] {
	return view.Scan(kinds.Query{
		Scope: events.Scope{Resource: Applications, Namespace: controlNamespace}, Term: ProjectTerm(project),
	})
}
