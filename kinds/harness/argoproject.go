package harness

import (
	"cmp"
	"maps"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
)

// ArgoProject is an AppProject. Its spec is in Argo CD's own form.
type ArgoProject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     jsontext.Value    `json:"spec,omitzero"`
}

// ArgoProjects are seen by the project that they are mapped to. They are its limits, and so are written by whoever
// administers the agent. One that is created in a project's scope is mapped to that.
var ArgoProjects Collection[ArgoProject] = argoCollection{}

type argoCollection struct{}

func (argoCollection) Resource() string { return argocd.Projects }

// argoEntity shows a project in the namespace that the agent has declared, and without decklog's own annotations.
func (a Agent) argoEntity(view kinds.View, address Address, record *kinds.Record) Entity[ArgoProject] {
	metadata := kinds.Parsed[message.Project](record).Metadata
	metadata.Annotations, metadata.ManagedFields = clientsOwn(metadata.Annotations), nil
	metadata.Namespace = cmp.Or(specOf[AgentDetails](view.Get(Agents.key(a.Identity))).Metadata.Namespace, a.Namespace)
	address.Identifier = metadata.Name

	return Entity[ArgoProject]{address, timesOf(record), ArgoProject{metadata, jsontext.Value(record.Get("spec").Raw)}}
}

func clientsOwn(annotations map[string]string) map[string]string {
	annotations = maps.Clone(annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return key == argocd.AlsoUses })

	return annotations
}

// findArgoProject returns one that is mapped within a scope or, for a reader of the whole agent, not at all.
func (a Agent) findArgoProject(reader kinds.Reader, scope Scope, name string) (*kinds.Record, error) {
	owner, mapped := a.ScopeOf(reader, name)
	record := reader.Get(argocd.ProjectKey(a.Namespace, name))
	visible := scope.Contains(owner) || !mapped && Authorize(reader, "get", argocd.Projects, a.Scope) == nil

	if record == nil || !visible {
		return nil, notFound("Argo project", name, scope)
	}

	return record, nil
}

func (argoCollection) Get(reader kinds.Reader, address Address) (none Entity[ArgoProject], err error) {
	agent, err := enter(reader, "get", argocd.Projects, address)
	if err != nil {
		return none, err
	}

	record, err := agent.findArgoProject(reader, address.Scope, address.Identifier)
	if err != nil {
		return none, err
	}

	return agent.argoEntity(reader, address, record), nil
}

func (argoCollection) List(reader kinds.Reader, address Address) (listed []Entity[ArgoProject], err error) {
	agent, err := enter(reader, "get", argocd.Projects, address)
	if err != nil {
		return nil, err
	}

	for record := range everyIn(reader, argocd.Projects, agent.Namespace) {
		if owner, _ := agent.ScopeOf(reader, record.Key.Name); address.Scope == agent.Scope || address.Contains(owner) {
			listed = append(listed, agent.argoEntity(reader, address, record))
		}
	}

	return listed, nil
}

func (argoCollection) Create(tx kinds.Transaction, request *Request[ArgoProject]) (none Entity[ArgoProject], err error) {
	agent, err := administer(tx, "create", argocd.Projects, request.Address)
	if err != nil {
		return none, err
	}

	name := request.Body.Metadata.Name
	if err := cmp.Or(request.exists(tx), checkArgoName(name, request.Scope)); err != nil {
		return none, err
	}

	owner, mapped := agent.ScopeOf(tx, name)
	if mapped && !request.Contains(owner) {
		return none, duplicatef("Argo project %q is mapped already, to %s", name, owner.described())
	}

	if request.Force {
		if err := Authorize(tx, "update", argocd.Projects, agent.Scope); err != nil {
			return none, err
		}
	}

	if !mapped && request.Project != "" {
		// The mapping comes first, since a command cannot change what it has written.
		if err := agent.adopt(tx, request); err != nil {
			return none, err
		}
	}

	return agent.writeArgoProject(tx, argocd.CreateProject, request)
}

// adopt maps the project of a request, which is about to be created or overwritten.
func (a Agent) adopt(tx kinds.Transaction, request *Request[ArgoProject]) error {
	name := request.Body.Metadata.Name
	if tx.Get(argocd.ProjectKey(a.Namespace, name)) != nil {
		return duplicatef("Argo project %q exists already: map it to %s first", name, request.described())
	}

	_, err := a.putMapping(tx, &Mapping{
		Address: Address{Identity{Scope: request.Scope}, request.Agent}, ArgoProject: name, Implicit: true,
	})

	return cmp.Or(Authorize(tx, "create", mappings, a.Scope), err)
}

func (argoCollection) Update(tx kinds.Transaction, request *Request[ArgoProject]) (none Entity[ArgoProject], err error) {
	agent, err := administer(tx, "update", argocd.Projects, request.Address)
	if err != nil {
		return none, err
	}

	metadata := &request.Body.Metadata
	if metadata.Name = cmp.Or(metadata.Name, request.Identifier); metadata.Name != request.Identifier {
		return none, badRequestf("the name in the body is not the one in the path, and cannot be changed")
	}

	record, err := agent.findArgoProject(tx, request.Scope, request.Identifier)
	if err != nil {
		return none, err
	}

	metadata.ResourceVersion = cmp.Or(metadata.ResourceVersion, record.Position.String())

	return agent.writeArgoProject(tx, argocd.UpdateProject, request)
}

func (a Agent) writeArgoProject(
	tx kinds.Transaction, action events.Action, request *Request[ArgoProject],
) (none Entity[ArgoProject], err error) {
	sent, kind := &request.Body.Metadata, tx.Registry().Must(argocd.Projects)

	project := kind.NewObject(a.Namespace, sent.Name)
	project.Labels, project.Annotations, project.Finalizers = sent.Labels, clientsOwn(sent.Annotations), sent.Finalizers

	if action == argocd.UpdateProject {
		project.ResourceVersion = sent.ResourceVersion
	}

	if owner, mapped := a.ScopeOf(tx, sent.Name); mapped {
		lendRepositories(&project.ObjectMeta, owner)
	}

	spec, err := treeOf([]byte(cmp.Or(strings.TrimSpace(string(request.Body.Spec)), "{}")))
	if err != nil {
		return none, badRequestf("the project's spec must be an object")
	}

	// A role lets its groups in through Argo CD's API, so writing one takes the right to grant.
	if spec["roles"] != nil {
		if err := Authorize(tx, "create", rbac.RoleBindings, a.Scope); err != nil {
			return none, err
		}
	}

	project.Content["spec"] = spec
	if _, err := kind.Schema.Conform(project); err != nil {
		return none, badRequestf("cannot read the project: %v", err)
	}

	if err := relay(tx, action, project, request.Force); err != nil {
		return none, err
	}

	return a.argoEntity(tx, request.Address, tx.Get(argocd.ProjectKey(a.Namespace, sent.Name))), nil
}

func (argoCollection) Remove(tx kinds.Transaction, address Address, _ bool) error {
	agent, err := administer(tx, "delete", argocd.Projects, address)
	if err != nil {
		return err
	}

	record, err := agent.findArgoProject(tx, address.Scope, address.Identifier)
	if err != nil {
		return err
	}

	if err := release(tx, record.Key); err != nil {
		return err
	}

	project := tx.Registry().Must(argocd.Projects).NewObject(agent.Namespace, address.Identifier)
	if err := relay(tx, argocd.DeleteProject, project, false); err != nil {
		return err
	}

	for _, some := range agent.contentsOf(tx, project.Name) {
		if len(some.records) > 0 {
			return argocd.FailedPrecondition("Argo project " + project.Name + " still has " + some.noun)
		}
	}

	return tx.Delete(agent.mappingKey(project.Name))
}

// relayed is a transaction as one of Argo CD's actions sees it: with a command of that API.
type relayed struct {
	kinds.Transaction

	command events.Command
	input   *kinds.Object
}

func (r *relayed) Command() *events.Command                 { return &r.command }
func (r *relayed) Input(*kinds.Kind) (*kinds.Object, error) { return r.input, nil }

// relay decides an action on an AppProject, with decklog's own rights.
func relay(tx kinds.Transaction, action events.Action, project *kinds.Object, force bool) error {
	kind, inner := tx.Registry().Must(argocd.Projects), &relayed{tx, *tx.Command(), project}
	inner.command.Action, inner.command.Target = action, kind.Key(project.Namespace, project.Name)
	inner.command.Options.Force = force

	return tx.AsSystem(func() error { return kind.Actions[action].Decide(inner, kind) })
}
