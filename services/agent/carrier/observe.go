package carrier

import (
	"context"
	"errors"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

const reasonPodFails = "PodFails"

// observe notes what the cluster says of an item. Nothing is read from an object that is someone else's.
func (t *turn) observe(ctx context.Context, i *item, missing string) error {
	live := t.live[i.key]
	if !t.isOurs(live) || !t.keeps(i) {
		live = nil
	}

	switch i.key.Kind {
	case controllerKind:
		return errors.Join(t.observePods(ctx, i, live, missing), t.runChores(ctx, i))
	case serviceKind:
		i.seen.Balancer = valueOf[corev1.Service](live).Status.LoadBalancer
	case claimKind:
		i.seen.Claim = valueOf[corev1.PersistentVolumeClaim](live).Status
	case ingressKind:
		for _, address := range valueOf[networkingv1.Ingress](live).Status.LoadBalancer.Ingress {
			i.seen.Balancer.Ingress = append(i.seen.Balancer.Ingress,
				corev1.LoadBalancerIngress{IP: address.IP, Hostname: address.Hostname})
		}
	}

	return nil
}

// observePods reports counts only once the cluster's controller has seen the spec that this turn left there. They are then
// true for the generation that the turn began with.
func (t *turn) observePods(ctx context.Context, i *item, live *manifest.Object, missing string) error {
	controller := valueOf[corev1.ReplicationController](live)
	pods, trouble := t.podsOf(i, live)

	if missing != "" && i.record.Get("spec.replicas").Int() > 0 {
		i.seen.Hindrance = i.problem(reasonMissing, missing)
	} else if trouble != "" {
		i.seen.Hindrance = i.problem(reasonPodFails, trouble)
	}

	if controller.Status.ObservedGeneration < controller.Generation {
		return nil
	}

	seen := &attachment.Pods{Status: controller.Status}
	seen.Status.ObservedGeneration = i.record.Get("metadata.generation").Int()

	// The watch of pods may lag behind that of their controller, so only the server can say which of the rest are leaving.
	if pods > int(controller.Status.Replicas) {
		found, err := t.cluster.Pods(ctx, i.key.Namespace, controller.Spec.Selector)
		if err != nil {
			return fmt.Errorf("count the terminating pods of %s: %w", i.key, err)
		}

		for _, pod := range found {
			if pod.DeletionTimestamp != nil && metav1.IsControlledBy(&pod, controller) && !hasEnded(&pod) {
				seen.Leaving++
			}
		}
	}

	i.seen.Pods = seen

	return nil
}

// podsOf counts a controller's pods, in whatever state, and says what is wrong with the first that fails. It keeps
// to what has been said of that pod: a kubelet words each attempt and each back-off anew, which would be events without end.
func (t *turn) podsOf(controller *item, live *manifest.Object) (count int, trouble string) {
	if live == nil {
		return 0, ""
	}

	said := controller.record.Get(`status.conditions.#(type=="` + attachment.PodsCanRun + `").message`).Str

	for _, node := range t.cluster.Tree([]manifest.Key{controller.key}) {
		if node.Key.Kind != podKind {
			continue
		}

		if count++; trouble == "" && node.Health != nil && node.Health.Status == health.Degraded && node.Health.Message != "" {
			if subject := "pod " + node.Key.Name + ": "; strings.HasPrefix(said, subject) {
				trouble = said
			} else {
				trouble = subject + node.Health.Message
			}
		}
	}

	return count, trouble
}

func hasEnded(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
