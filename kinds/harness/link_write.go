package harness

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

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
