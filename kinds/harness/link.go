package harness

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

const secrets = "secrets"

// Link is what only Harness knows of a cluster or a repository. Its object is owned by the Secret that holds the rest.
type Link struct {
	Address

	ConnectionType    string            `json:"connectionType,omitzero"`
	Tags              map[string]string `json:"tags,omitempty"`
	SecretExpressions map[string]string `json:"secretExpressions,omitempty"`
	// Server and Unnamed are how a cluster was spelled, which its Secret has in a normal form.
	Server  string `json:"server,omitzero"`
	Unnamed bool   `json:"unnamed,omitzero"`
}

// Registry is a [Collection] of what is registered in Secrets.
type Registry[Body any] struct {
	plural, noun string
	secretType   argocd.SecretType
	// place returns the field that scopes a body to an Argo project, and the URL.
	place func(*Body) (project *string, address string)
	// named returns those of an application's references that are to this registry.
	named func(References) []string
	// show leaves credentials out, or masks them for a reader who may send the body back.
	show func(store argocd.Store, secret *kinds.Record, link *Link, mayUpdate bool) Body
	// put writes the Secret, and completes the link.
	put func(tx kinds.Transaction, store argocd.Store, secret *kinds.Record, link *Link, body *Body) (*kinds.Record, error)
}

// Resource implements [Collection].
func (r *Registry[Body]) Resource() string { return r.plural }

func (r *Registry[Body]) store(namespace string) argocd.Store {
	return argocd.Store{Namespace: namespace, Type: r.secretType}
}

func (r *Registry[Body]) key(agent Agent, identity Identity) events.Key {
	return events.Key{Resource: r.plural, Namespace: agent.Namespace, Name: identity.name("")}
}

// secretOf returns nil if there is no link, or if its Secret has been deleted or unregistered by other means.
func (r *Registry[Body]) secretOf(view kinds.View, link *kinds.Record) *kinds.Record {
	if link == nil {
		return nil
	}

	owner := kinds.Derived(link, firstOwner)
	secret := view.Get(events.Key{Resource: secrets, Namespace: link.Key.Namespace, Name: owner.name})

	if !r.store(link.Key.Namespace).Holds(secret) || secret.UID != owner.uid {
		return nil
	}

	return secret
}

// linkOwner is kept with a link, since every write of an application that names it asks.
type linkOwner struct{ name, uid string }

func firstOwner(link *kinds.Record) *linkOwner {
	owner := link.Get("metadata.ownerReferences.0")

	return &linkOwner{owner.Get("name").Str, owner.Get("uid").Str}
}

// linkTo returns the link that a Secret has, or nil.
func (r *Registry[Body]) linkTo(view kinds.View, secret *kinds.Record) *kinds.Record {
	return r.linkOwnedBy(view, secret.Key.Namespace, secret.UID)
}

func (r *Registry[Body]) linkOwnedBy(view kinds.View, namespace, uid string) *kinds.Record {
	for link := range view.Scan(kinds.Query{
		Scope: events.Scope{Resource: r.plural, Namespace: namespace}, Term: kinds.OwnerTerm(uid),
	}) {
		return link
	}

	return nil
}

func (r *Registry[Body]) live(view kinds.View, links iter.Seq[*kinds.Record]) (live []*kinds.Record) {
	for link := range links {
		if r.secretOf(view, link) != nil {
			live = append(live, link)
		}
	}

	return live
}

// resolve returns the link and the Secret of the first candidate that exists.
func (r *Registry[Body]) resolve(
	view kinds.View, agent Agent, candidates ...Identity,
) (link, secret *kinds.Record, err error) {
	for _, identity := range candidates {
		link = view.Get(r.key(agent, identity))
		if secret = r.secretOf(view, link); secret != nil {
			return link, secret, nil
		}
	}

	return nil, nil, notFound(r.noun, candidates[0].Identifier, candidates[0].Scope)
}

func (r *Registry[Body]) entity(reader kinds.Reader, record, secret *kinds.Record) Entity[Body] {
	link := specOf[Link](record)
	body := r.show(r.store(secret.Key.Namespace), secret, &link, Authorize(reader, "update", r.plural, link.Scope) == nil)

	if project, _ := r.place(&body); *project == link.Namespace() {
		*project = ""
	}

	return Entity[Body]{link.Address, timesOf(record, secret), body}
}

// Get implements [Collection].
func (r *Registry[Body]) Get(reader kinds.Reader, address Address) (none Entity[Body], err error) {
	if err := sightOf(reader, r.plural).check(address.Scope); err != nil {
		return none, err
	}

	agent, err := ResolveAgent(reader, address.Scope, address.Agent)
	if err != nil {
		return none, err
	}

	link, secret, err := r.resolve(reader, agent, address.candidates(address.Identifier)[0])
	if err != nil {
		return none, err
	}

	return r.entity(reader, link, secret), nil
}

// List implements [Collection]. Without an agent, it takes in those of all.
func (r *Registry[Body]) List(reader kinds.Reader, address Address) (listed []Entity[Body], err error) {
	var agent Agent

	sees := sightOf(reader, r.plural)
	if err = sees.check(address.Scope); err == nil && address.Agent != "" {
		agent, err = ResolveAgent(reader, address.Scope, address.Agent)
	}

	if err != nil {
		return nil, err
	}

	for link := range within(reader, r.plural, agent.Namespace, address.Scope) {
		if secret := r.secretOf(reader, link); secret != nil && sees.takesIn(specOf[Link](link).Scope) {
			listed = append(listed, r.entity(reader, link, secret))
		}
	}

	return listed, nil
}

// Create implements [Collection].
func (r *Registry[Body]) Create(tx kinds.Transaction, request *Request[Body]) (none Entity[Body], err error) {
	agent, err := enter(tx, "create", r.plural, request.Address)
	if err != nil {
		return none, err
	}

	if err := cmp.Or(checkIdentifier("identifier", request.Identifier), request.exists(tx)); err != nil {
		return none, err
	}

	switch _, secret, _ := r.resolve(tx, agent, request.Identity); {
	case secret == nil:
		return r.save(tx, agent, nil, request)
	case request.Force:
		return r.Update(tx, request)
	default:
		return none, duplicatef("%s %q exists already in %s: set upsert to replace it",
			r.noun, request.Identifier, request.described())
	}
}

// Update implements [Collection].
func (r *Registry[Body]) Update(tx kinds.Transaction, request *Request[Body]) (none Entity[Body], err error) {
	agent, err := enter(tx, "update", r.plural, request.Address)
	if err != nil {
		return none, err
	}

	_, secret, err := r.resolve(tx, agent, request.Identity)
	if err != nil {
		return none, err
	}

	return r.save(tx, agent, secret, request)
}

func (r *Registry[Body]) save(
	tx kinds.Transaction, agent Agent, secret *kinds.Record, request *Request[Body],
) (none Entity[Body], err error) {
	store, link := r.store(agent.Namespace), &Link{Address: request.Address}

	// The verb has been authorized. What is left to ask is who may put the agent's own credentials to use.
	store.Authority = func(reader kinds.Reader, access kinds.Access) error {
		if access.Resource != secrets {
			return nil
		}

		return Authorize(reader, access.Verb, secrets, agent.Scope)
	}

	// A cluster of a scope beside this one is not in its way, and so is not told of.
	store.Apart = func(other *kinds.Record) bool {
		holder, held := agent.holderOf(tx, other)

		return held && !holder.Contains(request.Scope) && !request.Contains(holder)
	}

	project, address := r.place(&request.Body)
	if *project, err = agent.confine(tx, request.Scope, *project); err != nil {
		return none, err
	}

	// One that was declared as a Secret is taken over by an upsert from whoever could read that.
	if taken := store.At(tx, *project, address, secret); taken != nil {
		if secret != nil || !request.Force || r.linkTo(tx, taken) != nil || Authorize(tx, "update", secrets, agent.Scope) != nil {
			return none, duplicatef("this agent has another %s at that URL", r.noun)
		}

		secret = taken
	}

	if secret, err = r.put(tx, store, secret, link, &request.Body); err != nil {
		return none, err
	}

	record, err := put(tx, r.key(agent, request.Identity), link, metav1.OwnerReference{
		APIVersion: "v1", Kind: "Secret", Name: secret.Key.Name, UID: types.UID(secret.UID),
	})
	if err != nil {
		return none, err
	}

	return r.entity(tx, record, secret), nil
}

// confine returns the Argo project to scope a registration to. If the client names none, one that is not for all the
// agent's users goes under its scope's name, so that its credentials are lent to that scope's AppProjects alone.
func (a Agent) confine(view kinds.View, scope Scope, requested string) (string, error) {
	owner, mapped := a.ScopeOf(view, requested)

	switch {
	case requested == "" && scope == a.Scope:
		return "", nil
	case requested == "":
		return scope.Namespace(), nil
	case mapped && scope.Contains(owner), scope == a.Scope && !strings.HasPrefix(requested, namespacePrefix):
		return requested, nil
	default:
		return "", errNotMapped(requested, scope)
	}
}

// Remove implements [Collection].
func (r *Registry[Body]) Remove(tx kinds.Transaction, address Address, force bool) error {
	agent, err := enter(tx, "delete", r.plural, address)
	if err != nil {
		return err
	}

	link, secret, err := r.resolve(tx, agent, address.Identity)
	if err != nil {
		return err
	}

	if !force {
		count := r.store(agent.Namespace).Dependents(tx, secret)
		if count == 0 {
			count = r.namedBy(tx, agent, link)
		}

		if count > 0 {
			return stillNeeded(r.noun+" "+address.Identifier, count, "applications")
		}
	}

	return r.unlink(tx, link)
}

// namedBy counts the applications that have an identifier for a link, and so could not be updated without it.
func (r *Registry[Body]) namedBy(view kinds.View, agent Agent, link *kinds.Record) (count int64) {
	for mapping := range within(view, mappings, agent.Namespace, specOf[Link](link).Scope) {
		scope := MappingOf(mapping).Scope
		means := func(reference string) bool {
			meant, _, _ := r.resolve(view, agent, scope.candidates(reference)...)

			return meant != nil && meant.Key == link.Key
		}

		for application := range argocd.ApplicationsIn(view, agent.Namespace, mapping.Key.Name) {
			if slices.ContainsFunc(r.named(BesideOf(application).ReferencesIn(scope, "")), means) {
				count++
			}
		}
	}

	return count
}

func (r *Registry[Body]) unlink(tx kinds.Transaction, link *kinds.Record) error {
	return cmp.Or(r.store(link.Key.Namespace).Remove(tx, r.secretOf(tx, link)), tx.Delete(link.Key))
}
