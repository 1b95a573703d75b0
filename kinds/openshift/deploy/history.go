package deploy

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	appsv1 "github.com/openshift/api/apps/v1"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

const controllers = "replicationcontrollers"

// version is what a step knows of one of a config's ReplicationControllers, and what it has decided for it. All
// decisions are gathered here first, because a command may write an object only once.
type version struct {
	record *kinds.Record
	number int64

	phase     appsv1.DeploymentStatus
	cancelled bool
	reason    string
	// replicas is the scale that it is to have, and stored the one that it has.
	replicas, stored int32
	// edited and progress hold any other changes. They are nil until a step asks for them.
	edited   *corev1.ReplicationController
	progress *course

	// intent is the reason that the step found to write the fields above, if it found any.
	intent events.Type
}

// history holds the versions of a config, oldest first.
type history []*version

func controllerName(config string, number int64) string { return fmt.Sprintf("%s-%d", config, number) }

// splitName undoes [controllerName]. The config is empty for a name that it cannot have made.
func splitName(name string) (config string, number int64) {
	const bits = 53 // far enough from overflow to count on from

	config = name[:max(strings.LastIndex(name, "-"), 0)]

	number, err := strconv.ParseInt(strings.TrimPrefix(name, config+"-"), 10, bits)
	if err != nil || number < 1 || controllerName(config, number) != name {
		return "", 0
	}

	return config, number
}

func controllersWith(config *appsv1.DeploymentConfig, term kinds.Term) kinds.Query {
	return kinds.Query{Scope: events.Scope{Resource: controllers, Namespace: config.Namespace}, Term: term}
}

// configNamedBy goes by the name rather than the owner, so that a config also hears of what is in its way.
func configNamedBy(view kinds.View, controller *kinds.Record) []events.Key {
	name, _ := splitName(controller.Key.Name)
	if config := view.Get(events.Key{Resource: Configs, Namespace: controller.Key.Namespace, Name: name}); config != nil {
		return []events.Key{config.Key}
	}

	return nil
}

// historyOf finds a config's own ReplicationControllers: those that it controls and that are named as its versions.
// Labels prove nothing, and no other is ever adopted, scaled or deleted.
func historyOf(view kinds.View, config *appsv1.DeploymentConfig) (versions history) {
	for record := range view.Scan(controllersWith(config, kinds.OwnerTerm(string(config.UID)))) {
		name, number := splitName(record.Key.Name)

		if name == config.Name && record.Get("metadata.ownerReferences.#(controller==true).uid").Str == string(config.UID) {
			versions = append(versions, readVersion(record, number))
		}
	}

	slices.SortFunc(versions, func(a, b *version) int { return cmp.Compare(a.number, b.number) })

	return versions
}

func readVersion(record *kinds.Record, number int64) *version {
	replicas := toCount(record.Get("spec.replicas").Int())

	return &version{
		record: record, number: number, replicas: replicas, stored: replicas,
		phase:     appsv1.DeploymentStatus(annotation(record, appsv1.DeploymentStatusAnnotation)),
		cancelled: strings.EqualFold(annotation(record, appsv1.DeploymentCancelledAnnotation), "true"),
		reason:    annotation(record, appsv1.DeploymentStatusReasonAnnotation),
	}
}

func annotation(record *kinds.Record, name string) string {
	return record.Get("metadata.annotations." + gjson.Escape(name)).Str
}

// newest returns the latest version that meets a condition, or nil.
func (h history) newest(meets func(*version) bool) *version {
	for _, candidate := range slices.Backward(h) {
		if meets(candidate) {
			return candidate
		}
	}

	return nil
}

func (h history) find(number int64) *version {
	return h.newest(func(v *version) bool { return v.number == number })
}

// active returns the version that is to have the pods while no rollout is under way, or nil.
func (h history) active() *version {
	return h.newest(func(v *version) bool { return v.phase == appsv1.DeploymentStatusComplete })
}

func (h history) isRollingOut() bool { return slices.ContainsFunc(h, (*version).isInFlight) }

func (v *version) isInFlight() bool {
	return v.phase != appsv1.DeploymentStatusComplete && v.phase != appsv1.DeploymentStatusFailed
}

// recordedConfig returns the config that a ReplicationController was made from, or nil if it does not say.
func recordedConfig(controller *kinds.Record) *appsv1.DeploymentConfig {
	var config appsv1.DeploymentConfig
	if json.Unmarshal([]byte(annotation(controller, appsv1.DeploymentEncodedConfigAnnotation)), &config) != nil {
		return nil
	}

	return &config
}

func (v *version) hasTemplateOf(config *appsv1.DeploymentConfig) bool {
	recorded := recordedConfig(v.record)

	return recorded != nil && equality.Semantic.DeepEqual(recorded.Spec.Template, config.Spec.Template)
}

func (v *version) name() string { return v.record.Key.Name }

// controller returns the object to change. That is saved only if a reason is noted.
func (v *version) controller() *corev1.ReplicationController {
	if v.edited == nil {
		v.edited = typed.Read[corev1.ReplicationController](v.record)
	}

	return v.edited
}

func (v *version) course() *course {
	if v.progress == nil {
		v.progress = courseOf(v.record)
	}

	return v.progress
}

// note gives a reason to save the version. The first that says more than [RolloutProgressed] names the event.
func (v *version) note(intent events.Type) {
	if v.intent == "" || v.intent == RolloutProgressed {
		v.intent = intent
	}
}

func (v *version) end(phase appsv1.DeploymentStatus) {
	switch v.phase = phase; {
	case phase == appsv1.DeploymentStatusComplete:
		v.intent = RolloutCompleted
	case v.cancelled:
		v.intent = RolloutCancelled
	default:
		v.intent = RolloutFailed
	}
}

func (v *version) cancel(reason string) { v.cancelled, v.reason = true, reason }

func (v *version) scale(replicas int32) {
	if v.replicas != replicas {
		v.replicas = replicas
		v.note(events.Scaled)
	}
}

func (v *version) save(tx kinds.Transaction) error {
	return typed.Put(tx, v.record.Key, v.intent, func(controller *corev1.ReplicationController) {
		if v.edited != nil {
			*controller = *v.edited
		}

		controller.Spec.Replicas = &v.replicas
		metav1.SetMetaDataAnnotation(&controller.ObjectMeta, appsv1.DeploymentStatusAnnotation, string(v.phase))

		if v.cancelled {
			controller.Annotations[appsv1.DeploymentCancelledAnnotation] = "true"
			controller.Annotations[appsv1.DeploymentStatusReasonAnnotation] = v.reason
		}

		if v.progress != nil && v.progress.Stage != "" {
			v.progress.storeIn(controller)
		}
	})
}
