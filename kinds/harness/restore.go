package harness

import (
	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

// A mapping or a link was sound when it was written. What is here refuses to restore one that no longer is.

func isRestore(ctx kinds.Context) bool { return ctx.Command().Action == events.Restore }

type accompaniment = func(tx kinds.Transaction, object, old *kinds.Object) error

// onRestore takes a step when an object is restored, unless its scope has gone. It goes by the scope's namespace, which
// a revert brings back ahead of all else.
func onRestore(step accompaniment) accompaniment {
	return func(tx kinds.Transaction, object, old *kinds.Object) error {
		if !isRestore(tx) {
			return nil
		}

		if scope := specIn[Identity](object).Scope; !standsForScope(tx, scope.Namespace()) {
			return argocd.FailedPrecondition("Harness " + scope.described() + " has been deleted: restore that first")
		}

		return step(tx, object, old)
	}
}

func restoreMapping(tx kinds.Transaction, object, old *kinds.Object) error {
	agent, mapping := Agent{Namespace: object.Namespace}, specIn[Mapping](object)

	if old != nil && specIn[Mapping](old).Scope != mapping.Scope {
		if err := agent.checkVacant(tx, mapping.ArgoProject); err != nil {
			return err
		}
	}

	return agent.provide(tx, &mapping)
}

// kind lets a restore remove a link too, or else it could not remove the Secret that owns one.
func (r *Registry[Body]) kind(name string) *kinds.Kind {
	kind := storedKind[Link](name, r.plural)
	kind.RestoreVerbs, kind.Accompany = append(kind.RestoreVerbs, "delete"), onRestore(r.restore)

	return kind
}

// restore keeps a link from the Secret of another, which has that name if it has registered the same address since.
func (r *Registry[Body]) restore(tx kinds.Transaction, link, _ *kinds.Object) error {
	if len(link.OwnerReferences) == 0 {
		return argocd.FailedPrecondition("the Secret of " + r.noun + " " + link.Name + " has been deleted: restore that first")
	}

	other := r.linkOwnedBy(tx, link.Namespace, string(link.OwnerReferences[0].UID))
	if other != nil && other.Key.Name != link.Name {
		return duplicatef("the Secret of %s %s is now that of %s", r.noun, link.Name, other.Key.Name)
	}

	return nil
}
