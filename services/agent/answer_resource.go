package agent

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// own returns an object of the application's tree, as the cluster has it now.
func (s *subject) own(ctx context.Context, ref message.ResourceRef) (*placement, *manifest.Object, error) {
	e, err := s.estate(ctx)
	if err != nil {
		return nil, nil, err
	}

	if node := e.find(func(node cluster.Node) bool { return node.Key == keyOf(ref) }); node != nil {
		live, err := e.cluster.Get(ctx, node.Key, ref.Version)
		if err != nil || live != nil && live.GetUID() == node.UID {
			return e.placement, live, err
		}
	}

	return nil, nil, s.notOwn(ref.Kind, ref.Group, ref.Name)
}

func (s *subject) notOwn(kind, group, name string) error {
	return mistakef("%.100s %.253s %.253s not found as part of application %s", kind, group, name, s.record.Key.Name)
}

func (s *subject) resource(ctx context.Context, request message.ResourceRequest) (message.Resource, error) {
	_, live, err := s.own(ctx, request.Target())

	return message.Resource{Manifest: shown(live)[0]}, err
}

func (s *subject) patchResource(ctx context.Context, request message.ResourcePatchRequest) (none message.Resource, _ error) {
	form := types.PatchType(cmp.Or(request.PatchType, string(types.MergePatchType)))

	switch {
	case !slices.Contains([]types.PatchType{types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType}, form):
		return none, mistakef("patchType must be %s, %s or %s",
			types.JSONPatchType, types.MergePatchType, types.StrategicMergePatchType)
	case form == types.JSONPatchType && keyOf(request.Target()).GroupKind == manifest.Secret:
		return none, mistakef("a Secret takes only a merge patch, since a JSON patch could copy its values into view")
	}

	placed, live, err := s.own(ctx, request.Target())
	if err != nil {
		return none, err
	}

	patched, err := placed.patch(ctx, live, form, request.Patch)

	return message.Resource{Manifest: shown(patched)[0]}, err
}

func (p *placement) patch(
	ctx context.Context, live *manifest.Object, form types.PatchType, patch string,
) (*manifest.Object, error) {
	as, err := p.account()
	if err != nil {
		return nil, err
	}

	return p.cluster.Patch(ctx, live, form, []byte(patch), as)
}

func (s *subject) deleteResource(ctx context.Context, request message.ResourceDeleteRequest) (none message.Empty, _ error) {
	placed, live, err := s.own(ctx, request.Target())
	if err != nil {
		return none, err
	}

	as, err := placed.account()
	if err != nil {
		return none, err
	}

	policy := metav1.DeletePropagationForeground
	if request.Orphan {
		policy = metav1.DeletePropagationOrphan
	} else if request.Force {
		policy = metav1.DeletePropagationBackground
	}

	defer s.agenda.stirred(s.record.Key)

	return none, placed.cluster.Delete(ctx, live, policy, as)
}

func (s *subject) resourceEvents(
	ctx context.Context, query message.ApplicationEventsQuery,
) (list message.List[message.Event], _ error) {
	e, err := s.estate(ctx)
	if err != nil {
		return list, err
	}

	node := e.find(func(node cluster.Node) bool {
		return cmp.Or(query.ResourceName, node.Key.Name) == node.Key.Name && node.Key.Namespace == query.ResourceNamespace &&
			cmp.Or(types.UID(query.ResourceUID), node.UID) == node.UID
	})
	if node == nil {
		return list, mistakef("%.253s not found as part of application %s", query.ResourceName, s.record.Key.Name)
	}

	found, err := e.cluster.Events(ctx, node)

	for _, event := range found {
		// A server is free to ignore a selector.
		if event.ManagedFields = nil; event.InvolvedObject.UID == node.UID {
			list.Items = append(list.Items, message.Event{
				Metadata: event.ObjectMeta, InvolvedObject: event.InvolvedObject, Reason: event.Reason, Message: event.Message,
				Source: event.Source, FirstTimestamp: event.FirstTimestamp, LastTimestamp: event.LastTimestamp,
				Count: event.Count, Type: event.Type, EventTime: event.EventTime,
			})
		}
	}

	return list, err
}

// action is a merge patch with a name. Argo CD's are scripts, which the agent does not run.
type action struct {
	name  string
	kinds []string
	// flag, if set, is the field of the spec that the action turns on or off. It is disabled if that has been done.
	flag string
	on   bool
}

var actions = []action{
	{name: "restart", kinds: []string{"Deployment.apps", "StatefulSet.apps", "DaemonSet.apps"}},
	{name: "scale", kinds: []string{"Deployment.apps", "StatefulSet.apps"}},
	{name: "pause", kinds: []string{"Deployment.apps"}, flag: "paused", on: true},
	{name: "resume", kinds: []string{"Deployment.apps"}, flag: "paused"},
	{name: "suspend", kinds: []string{"CronJob.batch", "Job.batch"}, flag: "suspend", on: true},
	{name: "resume", kinds: []string{"CronJob.batch", "Job.batch"}, flag: "suspend"},
}

func actionsOf(live *manifest.Object) []action {
	kind := manifest.KeyOf(live).GroupKind.String()

	return slices.DeleteFunc(slices.Clone(actions), func(a action) bool { return !slices.Contains(a.kinds, kind) })
}

func (a action) patch(parameters []message.NamedValue) (string, error) {
	switch a.name {
	case "restart":
		return fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":%q}}}}}`,
			time.Now().UTC().Format(time.RFC3339)), nil
	case "scale":
		for _, parameter := range parameters {
			if replicas, err := strconv.ParseUint(parameter.Value, 10, 31); err == nil && parameter.Name == "replicas" {
				return fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas), nil
			}
		}

		return "", mistakef("the action scale takes the parameter replicas, a whole number")
	default:
		return fmt.Sprintf(`{"spec":{%q:%t}}`, a.flag, a.on), nil
	}
}

func (s *subject) listActions(
	ctx context.Context, request message.ResourceRequest,
) (reply message.ResourceActions, _ error) {
	_, live, err := s.own(ctx, request.Target())
	if err != nil {
		return reply, err
	}

	for _, offered := range actionsOf(live) {
		isOn, _, _ := unstructured.NestedBool(live.Object, "spec", offered.flag)
		listed := message.ResourceAction{Name: offered.name, Disabled: offered.flag != "" && isOn == offered.on}

		if offered.name == "scale" {
			listed.Params = []message.ResourceActionParam{{Name: "replicas"}}
		}

		reply.Actions = append(reply.Actions, listed)
	}

	return reply, nil
}

func (s *subject) runAction(ctx context.Context, request message.ResourceActionRequest) (none message.Empty, _ error) {
	placed, live, err := s.own(ctx, request.Target())
	if err != nil {
		return none, err
	}

	offered := actionsOf(live)

	i := slices.IndexFunc(offered, func(a action) bool { return a.name == request.Action })
	if i < 0 {
		return none, mistakef("a %s has no action %.100q", live.GetKind(), request.Action)
	}

	patch, err := offered[i].patch(request.Parameters)
	if err == nil {
		_, err = placed.patch(ctx, live, types.MergePatchType, patch)
	}

	return none, err
}
