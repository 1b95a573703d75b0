package harness

import (
	"cmp"
	"iter"
	"slices"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

// What is here runs with decklog's own rights. A scan does not see the command's own deletes, so each step allows for
// an object that has gone already.

// dependents are objects of one sort that stand in the way of a delete.
type dependents struct {
	noun    string
	records []*kinds.Record
}

func refuseIfNeeded(what string, force bool, all ...dependents) error {
	for _, some := range all {
		if len(some.records) > 0 && !force {
			return stillNeeded(what, int64(len(some.records)), some.noun)
		}
	}

	return nil
}

func each(records []*kinds.Record, apply func(*kinds.Record) error) error {
	for _, record := range records {
		if err := apply(record); err != nil {
			return err
		}
	}

	return nil
}

func everyIn(view kinds.View, resource, namespace string) iter.Seq[*kinds.Record] {
	return view.Scan(kinds.Query{Scope: events.Scope{Resource: resource, Namespace: namespace}})
}

// removeAgent leaves it to the namespace to take its contents along.
func removeAgent(tx kinds.Transaction, record *kinds.Record, force bool) error {
	agent := agentOf(identityOf(record))
	applications := slices.Collect(everyIn(tx, argocd.Applications, agent.Namespace))

	err := refuseIfNeeded("agent "+agent.Identifier, force, dependents{"applications", applications},
		dependents{"clusters", Clusters.live(tx, everyIn(tx, clusters, agent.Namespace))},
		dependents{"repositories", Repositories.live(tx, everyIn(tx, repositories, agent.Namespace))})
	if err != nil {
		return err
	}

	held := slices.AppendSeq(applications, everyIn(tx, argocd.Projects, agent.Namespace))
	if err := each(held, func(record *kinds.Record) error { return release(tx, record.Key) }); err != nil {
		return err
	}

	return cmp.Or(tx.Delete(namespaceKey(agent.Namespace)), tx.Delete(record.Key))
}

// removeScope deletes an organization or a project, and what it has under the agents of the scopes above it.
func removeScope(tx kinds.Transaction, record *kinds.Record, scope Scope, force bool) error {
	var (
		inner        = slices.Collect(within(tx, projects, "", scope))
		ownAgents    = slices.Collect(within(tx, agents, "", scope))
		mapped       = slices.Collect(MappingsIn(tx, scope))
		ownClusters  = Clusters.live(tx, within(tx, clusters, "", scope))
		ownSources   = Repositories.live(tx, within(tx, repositories, "", scope))
		applications []*kinds.Record
	)

	for _, mapping := range mapped {
		applications = slices.AppendSeq(applications, argocd.ApplicationsIn(tx, mapping.Key.Namespace, mapping.Key.Name))
	}

	err := refuseIfNeeded(scope.described(), force, dependents{"projects", inner}, dependents{"applications", applications},
		dependents{"agents", ownAgents}, dependents{"clusters", ownClusters}, dependents{"repositories", ownSources})
	if err != nil {
		return err
	}

	return cmp.Or(
		each(applications, func(record *kinds.Record) error { return discard(tx, record.Key) }),
		each(ownClusters, func(link *kinds.Record) error { return Clusters.unlink(tx, link) }),
		each(ownSources, func(link *kinds.Record) error { return Repositories.unlink(tx, link) }),
		each(mapped, func(mapping *kinds.Record) error {
			if agent, _ := AgentAt(tx, mapping.Key.Namespace); scope.Contains(agent.Scope) {
				return tx.Delete(mapping.Key) // the AppProject goes with the agent
			}

			return unmap(tx, mapping)
		}),
		each(ownAgents, func(agent *kinds.Record) error { return removeAgent(tx, agent, true) }),
		each(inner, func(project *kinds.Record) error {
			return cmp.Or(tx.Delete(namespaceKey(Projects.own(identityOf(project)).Namespace())), tx.Delete(project.Key))
		}),
		tx.Delete(namespaceKey(scope.Namespace())), tx.Delete(record.Key),
	)
}

// release takes an object's finalizers off, since no agent will be left to. What it has deployed stays where it is.
func release(tx kinds.Transaction, key events.Key) error {
	record := tx.Get(key)
	if record == nil || !record.Get("metadata.finalizers").Exists() {
		return nil
	}

	return edit(tx, record, events.Released, func(object *kinds.Object) { object.Finalizers = nil })
}

func discard(tx kinds.Transaction, key events.Key) error {
	return cmp.Or(release(tx, key), tx.Delete(key))
}
