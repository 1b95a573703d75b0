package harness

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

// Mapping gives one of an agent's AppProjects, and so the applications in that, to a Harness project. It is named after
// the AppProject, which can therefore have only one.
type Mapping struct {
	Address

	ArgoProject          string `json:"argoProjectName,omitzero"`
	AutoCreateServiceEnv bool   `json:"autoCreateServiceEnv,omitzero"`
	// Implicit means that nobody asked for it: an application or an Argo project brought it along.
	Implicit bool `json:"implicit,omitzero"`
	// MadeProject means that the AppProject came with the mapping, and goes with it.
	MadeProject bool `json:"madeProject,omitzero"`
}

const mappingIdentifier = "spec.identifier"

// MappingOf returns what a ProjectMapping says. The result must not be changed.
func MappingOf(record *kinds.Record) *Mapping { return &kinds.Parsed[stored[Mapping]](record).Spec }

// MappingsIn yields the mappings, under any agent, of the projects within a scope.
func MappingsIn(view kinds.View, scope Scope) iter.Seq[*kinds.Record] {
	return within(view, mappings, "", scope)
}

func (a Agent) mappingKey(argoProject string) events.Key {
	return events.Key{Resource: mappings, Namespace: a.Namespace, Name: argoProject}
}

// ScopeOf returns the Harness project that an AppProject is mapped to.
func (a Agent) ScopeOf(view kinds.View, argoProject string) (Scope, bool) {
	record := view.Get(a.mappingKey(argoProject))
	if record == nil {
		return Scope{}, false
	}

	return MappingOf(record).Scope, true
}

// ArgoProjects returns, sorted, the AppProjects that are mapped to the projects within a scope.
func (a Agent) ArgoProjects(view kinds.View, scope Scope) (names []string) {
	for record := range within(view, mappings, a.Namespace, scope) {
		names = append(names, record.Key.Name)
	}

	return names
}

// ArgoProjectFor returns the AppProject for an application of a Harness project, which must be one that is mapped to
// that. An application that asks for none in particular gets the first, or else one is made.
func (a Agent) ArgoProjectFor(tx kinds.Transaction, scope Scope, requested string) (string, error) {
	owner, mapped := a.ScopeOf(tx, requested)

	switch {
	case mapped && owner == scope:
		return requested, nil
	case requested != "" && requested != argocd.DefaultProject:
		return "", errNotMapped(requested, scope)
	}

	// A second AppProject would be free of the limits that have been put on the first.
	if names := a.ArgoProjects(tx, scope); names != nil {
		return names[0], nil
	}

	// An agent that is the project's own shares its default AppProject with nobody.
	name := scope.Namespace()
	if a.Scope == scope {
		name = argocd.DefaultProject
	}

	if err := cmp.Or(scope.RequireProject(), MissingParent(scope.exists(tx))); err != nil {
		return "", err
	}

	_, err := a.assign(tx, &Mapping{Address: Address{Identity{Scope: scope}, a.Prefixed()}, ArgoProject: name, Implicit: true})

	return name, err
}

// errNotMapped is the same whether the AppProject is another's or nobody's.
func errNotMapped(argoProject string, scope Scope) error {
	return badRequestf("Argo project %.260q is not mapped to %s under this agent", argoProject, scope.described())
}

// assign stores a mapping, and sees to its AppProject.
func (a Agent) assign(tx kinds.Transaction, mapping *Mapping) (*kinds.Record, error) {
	if err := a.provide(tx, mapping); err != nil {
		return nil, err
	}

	return a.putMapping(tx, mapping)
}

// provide lends a mapping's AppProject the Harness project's repositories, and makes it if there is none.
func (a Agent) provide(tx kinds.Transaction, mapping *Mapping) error {
	kind := tx.Registry().Must(argocd.Projects)
	lend := func(project *kinds.Object) { lendRepositories(&project.ObjectMeta, mapping.Scope) }

	if record := tx.Get(argocd.ProjectKey(a.Namespace, mapping.ArgoProject)); record != nil && record.Position == 0 {
		return nil // it has just been restored, as it stood with this mapping
	} else if record != nil {
		return edit(tx, record, events.Patched, lend)
	}

	project := argocd.OpenProject(kind, a.Namespace, mapping.ArgoProject)
	mapping.MadeProject = true

	lend(project)

	return tx.Create(kind, project)
}

func (a Agent) putMapping(tx kinds.Transaction, mapping *Mapping) (*kinds.Record, error) {
	if mapping.Identifier == "" {
		mapping.Identifier = fmt.Sprintf("map_%016x", tx.Random().Uint64()) // no AppProject's name has an underscore
	}

	return put(tx, a.mappingKey(mapping.ArgoProject), mapping)
}

// lendRepositories has an AppProject use those of a Harness project and of its organization.
func lendRepositories(project *metav1.ObjectMeta, scope Scope) {
	metav1.SetMetaDataAnnotation(project, argocd.AlsoUses,
		scope.Namespace()+","+Scope{Account: scope.Account, Org: scope.Org}.Namespace())
}

// unmap deletes a mapping, and the AppProject that it made.
func unmap(tx kinds.Transaction, mapping *kinds.Record) error {
	if MappingOf(mapping).MadeProject {
		return cmp.Or(discard(tx, argocd.ProjectKey(mapping.Key.Namespace, mapping.Key.Name)), tx.Delete(mapping.Key))
	}

	return disown(tx, mapping)
}

// disown deletes a mapping, and leaves its AppProject without the Harness project's repositories.
func disown(tx kinds.Transaction, mapping *kinds.Record) (err error) {
	if project := tx.Get(argocd.ProjectKey(mapping.Key.Namespace, mapping.Key.Name)); project != nil {
		err = edit(tx, project, events.Patched, func(project *kinds.Object) { delete(project.Annotations, argocd.AlsoUses) })
	}

	return cmp.Or(err, tx.Delete(mapping.Key))
}

// checkArgoName keeps free the names under which scopes have their repositories.
func checkArgoName(name string, scope Scope) error {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return badRequestf("%.260q is not the name of an Argo project: use lower-case letters, digits, - and .", name)
	}

	if strings.HasPrefix(name, namespacePrefix) && (scope.Project == "" || name != scope.Namespace()) {
		return badRequestf("the names of Argo projects that begin with %q are reserved", namespacePrefix)
	}

	return nil
}

// contentsOf returns what would pass to the next project that an AppProject is mapped to.
func (a Agent) contentsOf(view kinds.View, argoProject string) []dependents {
	contents := []dependents{{"applications", slices.Collect(argocd.ApplicationsIn(view, a.Namespace, argoProject))}}

	if !strings.HasPrefix(argoProject, namespacePrefix) {
		contents = append(contents,
			dependents{"clusters", slices.Collect(Clusters.store(a.Namespace).ScopedTo(view, argoProject))},
			dependents{"repositories", slices.Collect(Repositories.store(a.Namespace).ScopedTo(view, argoProject))})
	}

	return contents
}
