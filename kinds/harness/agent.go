package harness

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/typed"
)

// AgentDetails is an agent, as it is declared.
type AgentDetails struct {
	Details

	Type     string        `json:"type,omitzero"`
	Operator string        `json:"operator,omitzero"`
	Metadata AgentMetadata `json:"metadata"`
}

// AgentMetadata says how an agent is installed in its own cluster.
type AgentMetadata struct {
	// Namespace has no bearing on the one that the agent has here.
	Namespace            string `json:"namespace,omitzero"`
	HighAvailability     bool   `json:"highAvailability,omitzero"`
	IsNamespaced         bool   `json:"isNamespaced,omitzero"`
	ExistingInstallation bool   `json:"existingInstallation,omitzero"`
	InfraType            string `json:"infraType,omitzero"`
}

// Agents are in a scope of any depth, and serve those within it.
var Agents = &Directory[AgentDetails]{
	plural: agents, noun: "agent", details: func(a *AgentDetails) *Details { return &a.Details },
	inherit: func(wanted *AgentDetails, stored AgentDetails) {
		wanted.Operator, wanted.Type = cmp.Or(wanted.Operator, stored.Operator), cmp.Or(wanted.Type, stored.Type)
	},
	check: func(agent *AgentDetails) field.ErrorList {
		spec := field.NewPath("spec")

		return slices.Concat(
			typed.OneOf(spec.Child("type"), cmp.Or(agent.Type, "AGENT_TYPE_UNSET"),
				"MANAGED_ARGO_PROVIDER", "CONNECTED_ARGO_PROVIDER", "AGENT_TYPE_UNSET"),
			typed.OneOf(spec.Child("operator"), cmp.Or(agent.Operator, "UNKNOWN"), "ARGO", "FLAMINGO", "UNKNOWN"),
		)
	},
}

// Agent is one that exists.
type Agent struct {
	Identity

	// Namespace holds its applications, AppProjects, repositories and clusters.
	Namespace string
}

func agentOf(identity Identity) Agent { return Agent{identity, identity.name(namespacePrefix)} }

// ResolveAgent returns the agent that a reference means in a scope. A bare identifier is looked for in the scope itself,
// and then in those that contain it.
func ResolveAgent(view kinds.View, scope Scope, reference string) (Agent, error) {
	for _, identity := range scope.candidates(reference) {
		if view.Get(Agents.key(identity)) != nil {
			return agentOf(identity), nil
		}
	}

	return Agent{}, notFound("agent", reference, scope)
}

// AgentAt returns the agent whose namespace this is.
func AgentAt(view kinds.View, namespace string) (Agent, bool) {
	for record := range view.Scan(kinds.Query{Scope: events.Scope{Resource: agents}, Term: installationTerm(namespace)}) {
		return agentOf(specOf[AgentDetails](record).Identity), true
	}

	return Agent{}, false
}

func installationTerm(namespace string) kinds.Term { return kinds.FieldTerm("installation", namespace) }

// install makes the agent's namespace, with the default project that every installation has.
func (a Agent) install(tx kinds.Transaction) error {
	metadata := partOf(a.Namespace, "agent "+a.Identifier+" of "+a.described())
	metadata.Labels = map[string]string{argocd.ControlLabel: "true"}

	err := createNamespace(tx, metadata)
	if err != nil || tx.Get(argocd.ProjectKey(a.Namespace, argocd.DefaultProject)) != nil {
		return err
	}

	kind := tx.Registry().Must(argocd.Projects)

	return tx.Create(kind, argocd.OpenProject(kind, a.Namespace, argocd.DefaultProject))
}

// enter authorizes a verb in the scope of an address, and then finds its agent.
func enter(reader kinds.Reader, verb, resource string, address Address) (Agent, error) {
	if err := Authorize(reader, verb, resource, address.Scope); err != nil {
		return Agent{}, err
	}

	return ResolveAgent(reader, address.Scope, address.Agent)
}

// administer is [enter] for a write that bears on all of an agent's projects, and so takes the verb in the agent's scope.
func administer(reader kinds.Reader, verb, resource string, address Address) (Agent, error) {
	agent, err := enter(reader, verb, resource, address)
	if err != nil {
		return agent, err
	}

	return agent, Authorize(reader, verb, resource, agent.Scope)
}
