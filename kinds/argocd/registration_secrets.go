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

// AlsoUses is the annotation of an AppProject that lists, with commas, the projects whose repositories and clusters it
// falls back on. One that has it uses the clusters of no other project.
const AlsoUses = "decklog.io/uses-repositories-of"

// Holds reports whether a Secret, which may be nil, registers something in the store.
func (s Store) Holds(secret *kinds.Record) bool {
	return secret != nil && slices.Contains(secret.Terms, kinds.LabelTerm(SecretTypeLabel, string(s.Type)))
}

// At returns a Secret that stands in the way of registering an address for a project, or nil. A Secret that is being
// replaced does not.
func (s Store) At(view kinds.View, project, address string, replaced *kinds.Record) *kinds.Record {
	var found []*kinds.Record
	if s.Type == ClusterSecret {
		found = s.rivals(view, serverKey, address)
	} else if secret := s.registered(view, project, address); secret != nil {
		found = append(found, secret)
	}

	for _, secret := range found {
		if replaced == nil || secret.Key != replaced.Key {
			return secret
		}
	}

	return nil
}

// rivals returns the clusters that keep another from having a server or a name.
func (s Store) rivals(view kinds.View, key, value string) []*kinds.Record {
	return slices.DeleteFunc(slices.Collect(s.Type.with(view, s.Namespace, key, value)), func(secret *kinds.Record) bool {
		return s.Apart != nil && s.Apart(secret)
	})
}

// SecretFor returns the Secret by which a project's applications reach a repository's URL or a cluster's server, or nil.
// Several projects may have one address, each with its own credentials.
func (s Store) SecretFor(view kinds.View, project, address string) *kinds.Record {
	if s.Type == ClusterSecret {
		return cmp.Or(clustersFor(view, s.Namespace, project, serverKey, address)...)
	}

	lenders, _ := lendersOf(view, s.Namespace, project)
	for _, lender := range lenders {
		if secret := s.registered(view, lender, address); secret != nil {
			return secret
		}
	}

	return nil
}

// lendersOf returns a project, those in its [AlsoUses], and the empty name under which things are registered for all.
func lendersOf(view kinds.View, controlNamespace, project string) (lenders []string, listed bool) {
	var others string
	if record := view.Get(ProjectKey(controlNamespace, project)); record != nil {
		others, listed = kinds.Parsed[message.Project](record).Metadata.Annotations[AlsoUses]
	}

	return slices.Concat([]string{project}, SplitList(others), []string{""}), listed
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

	// A Secret is named after its server. Only the cluster's name is carried over, which no rival can have.
	if secret != nil && old.Server != wanted.Server {
		if err := unregister(tx, secret); err != nil {
			return nil, err
		}

		old = registeredCluster{Cluster: message.Cluster{Name: old.Name}}
	}

	_, err := s.saveCluster(tx, old, wanted)

	return s.written(tx, old.secret, s.clusterSecretName(&wanted)), err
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
	address := valueOf(secret, s.Type.addressKey())
	relies := remembered(func(project string) bool {
		used := s.SecretFor(view, project, address)

		return used != nil && used.Key == secret.Key
	})

	applications := view.Scan(kinds.Query{Scope: events.Scope{Resource: Applications, Namespace: s.Namespace}})
	url := NormalRepository(address)
	isThere := func(source message.Source) bool { return NormalRepository(source.RepoURL) == url }

	if s.Type == ClusterSecret {
		applications = s.deployedTo(view, address, valueOf(secret, nameKey))
	}

	for application := range applications {
		if relies(strings.Clone(ProjectNameOf(application))) &&
			(s.Type == ClusterSecret || slices.ContainsFunc(SourcesOf(specIn(application)), isThere)) {
			total++
		}
	}

	return total
}

// deployedTo yields the applications of any project whose destination has a server or a name.
func (s Store) deployedTo(view kinds.View, server, name string) iter.Seq[*kinds.Record] {
	return func(yield func(*kinds.Record) bool) {
		for _, destination := range []message.Destination{{Server: server}, {Name: name}} {
			for application := range view.Scan(kinds.Query{
				Scope: events.Scope{Resource: Applications, Namespace: s.Namespace}, Term: destinationTerm(destination),
			}) {
				if !yield(application) {
					return
				}
			}
		}
	}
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
