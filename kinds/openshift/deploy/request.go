package deploy

import (
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// requestKind declares a kind that stores nothing and is answered with a DeploymentConfig.
func requestKind(name, plural string, schema kinds.Schema, command events.Action, action kinds.Action) *kinds.Kind {
	action.Verb = string(command)

	return &kinds.Kind{
		GroupVersionKind: appsv1.GroupVersion.WithKind(name),
		Plural:           plural,
		Namespaced:       true,
		Schema:           schema,
		Unstored:         true,
		OnlyVerbs:        []string{action.Verb},
		Reply:            &appsv1.DeploymentConfig{},
		Actions:          map[events.Action]*kinds.Action{command: &action},
	}
}

func legacyOnly(kind *kinds.Kind) *kinds.Kind {
	kind.LegacyOnly = true

	return kind
}

func readRequest[T any](tx kinds.Transaction, kind *kinds.Kind) (*T, error) {
	input, err := tx.Input(kind)
	if err != nil {
		return nil, err
	}

	return typed.LoadBare[T](input)
}

// target returns the config that the URL names. The body need not repeat the name.
func target(tx kinds.Transaction, nameInBody string) (*kinds.Record, *appsv1.DeploymentConfig, error) {
	kind, url := tx.Registry().Must(Configs), tx.Command().Target

	if nameInBody != "" && nameInBody != url.Name {
		return nil, nil, apierrors.NewBadRequest(fmt.Sprintf(
			"the name in the request (%s) does not match the name on the URL (%s)", nameInBody, url.Name))
	}

	record := tx.Get(kind.Key(url.Namespace, url.Name))
	if record == nil {
		return nil, nil, apierrors.NewNotFound(kind.GroupResource(), url.Name)
	}

	return record, typed.Read[appsv1.DeploymentConfig](record), nil
}

// propose answers with the config's next version, which takes effect when the client puts it.
func propose(tx kinds.Transaction, config *appsv1.DeploymentConfig, details *appsv1.DeploymentDetails) error {
	if details != nil {
		config.Status.LatestVersion++
		config.Status.Details = details
	}

	encoded, err := configJSON(config)
	tx.Answer(encoded)

	return err
}

func refuse(kind *kinds.Kind, name string, problems ...*field.Error) error {
	return apierrors.NewInvalid(kind.GroupKind(), name, problems)
}
