package deploy

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

func instantiateKind() *kinds.Kind {
	return requestKind("DeploymentRequest", "deploymentrequests", typed.Bare[appsv1.DeploymentRequest](),
		events.Create, kinds.Action{Decide: instantiate})
}

// generateKind is read by name, like a config, and shows what instantiating that would make of it.
func generateKind() *kinds.Kind {
	return legacyOnly(requestKind("GeneratedDeploymentConfig", "generatedeploymentconfigs",
		typed.New(typed.Rules[appsv1.DeploymentConfig]{}), events.Get, kinds.Action{ReadOnly: true, Decide: generate}))
}

// instantiate writes nothing and answers nothing if no rollout is called for.
func instantiate(tx kinds.Transaction, kind *kinds.Kind) error {
	request, err := readRequest[appsv1.DeploymentRequest](tx, kind)
	if err != nil {
		return err
	}

	record, config, err := target(tx, request.Name)

	switch {
	case err != nil:
		return err
	case record.Deleting:
		return apierrors.NewConflict(appsv1.Resource("deploymentconfigs"), config.Name, errors.New("it is being deleted"))
	case config.Spec.Paused:
		return refuse(kind, config.Name, field.Forbidden(field.NewPath("spec", "paused"), "resume the config to roll it out"))
	}

	moved, err := takeLatest(tx, config, request)
	if err != nil {
		return err
	}

	details := because(manual, manualChange)

	if !request.Force {
		details = dueRollout(config, historyOf(tx, config), moved)

		if details == nil || slices.Contains(request.ExcludeTriggers, details.Causes[0].Type) {
			return nil
		}
	}

	beginVersion(tx, config, details)

	return amend(tx, record, config, RolloutRequested)
}

// takeLatest updates the images that a request asks for, and returns the triggers that brought a new one.
func takeLatest(
	view kinds.View, config *appsv1.DeploymentConfig, request *appsv1.DeploymentRequest,
) (moved []*imageTrigger, err error) {
	resolves := request.Latest && !slices.Contains(request.ExcludeTriggers, appsv1.DeploymentTriggerOnImageChange)

	for _, trigger := range imageTriggers(config) {
		if resolves && (request.Force || followsByItself(config, trigger)) {
			if pullSpec, err := image.Follow(view, &config.ObjectMeta, trigger.From); err == nil {
				if takeImage(config, trigger, pullSpec) {
					moved = append(moved, trigger)
				}
			}
		}

		if trigger.LastTriggeredImage == "" {
			return nil, apierrors.NewBadRequest(fmt.Sprintf(
				"cannot roll out %q: it contains unresolved images, as none has come from %s yet", config.Name, tagOf(trigger)))
		}
	}

	return moved, nil
}

func generate(tx kinds.Transaction, _ *kinds.Kind) error {
	_, config, err := target(tx, "")
	if err != nil {
		return err
	}

	var (
		moved    []*imageTrigger
		problems field.ErrorList
	)

	for i, policy := range config.Spec.Triggers {
		trigger := policy.ImageChangeParams
		if policy.Type != appsv1.DeploymentTriggerOnImageChange {
			continue
		}

		if pullSpec, err := image.Follow(tx, &config.ObjectMeta, trigger.From); err != nil {
			problems = append(problems, field.Invalid(
				field.NewPath("spec", "triggers").Index(i).Child("imageChangeParams", "from"), trigger.From.Name, err.Error()))
		} else if takeImage(config, trigger, pullSpec) {
			moved = append(moved, trigger)
		}
	}

	switch {
	case len(problems) > 0:
		return refuse(tx.Registry().Must(Configs), config.Name, problems...)
	case len(moved) == 0 && config.Status.LatestVersion > 0:
		return propose(tx, config, nil)
	default:
		return propose(tx, config, detailsOf(moved))
	}
}
