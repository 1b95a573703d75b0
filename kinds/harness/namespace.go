package harness

import (
	"fmt"
	"maps"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/core"
	"github.com/decklog/decklog/kinds/typed"
)

const (
	scopeAnnotation = Group + "/scope"
	displayName     = "openshift.io/display-name"
)

func namespaceKey(name string) events.Key { return events.Key{Resource: "namespaces", Name: name} }

// scopeAt returns the scope that a namespace stands for. The name is the proof, since anyone could write the annotation
// who can make a namespace.
func scopeAt(view kinds.View, namespace string) (Scope, bool) {
	record := view.Get(namespaceKey(namespace))
	if record == nil {
		return Scope{}, false
	}

	scope := parseScope(record.Get(`metadata.annotations.harness\.decklog\.io/scope`).Str)

	return scope, scope.Account != "" && scope.Namespace() == namespace
}

// requireScope refuses a scope that does not exist, unless it is an account: the first write there makes that. A cluster
// administrator may have made its namespace ahead, so as to hand it to someone.
func requireScope(tx kinds.Transaction, scope Scope) error {
	name := scope.Namespace()

	switch {
	case scope.Org != "":
		return scope.exists(tx)
	case tx.Get(namespaceKey(name)) != nil && !standsForScope(tx, name):
		return argocd.FailedPrecondition("the namespace " + name + " is a user's project, or is being deleted")
	}

	if _, marked := scopeAt(tx, name); marked {
		return nil
	}

	return putNamespace(tx, scope.namespaceMetadata())
}

// exists returns the 404 for an organization or a project that does not.
func (s Scope) exists(view kinds.View) (err error) {
	if s.Org != "" {
		_, err = Organizations.find(view, Identity{Scope{Account: s.Account}, s.Org})
	}

	if s.Project != "" && err == nil {
		_, err = Projects.find(view, Identity{Scope{Account: s.Account, Org: s.Org}, s.Project})
	}

	return err
}

func (s Scope) namespaceMetadata() metav1.ObjectMeta {
	metadata := partOf(s.Namespace(), s.described())
	metadata.Annotations[scopeAnnotation] = s.String()

	return metadata
}

func partOf(name, whole string) metav1.ObjectMeta {
	whole = "Harness " + whole

	return metav1.ObjectMeta{Name: name, Annotations: map[string]string{core.PartOf: whole, displayName: whole}}
}

// createNamespace takes over none that exists, since its bindings would come with it. But an entity that is restored
// has its own namespace again, if that has been restored first.
func createNamespace(tx kinds.Transaction, metadata metav1.ObjectMeta) error {
	partOfPath := "metadata.annotations." + gjson.Escape(core.PartOf)

	switch existing := tx.Get(namespaceKey(metadata.Name)); {
	case existing == nil:
		return putNamespace(tx, metadata)
	case existing.Deleting:
		return apierrors.NewTooManyRequests(fmt.Sprintf("the namespace %s is still being deleted", metadata.Name), 1)
	case isRestore(tx) && existing.Get(partOfPath).Str == metadata.Annotations[core.PartOf]:
		return nil
	default:
		return duplicatef("the namespace %s exists already, and must be deleted first", metadata.Name)
	}
}

func putNamespace(tx kinds.Transaction, metadata metav1.ObjectMeta) error {
	return tx.AsSystem(func() error {
		return typed.Put(tx, namespaceKey(metadata.Name), events.Patched, func(namespace *corev1.Namespace) {
			if namespace.Annotations == nil {
				namespace.Annotations = map[string]string{}
			}

			if maps.Copy(namespace.Annotations, metadata.Annotations); metadata.Labels != nil {
				namespace.Labels = metadata.Labels
			}
		})
	})
}
