package carrier

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/openshift/route"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// applied is a write that need not be repeated while neither side has changed.
type applied struct {
	digest  [sha256.Size]byte
	version string
}

// versionOf passes over a controller's status, which changes with every pod.
func versionOf(live *manifest.Object) string {
	if live.GetKind() == controllerKind {
		return fmt.Sprint(live.GetUID(), live.GetGeneration())
	}

	return live.GetResourceVersion()
}

// settle brings one object to the cluster, and notes what there is to report of it.
func (t *turn) settle(ctx context.Context, i *item, before applied) (failure error) {
	foreign, missing := t.check(i.needs)

	switch live := t.live[i.key]; {
	case i.object == nil:
	case live != nil && !t.isOurs(live):
		i.refuse(attachment.Refused, fmt.Sprintf("the namespace has a %s of this name that is not the project's", i.key.Kind))
	case foreign != "":
		i.refuse(attachment.Refused, foreign).spares = nil
	case i.key.Kind == ingressKind && (missing != "" || t.leadsOut(i)):
		i.refuse(reasonMissing, cmp.Or(missing, "its Service is an ExternalName there"))
	case i.key.Kind == ingressKind && t.isHostTaken(ctx, i):
		i.refuse(route.HostTaken, "an Ingress in another namespace of the cluster has its host")
	case t.isSuperseded(i, live):
		// Its going wakes the project.
		i.isUnsettled, failure = true, t.remove(ctx, i.key)
	default:
		failure = t.write(ctx, i, before)
	}

	if i.isUnsettled {
		return failure
	}

	return errors.Join(failure, t.observe(ctx, i, missing))
}

// write notes a cluster's refusal for the report, and returns any failure that is worth a retry soon.
func (t *turn) write(ctx context.Context, i *item, before applied) error {
	live := t.live[i.key]

	err := t.put(ctx, i, before)

	switch {
	case err == nil:
		return nil
	case isRefusal(err):
		i.seen.Refusal = i.problem(reasonByCluster, err.Error())

		// The old version must not stay by this if it is no longer allowed, or has a host that its route has given up.
		if live != nil && (i.key.Kind == ingressKind || i.spares != nil && !i.spares(live)) {
			i.object = nil
		}

		return nil
	case apierrors.IsInternalError(err):
		// A webhook can be down for long, and the words for that differ from one attempt to the next.
		i.seen.Refusal = i.problem(reasonByCluster, "the cluster fails to store it; the agent's log has the cause")
	default:
		i.isUnsettled = true
	}

	return fmt.Errorf("write %s: %w", i.key, err)
}

// leadsOut goes by the cluster, where an earlier version of a Service may stand.
func (t *turn) leadsOut(ingress *item) bool {
	return valueOf[corev1.Service](t.live[ingress.needs[0].key]).Spec.Type == corev1.ServiceTypeExternalName
}

// isHostTaken guards the hosts that no route of decklog's stands for, such as those of the cluster's own services. An
// Ingress that has its host already keeps it.
func (t *turn) isHostTaken(ctx context.Context, ingress *item) bool {
	host := cluster.HostsOf(ingress.object)[0]
	if live := t.live[ingress.key]; live != nil && slices.Contains(cluster.HostsOf(live), host) {
		return false
	}

	holder, found := t.cluster.IngressFor(host, ingress.key.Namespace)
	if !found {
		return false
	}

	// Having asked, the project is woken when the holder changes. It may have done so since the first look.
	if _, err := t.cluster.Live(ctx, t.instance+"/"+host, []*manifest.Object{wishFor(holder)}); err == nil {
		_, found = t.cluster.IngressFor(host, ingress.key.Namespace)
	}

	return found
}

// check says which of the objects that are needed belongs to someone else, and which are not there.
func (t *turn) check(needs []need) (foreign, missing string) {
	var absent []string

	for _, need := range needs {
		name := need.key.Kind + " " + need.key.Name

		switch live := t.live[need.key]; {
		case live != nil && need.isPrivate && !t.isOurs(live):
			return fmt.Sprintf("it uses the %s, which in that namespace is not the project's", name), ""
		case live == nil && !need.isOptional && !slices.Contains(absent, name) &&
			(need.key.Kind != configMapKind || !slices.Contains(furniture, need.key.Name)):
			absent = append(absent, name)
		}
	}

	if len(absent) == 0 {
		return "", ""
	}

	return "", "the namespace has no " + strings.Join(absent, ", and no ")
}

// isSuperseded reports whether a live object must go before another can take its place.
func (t *turn) isSuperseded(i *item, live *manifest.Object) bool {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return live != nil
	}

	source := manifest.Annotation(live, sourceAnnotation)

	switch i.key.Kind {
	case claimKind:
		return source != "" && source != i.record.UID && !t.mayBeForgotten(live)
	case controllerKind:
		// Another selector would leave its pods running with no owner, where no member could see or stop them.
		return source != "" && source != i.record.UID || t.isRevoked(live) ||
			!maps.Equal(selectorOf(live), selectorOf(i.object))
	default:
		return false
	}
}

func selectorOf(controller *manifest.Object) map[string]string {
	selector, _, _ := unstructured.NestedStringMap(controller.Object, "spec", "selector")

	return selector
}

func (t *turn) put(ctx context.Context, i *item, before applied) error {
	live := t.live[i.key]

	if live != nil && i.key.Kind == controllerKind {
		if task.IsLent(kinds.Parsed[corev1.ReplicationController](i.record)) {
			return nil // a write would undo the scaling that a deployer pod does there
		}

		addGrants(i.object, grantsOf(live))
		i.object.SetFinalizers(live.GetFinalizers())
	}

	if err := t.tracker.Track(i.object, t.instance, t.to.Spec.Namespace); err != nil {
		return err
	}

	encoded, err := document.Encode(i.object.Object)
	if err != nil {
		return err
	}

	switch digest := sha256.Sum256(encoded); {
	case live == nil:
		live, err = t.cluster.Create(ctx, i.object)
	case before != applied{digest, versionOf(live)}:
		// What cannot be changed is made anew, unless that would cost pods or data. An older cluster may lack a field.
		// A controller is replaced, since a template may set a variable twice, which no apply can express.
		live, _, err = t.cluster.Apply(ctx, i.object, live, cluster.ApplyOptions{
			ServerSide: true, SkipValidation: true, Replace: i.key.Kind == controllerKind,
			Force: i.key.Kind != controllerKind && i.key.Kind != claimKind,
		})
	}

	if err == nil {
		t.live[i.key], t.applied[i.key] = live, applied{sha256.Sum256(encoded), versionOf(live)}
	}

	return err
}

// isRefusal reports whether a failure is about the object, and would be the same a moment later.
func isRefusal(err error) bool {
	if refusal, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return slices.Contains([]int32{
			http.StatusBadRequest, http.StatusForbidden, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity,
		}, refusal.ErrStatus.Code)
	}

	_, unsent := errors.AsType[*url.Error](err)

	return !unsent && !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// prune deletes what the project's agent made in its namespace, and is no longer wanted or allowed.
func (t *turn) prune(ctx context.Context, items []*item) error {
	var (
		kept     = map[manifest.Key]bool{}
		failures []error
	)

	for _, i := range items {
		kept[i.key] = kept[i.key] || t.keeps(i)

		for _, chore := range i.chores {
			for _, object := range chore.objects {
				kept[manifest.KeyOf(object)] = true
			}
		}
	}

	t.stopFollowing(func(pod string) bool { return !kept[t.key(podKind, pod)] })

	for _, key := range slices.SortedFunc(maps.Keys(t.live), manifest.Key.Compare) {
		if !kept[key] && t.mayPrune(t.live[key]) {
			failures = append(failures, t.remove(ctx, key))
		}
	}

	return errors.Join(failures...)
}

func (t *turn) mayPrune(live *manifest.Object) bool {
	return t.isOurs(live) && live.GetNamespace() == t.to.Spec.Namespace && !t.mayBeForgotten(live)
}

// keeps reports whether the project has, or is to have, something at an item's key.
func (t *turn) keeps(i *item) bool {
	live := t.live[i.key]

	return i.object != nil || t.isOurs(live) && i.spares != nil && i.spares(live)
}

func (t *turn) remove(ctx context.Context, key manifest.Key) error {
	live := t.live[key]

	if err := t.cluster.Release(ctx, live, taskFinalizer, ""); err != nil || live.GetDeletionTimestamp() != nil {
		return err
	}

	return t.cluster.Delete(ctx, live, metav1.DeletePropagationBackground, "")
}
