package harness

import (
	"iter"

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
