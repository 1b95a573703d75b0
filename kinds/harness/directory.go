package harness

import (
	"cmp"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Details is an organization, and what a project and an agent have in common with one.
type Details struct {
	Identity

	Name        string            `json:"name,omitzero"`
	Description string            `json:"description,omitzero"`
	Tags        map[string]string `json:"tags,omitempty"`
}

// ProjectDetails is a project.
type ProjectDetails struct {
	Details

	Color   string   `json:"color,omitzero"`
	Modules []string `json:"modules,omitempty"`
}

// Directory is a [Collection] of entities that each have a namespace, and whose objects are in that of their scope.
type Directory[Body any] struct {
	plural, noun string
	details      func(*Body) *Details
	// depth, if set, is that of the scopes that hold them, and each is then a scope itself.
	depth int
	// inherit gives an update whatever it leaves out and does not mean to clear.
	inherit func(wanted *Body, stored Body)
	check   func(*Body) field.ErrorList
}

var (
	// Organizations are in an account.
	Organizations = &Directory[Details]{
		plural: organizations, noun: "organization", depth: 1, details: func(d *Details) *Details { return d },
	}
	// Projects are in an organization.
	Projects = &Directory[ProjectDetails]{
		plural: projects, noun: "project", depth: 2, details: func(p *ProjectDetails) *Details { return &p.Details },
		inherit: func(wanted *ProjectDetails, stored ProjectDetails) {
			if wanted.Color = cmp.Or(wanted.Color, stored.Color); wanted.Modules == nil {
				wanted.Modules = stored.Modules
			}
		},
	}
)

// Resource implements [Collection].
func (d *Directory[Body]) Resource() string { return d.plural }

// Details returns the part of a body that every directory has.
func (d *Directory[Body]) Details(body *Body) *Details { return d.details(body) }

func (d *Directory[Body]) key(identity Identity) events.Key {
	return events.Key{Resource: d.plural, Namespace: identity.Namespace(), Name: nameOf("", []string{identity.Identifier}, "")}
}

// own returns the scope whose members may see and edit an entity: the one that it is, or else the one that it is in.
func (d *Directory[Body]) own(identity Identity) Scope {
	switch d.depth {
	case 1:
		identity.Org = identity.Identifier
	case 2:
		identity.Project = identity.Identifier
	}

	return identity.Scope
}

// NamespaceOf returns the namespace that an entity has.
func (d *Directory[Body]) NamespaceOf(identity Identity) string {
	if d.depth == 0 {
		return agentOf(identity).Namespace
	}

	return d.own(identity).Namespace()
}

func (d *Directory[Body]) checkIdentity(identity Identity) error {
	if err := cmp.Or(identity.Check(), checkIdentifier("identifier", identity.Identifier)); err != nil {
		return err
	}

	if d.depth != 0 && identity.depth() != d.depth {
		return badRequestf("an organization is in an account, and a project needs an orgIdentifier")
	}

	return nil
}

func (d *Directory[Body]) find(view kinds.View, identity Identity) (*kinds.Record, error) {
	if record := view.Get(d.key(identity)); record != nil {
		return record, nil
	}

	return nil, notFound(d.noun, identity.Identifier, identity.Scope)
}

func (d *Directory[Body]) entity(record *kinds.Record) Entity[Body] {
	body := specOf[Body](record)

	return Entity[Body]{Address{Identity: d.details(&body).Identity}, timesOf(record), body}
}

// named returns the entity that an address means. An agent's own routes take a prefixed reference too.
func (d *Directory[Body]) named(address Address) Identity {
	if d.depth != 0 {
		return address.Identity
	}

	return address.candidates(address.Identifier)[0]
}

// Get implements [Collection].
func (d *Directory[Body]) Get(reader kinds.Reader, address Address) (none Entity[Body], err error) {
	identity := d.named(address)
	if err := cmp.Or(d.checkIdentity(identity), sightOf(reader, d.plural).check(d.own(identity))); err != nil {
		return none, err
	}

	record, err := d.find(reader, identity)
	if err != nil {
		return none, err
	}

	return d.entity(record), nil
}

// List implements [Collection].
func (d *Directory[Body]) List(reader kinds.Reader, address Address) (listed []Entity[Body], err error) {
	sees := sightOf(reader, d.plural)
	if err := sees.check(address.Scope); err != nil {
		return nil, err
	}

	for record := range within(reader, d.plural, "", address.Scope) {
		if entity := d.entity(record); sees.takesIn(d.own(entity.Identity)) {
			listed = append(listed, entity)
		}
	}

	return listed, nil
}

// Create implements [Collection].
func (d *Directory[Body]) Create(tx kinds.Transaction, request *Request[Body]) (none Entity[Body], err error) {
	identity := request.Identity
	if err := cmp.Or(d.checkIdentity(identity), Authorize(tx, "create", d.plural, identity.Scope)); err != nil {
		return none, err
	}

	if err := requireScope(tx, identity.Scope); err != nil {
		return none, err
	}

	if tx.Get(d.key(identity)) != nil {
		return none, duplicatef("%s %q exists already in %s", d.noun, identity.Identifier, identity.described())
	}

	return d.save(tx, identity, &request.Body)
}

// Update implements [Collection].
func (d *Directory[Body]) Update(tx kinds.Transaction, request *Request[Body]) (none Entity[Body], err error) {
	identity := d.named(request.Address)
	if err := cmp.Or(d.checkIdentity(identity), Authorize(tx, "update", d.plural, d.own(identity))); err != nil {
		return none, err
	}

	if sent := d.details(&request.Body).Identifier; sent != "" && sent != identity.Identifier && sent != request.Identifier {
		return none, badRequestf("the identifier in the body is not the one in the path, and cannot be changed")
	}

	record, err := d.find(tx, identity)
	if err != nil {
		return none, err
	}

	if d.inherit != nil {
		d.inherit(&request.Body, specOf[Body](record))
	}

	return d.save(tx, identity, &request.Body)
}

func (d *Directory[Body]) save(tx kinds.Transaction, identity Identity, body *Body) (none Entity[Body], err error) {
	d.details(body).Identity = identity

	record, err := put(tx, d.key(identity), body)
	if err != nil {
		return none, err
	}

	return d.entity(record), nil
}

// Remove implements [Collection].
func (d *Directory[Body]) Remove(tx kinds.Transaction, address Address, force bool) error {
	identity := d.named(address)
	if err := cmp.Or(d.checkIdentity(identity), Authorize(tx, "delete", d.plural, identity.Scope)); err != nil {
		return err
	}

	record, err := d.find(tx, identity)
	if err != nil {
		return err
	}

	if d.depth == 0 {
		return tx.AsSystem(func() error { return removeAgent(tx, record, force) })
	}

	return tx.AsSystem(func() error { return removeScope(tx, record, d.own(identity), force) })
}
