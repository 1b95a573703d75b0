package deploy

import (
	"cmp"
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

func rollbackKind(decide func(kinds.Transaction, *kinds.Kind) error) *kinds.Kind {
	return requestKind("DeploymentConfigRollback", "deploymentconfigrollbacks", typed.Bare[appsv1.DeploymentConfigRollback](),
		events.Create, kinds.Action{ReadOnly: true, Decide: decide})
}

// rollBackToRevision serves the subresource, which is posted to a config and names a version by its number.
func rollBackToRevision(tx kinds.Transaction, kind *kinds.Kind) error {
	request, err := readRequest[appsv1.DeploymentConfigRollback](tx, kind)
	if err != nil {
		return err
	}

	_, config, err := target(tx, request.Name)
	if err != nil {
		return err
	}

	latest, revision := config.Status.LatestVersion, request.Spec.Revision

	// `oc rollback` picks the last version that succeeded, or the one that it was given, and sends only its name.
	if name, number := splitName(request.Spec.From.Name); revision == 0 && name == config.Name {
		revision = number
	}

	wanted := historyOf(tx, config).newest(func(v *version) bool {
		return v.number == revision || revision == 0 && v.number < latest
	})

	var problem string

	switch {
	case latest == 0:
		problem = "the config has not been rolled out yet"
	case revision == latest:
		problem = fmt.Sprintf("version %d is already the latest", latest)
	case wanted == nil && revision == 0:
		problem = "there is no earlier version to go back to"
	case wanted == nil:
		problem = "there is no such version, or it is no longer kept"
	default:
		if earlier := recordedConfig(wanted.record); earlier != nil {
			return rollBack(tx, config, earlier, request)
		}

		problem = unrecorded
	}

	return refuse(kind, config.Name, field.Invalid(field.NewPath("spec", "revision"), revision, problem))
}

const unrecorded = "the replication controller does not record the deployment config that it was made from"

// rollBackToController serves the collection of 2015, which names a ReplicationController and no config.
func rollBackToController(tx kinds.Transaction, kind *kinds.Kind) error {
	request, err := readRequest[appsv1.DeploymentConfigRollback](tx, kind)
	if err != nil {
		return err
	}

	from, path, namespace := request.Spec.From, field.NewPath("spec", "from"), tx.Command().Target.Namespace

	if problems := append(
		typed.Required(path.Child("name"), from.Name), typed.OneOf(path.Child("kind"), from.Kind, "ReplicationController")...,
	); len(problems) > 0 {
		return refuse(kind, from.Name, problems...)
	}

	controller := tx.Get(events.Key{Resource: controllers, Namespace: namespace, Name: from.Name})
	if controller == nil {
		return refuse(kind, from.Name, field.NotFound(path.Child("name"), from.Name))
	}

	earlier := recordedConfig(controller)
	if earlier == nil {
		return refuse(kind, from.Name, field.Invalid(path.Child("name"), from.Name, unrecorded))
	}

	record := tx.Get(events.Key{Resource: Configs, Namespace: namespace, Name: earlier.Name})
	if record == nil {
		return refuse(kind, from.Name, field.Invalid(path.Child("name"), from.Name,
			fmt.Sprintf("its deployment config %q no longer exists", earlier.Name)))
	}

	return rollBack(tx, typed.Read[appsv1.DeploymentConfig](record), earlier, request)
}

// rollBack proposes the config with the parts of an earlier one that the request includes.
func rollBack(
	tx kinds.Transaction, config, earlier *appsv1.DeploymentConfig, request *appsv1.DeploymentConfigRollback,
) error {
	spec, include := &config.Spec, request.Spec
	images, templateImages := lastImages(config), lastImages(config)

	if include.IncludeTemplate {
		spec.Template, templateImages = earlier.Spec.Template, lastImages(earlier)
	}

	if include.IncludeTriggers {
		spec.Triggers = earlier.Spec.Triggers
	}

	if include.IncludeStrategy {
		spec.Strategy = earlier.Spec.Strategy
	}

	if include.IncludeReplicationMeta {
		spec.Replicas, spec.Selector = earlier.Spec.Replicas, earlier.Spec.Selector
	}

	// Left on, a trigger would undo the rollback. It remembers the image that the template has, so that turning it
	// on again moves forward to the tag's newest.
	for _, trigger := range imageTriggers(config) {
		trigger.Automatic = false
		trigger.LastTriggeredImage = cmp.Or(templateImages[tagOf(trigger)], images[tagOf(trigger)], trigger.LastTriggeredImage)
	}

	config.Annotations = labels.Merge(config.Annotations, request.UpdatedAnnotations)

	return propose(tx, config, because(manual, fmt.Sprintf("rollback to version %d", earlier.Status.LatestVersion)))
}
