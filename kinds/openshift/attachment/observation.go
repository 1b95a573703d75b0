package attachment

import (
	"cmp"
	"slices"
	"time"

	routev1 "github.com/openshift/api/route/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
)

const (
	// Carried is the condition by which a Service, a claim or a route says why it is not in the cluster as it stands. A
	// controller says so by ReplicaFailure.
	Carried = "Carried"
	// PodsCanRun is the condition by which a controller says what its pods lack, or why they fail. It is false or absent.
	PodsCanRun = "PodsCanRun"
	// Refused is the reason of a refusal that no waiting will mend.
	Refused = "Refused"
	// RouterName marks decklog's entry in a route's status.ingress.
	RouterName = "decklog"
)

// Observation is what a cluster says of one of a project's objects. Nothing but a status, and a task's progress, can be
// written by it.
type Observation struct {
	Resource string `json:"resource"`
	Name     string `json:"name"`
	UID      string `json:"uid"`

	// Refusal says why the object is not there as it stands, and Hindrance why a controller's pods cannot run.
	Refusal   *Problem `json:"refusal,omitempty"`
	Hindrance *Problem `json:"hindrance,omitempty"`

	// Pods is nil while the cluster has yet to act on a controller's spec. Tasks are reported even so.
	Pods  *Pods                    `json:"pods,omitempty"`
	Tasks map[string]task.Progress `json:"tasks,omitempty"`
	// Balancer is a Service's, or that of a route's Ingress.
	Balancer corev1.LoadBalancerStatus          `json:"balancer,omitzero"`
	Claim    corev1.PersistentVolumeClaimStatus `json:"claim,omitzero"`
}

// Pods is a controller's status, whose observedGeneration is decklog's, and the count of its terminating pods.
type Pods struct {
	Status  corev1.ReplicationControllerStatus `json:"status"`
	Leaving int                                `json:"leaving,omitzero"`
}

// About returns an observation of an object in which nothing has been found.
func About(record *kinds.Record) Observation {
	return Observation{Resource: record.Key.Resource, Name: record.Key.Name, UID: record.UID}
}

// IsNews reports whether an observation would change its object.
func (o *Observation) IsNews(record *kinds.Record) bool { return o.amended(record, time.Time{}) != nil }

func (o *Observation) amended(record *kinds.Record, now time.Time) *kinds.Object {
	switch at := timeOf(now); o.Resource {
	case Controllers:
		return amend(record, func(controller *corev1.ReplicationController) { o.ontoController(controller, at) })
	case Services:
		return amend(record, func(service *corev1.Service) { o.ontoService(service, at) })
	case Claims:
		return amend(record, func(claim *corev1.PersistentVolumeClaim) { o.ontoClaim(&claim.Status, at) })
	case Routes:
		return amend(record, func(route *routev1.Route) { o.ontoRoute(route, at) })
	default:
		return nil
	}
}

func (o *Observation) ontoController(controller *corev1.ReplicationController, now metav1.Time) {
	for name, progress := range o.Tasks {
		task.Record(controller, name, progress)
	}

	if o.Pods == nil {
		return
	}

	status := o.Pods.Status.DeepCopy()
	set := func(name corev1.ReplicationControllerConditionType, value corev1.ConditionStatus, problem *Problem) {
		if problem == nil {
			return
		}

		named := func(condition corev1.ReplicationControllerCondition) bool { return condition.Type == name }

		since := now
		if i := slices.IndexFunc(controller.Status.Conditions, named); i >= 0 {
			since = controller.Status.Conditions[i].LastTransitionTime
		}

		status.Conditions = append(slices.DeleteFunc(status.Conditions, named), corev1.ReplicationControllerCondition{
			Type: name, Status: value, Reason: problem.Reason, Message: problem.Message, LastTransitionTime: since,
		})
	}

	set(corev1.ReplicationControllerReplicaFailure, corev1.ConditionTrue, o.Refusal)
	set(PodsCanRun, corev1.ConditionFalse, o.Hindrance)

	controller.Status = *status
	task.RecordLeaving(controller, o.Pods.Leaving)
}

func (o *Observation) ontoService(service *corev1.Service, now metav1.Time) {
	status := &service.Status

	if status.LoadBalancer = (corev1.LoadBalancerStatus{}); service.Spec.Type == corev1.ServiceTypeLoadBalancer {
		status.LoadBalancer = o.Balancer
	}

	if o.Refusal == nil {
		meta.RemoveStatusCondition(&status.Conditions, Carried)

		return
	}

	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: Carried, Status: metav1.ConditionFalse, Reason: o.Refusal.Reason, Message: o.Refusal.Message,
		LastTransitionTime: now,
	})
}

func (o *Observation) ontoClaim(status *corev1.PersistentVolumeClaimStatus, now metav1.Time) {
	next := corev1.PersistentVolumeClaimStatus{
		Phase: cmp.Or(o.Claim.Phase, corev1.ClaimPending), AccessModes: o.Claim.AccessModes, Capacity: o.Claim.Capacity,
	}

	if o.Refusal != nil {
		if len(status.Conditions) > 0 {
			now = status.Conditions[0].LastTransitionTime
		}

		next.Conditions = []corev1.PersistentVolumeClaimCondition{{
			Type: Carried, Status: corev1.ConditionFalse, Reason: o.Refusal.Reason, Message: o.Refusal.Message,
			LastTransitionTime: now,
		}}
	}

	*status = next
}

// ontoRoute leaves admission alone, which is decklog's to decide, and adds to it what became of the Ingress.
func (o *Observation) ontoRoute(route *routev1.Route, now metav1.Time) {
	entry := Admission(route)
	if entry == nil || entry.Conditions[0].Status != corev1.ConditionTrue {
		return
	}

	carried := routev1.RouteIngressCondition{Type: Carried, Status: corev1.ConditionTrue, LastTransitionTime: &now}
	if o.Refusal != nil {
		carried.Status, carried.Reason, carried.Message = corev1.ConditionFalse, o.Refusal.Reason, o.Refusal.Message
	}

	if last := entry.Conditions[len(entry.Conditions)-1]; last.Type == Carried && last.Status == carried.Status {
		carried.LastTransitionTime = last.LastTransitionTime
	}

	entry.Conditions, entry.RouterCanonicalHostname = append(entry.Conditions[:1], carried), ""

	if balancers := o.Balancer.Ingress; len(balancers) > 0 {
		entry.RouterCanonicalHostname = cmp.Or(balancers[0].Hostname, balancers[0].IP)
	}
}

// Admission returns decklog's entry in a route's status, or nil. Its first condition is Admitted.
func Admission(route *routev1.Route) *routev1.RouteIngress {
	for i, entry := range route.Status.Ingress {
		if entry.RouterName == RouterName && len(entry.Conditions) > 0 && entry.Conditions[0].Type == routev1.RouteAdmitted {
			return &route.Status.Ingress[i]
		}
	}

	return nil
}
