package harness

import (
	"cmp"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Mappings are a project's to see. They are written by whoever administers the agent, since a new AppProject would be
// free of the limits that have been put on the project's others.
var Mappings Collection[Mapping] = mappingCollection{}

type mappingCollection struct{}

func (mappingCollection) Resource() string { return mappings }

func mappingEntity(record *kinds.Record) Entity[Mapping] {
	mapping := MappingOf(record)

	return Entity[Mapping]{mapping.Address, timesOf(record), *mapping}
}

// findMapping looks within a scope.
func (a Agent) findMapping(view kinds.View, identity Identity) (*kinds.Record, error) {
	for record := range view.Scan(kinds.Query{
		Scope: events.Scope{Resource: mappings, Namespace: a.Namespace},
		Term:  kinds.FieldTerm(mappingIdentifier, identity.Identifier),
	}) {
		if identity.Contains(MappingOf(record).Scope) {
			return record, nil
		}
	}

	return nil, notFound("mapping", identity.Identifier, identity.Scope)
}

func (mappingCollection) Get(reader kinds.Reader, address Address) (none Entity[Mapping], err error) {
	agent, err := enter(reader, "get", mappings, address)
	if err != nil {
		return none, err
	}

	record, err := agent.findMapping(reader, address.Identity)
	if err != nil {
		return none, err
	}

	return mappingEntity(record), nil
}

func (mappingCollection) List(reader kinds.Reader, address Address) (listed []Entity[Mapping], err error) {
	agent, err := enter(reader, "get", mappings, address)
	if err != nil {
		return nil, err
	}

	for record := range within(reader, mappings, agent.Namespace, address.Scope) {
		listed = append(listed, mappingEntity(record))
	}

	return listed, nil
}

// wantedMapping returns the agent and the mapping of a create or an update, if both are sound.
func wantedMapping(tx kinds.Transaction, verb string, request *Request[Mapping]) (Agent, *Mapping, error) {
	agent, err := administer(tx, verb, mappings, request.Address)
	if err != nil {
		return agent, nil, err
	}

	wanted := &Mapping{
		Address:     Address{Identity{Scope: request.Scope}, request.Agent},
		ArgoProject: request.Body.ArgoProject, AutoCreateServiceEnv: request.Body.AutoCreateServiceEnv,
	}

	return agent, wanted, cmp.Or(
		request.RequireProject(), MissingParent(request.exists(tx)), checkArgoName(wanted.ArgoProject, request.Scope))
}

func (mappingCollection) Create(tx kinds.Transaction, request *Request[Mapping]) (none Entity[Mapping], err error) {
	agent, wanted, err := wantedMapping(tx, "create", request)
	if err != nil {
		return none, err
	}

	return agent.claim(tx, wanted)
}

// claim maps an AppProject that is free, or that has come to be the same project's without being asked for.
func (a Agent) claim(tx kinds.Transaction, wanted *Mapping) (Entity[Mapping], error) {
	if record := tx.Get(a.mappingKey(wanted.ArgoProject)); record != nil {
		existing := MappingOf(record)
		if !existing.Implicit || existing.Scope != wanted.Scope {
			return Entity[Mapping]{}, duplicatef("Argo project %q is mapped already, to %s", wanted.ArgoProject, existing.described())
		}

		wanted.MadeProject = existing.MadeProject
	}

	return a.saveMapping(tx, wanted)
}

func (a Agent) saveMapping(tx kinds.Transaction, wanted *Mapping) (none Entity[Mapping], err error) {
	record, err := a.assign(tx, wanted)
	if err != nil {
		return none, err
	}

	return mappingEntity(record), nil
}

func (mappingCollection) Update(tx kinds.Transaction, request *Request[Mapping]) (none Entity[Mapping], err error) {
	agent, wanted, err := wantedMapping(tx, "update", request)
	if err != nil {
		return none, err
	}

	record, err := agent.findMapping(tx, Identity{agent.Scope, request.Identifier})
	if err != nil {
		return none, err
	}

	existing := MappingOf(record)
	wanted.Identifier = existing.Identifier

	if wanted.Scope != existing.Scope || wanted.ArgoProject != existing.ArgoProject {
		if err := agent.checkVacant(tx, existing.ArgoProject); err != nil {
			return none, err
		}
	}

	if wanted.ArgoProject == existing.ArgoProject {
		wanted.MadeProject = existing.MadeProject

		return agent.saveMapping(tx, wanted)
	}

	if err := unmap(tx, record); err != nil {
		return none, err
	}

	return agent.claim(tx, wanted)
}

// checkVacant refuses to change the mapping of an AppProject whose contents would change hands.
func (a Agent) checkVacant(view kinds.View, argoProject string) error {
	for _, some := range a.contentsOf(view, argoProject) {
		if len(some.records) > 0 {
			return badRequestf("the mapping cannot be changed while Argo project %q has %s", argoProject, some.noun)
		}
	}

	return nil
}

// Remove, when it is forced, leaves the AppProject and all that is in it with the agent, as no project's.
func (mappingCollection) Remove(tx kinds.Transaction, address Address, force bool) error {
	agent, err := administer(tx, "delete", mappings, address)
	if err != nil {
		return err
	}

	record, err := agent.findMapping(tx, address.Identity)
	if err != nil {
		return err
	}

	refusal := refuseIfNeeded("the mapping of Argo project "+record.Key.Name, false, agent.contentsOf(tx, record.Key.Name)...)

	switch {
	case refusal == nil:
		return unmap(tx, record)
	case force:
		return disown(tx, record)
	default:
		return refusal
	}
}
