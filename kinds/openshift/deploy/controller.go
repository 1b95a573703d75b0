package deploy

import (
	"fmt"
	"strconv"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// configLabel is how oc finds the ReplicationControllers of a config.
const configLabel = appsv1.DeploymentConfigAnnotation

// newController returns the ReplicationController of a config's latest version, before anything has been rolled out.
func newController(config *appsv1.DeploymentConfig) (*corev1.ReplicationController, error) {
	encoded, err := encodeConfig(config)
	if err != nil {
		return nil, err
	}

	name := controllerName(config.Name, config.Status.LatestVersion)
	podLabels := labels.Set{"deploymentconfig": config.Name, "deployment": name}
	origin := labels.Set{
		appsv1.DeploymentConfigAnnotation:  config.Name,
		appsv1.DeploymentVersionAnnotation: strconv.FormatInt(config.Status.LatestVersion, 10),
	}

	template := podTemplateOf(config)
	template.Labels = labels.Merge(template.Labels, podLabels)
	template.Annotations = labels.Merge(template.Annotations, origin)
	template.Annotations[appsv1.DeploymentAnnotation] = name

	annotations := labels.Merge(origin, labels.Set{
		appsv1.DeploymentEncodedConfigAnnotation: encoded,
		appsv1.DeploymentStatusAnnotation:        string(appsv1.DeploymentStatusNew),
		appsv1.DesiredReplicasAnnotation:         strconv.Itoa(int(config.Spec.Replicas)),
	})

	if details := config.Status.Details; details != nil && details.Message != "" {
		annotations[appsv1.DeploymentStatusReasonAnnotation] = details.Message
	}

	return &corev1.ReplicationController{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: config.Namespace, Name: name, Annotations: annotations,
			Labels:          labels.Merge(config.Labels, labels.Set{configLabel: config.Name}),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(config, configName)},
		},
		Spec: corev1.ReplicationControllerSpec{
			Replicas: new(int32(0)), MinReadySeconds: config.Spec.MinReadySeconds,
			Selector: labels.Merge(config.Spec.Selector, podLabels), Template: template,
		},
	}, nil
}

// recordOvertaken gives a version its ReplicationController if a client begins the next before any step has. That
// version was never rolled out, so it counts as cancelled, and one can roll back to it like to any other.
func recordOvertaken(tx kinds.Transaction, object, oldObject *kinds.Object) error {
	if oldObject == nil || tx.Command().Action == events.Reconcile {
		return nil
	}

	kind, number := tx.Registry().Must(controllers), versionIn(oldObject.Content["status"])
	if number == 0 || versionIn(object.Content["status"]) <= number ||
		tx.Get(kind.Key(object.Namespace, controllerName(object.Name, number))) != nil {
		return nil
	}

	old, err := typed.Load[appsv1.DeploymentConfig](oldObject)
	if err != nil {
		return err
	}

	controller, err := newController(old)
	if err != nil {
		return err
	}

	controller.Annotations[appsv1.DeploymentStatusAnnotation] = string(appsv1.DeploymentStatusFailed)
	controller.Annotations[appsv1.DeploymentCancelledAnnotation] = "true"
	controller.Annotations[appsv1.DeploymentStatusReasonAnnotation] = superseded

	// A version that can have none must not stand in the way of the one that mends it.
	if err := tx.AsSystem(func() error { return tx.Create(kind, typed.Object(controller)) }); !apierrors.IsInvalid(err) {
		return err
	}

	return nil
}

// podTemplateOf returns a copy of the template without its deadline. Configs have had one since before Kubernetes
// refused it for pods that are always restarted.
func podTemplateOf(config *appsv1.DeploymentConfig) *corev1.PodTemplateSpec {
	template := config.Spec.Template.DeepCopy()
	template.Spec.ActiveDeadlineSeconds = nil

	return template
}

// encodeConfig leaves out what a rollback has no use for, since all of an object's annotations must fit in 256 KiB.
func encodeConfig(config *appsv1.DeploymentConfig) (string, error) {
	recorded := config.DeepCopy()
	recorded.ManagedFields = nil
	recorded.Status = versionStatus(config)
	delete(recorded.Annotations, corev1.LastAppliedConfigAnnotation)

	encoded, err := configJSON(recorded)

	return string(encoded), err
}

func configJSON(config *appsv1.DeploymentConfig) ([]byte, error) {
	object := typed.Object(config)
	object.SetGroupVersionKind(configName)

	encoded, err := object.JSON()
	if err != nil {
		return nil, fmt.Errorf("encode DeploymentConfig %s: %w", config.Name, err)
	}

	return encoded, nil
}
