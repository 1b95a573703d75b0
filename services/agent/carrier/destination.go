package carrier

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	security "k8s.io/pod-security-admission/api"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// projectAnnotation gives a namespace to the project with that uid. The agent sets it only on one that it creates.
const projectAnnotation = "decklog.io/project-uid"

// Why nothing of a project can be carried.
const (
	reasonUnreachable = "ClusterUnreachable"
	reasonNoCluster   = "NoCluster"
	reasonNotOurs     = "NamespaceNotOurs"
	reasonNoNamespace = "NoNamespace"
)

var errIsDecklog = errors.New("the cluster is a decklog, which runs no pods: " +
	"start the agent with --cluster-kubeconfig, or register a cluster and attach the project to that")

// blockedError keeps a whole project from being carried.
type blockedError struct {
	error

	reason string
}

func unreachable(err error) error { return &blockedError{err, reasonUnreachable} }

// connect finds the cluster. One that an Argo CD project has to itself may have been registered by that project's members.
func (t *turn) connect(ctx context.Context, clusters *cluster.Pool) error {
	registered, err := argocd.ClusterFor(t.view, t.control, "", message.Destination{Name: t.to.Spec.Cluster})
	if err == nil && registered.Project != "" {
		err = fmt.Errorf("cluster %s is registered for the Argo CD project %s alone", registered.Name, registered.Project)
	} else if err == nil && len(registered.Namespaces) > 0 && !slices.Contains(registered.Namespaces, t.to.Spec.Namespace) {
		err = fmt.Errorf("cluster %s is not registered for the namespace %s", registered.Name, t.to.Spec.Namespace)
	}

	if err != nil {
		return &blockedError{err, reasonNoCluster}
	}

	if t.cluster, err = clusters.Connect(ctx, registered); err != nil {
		return unreachable(fmt.Errorf("cannot reach the cluster %s: %w", t.to.Spec.Cluster, err))
	}

	if _, isDecklog := t.cluster.Namespaced(attachment.Kind.GroupKind()); isDecklog {
		return &blockedError{errIsDecklog, reasonNoCluster}
	}

	return nil
}

func (t *turn) namespace() *manifest.Object {
	level := security.LevelBaseline
	if t.to.Spec.Allow.HostAccess {
		level = security.LevelPrivileged
	}

	return objectOf("v1", "Namespace", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name:        t.to.Spec.Namespace,
		Labels:      map[string]string{security.EnforceLevelLabel: string(level)},
		Annotations: map[string]string{projectAnnotation: t.to.Spec.ProjectUID},
	}})
}

// enter returns nil once the namespace is the project's, and the attachment cannot go before the agent has tidied up.
func (t *turn) enter(ctx context.Context, clusters *cluster.Pool) error {
	if err := t.connect(ctx, clusters); err != nil {
		return err
	}

	desired, name := t.namespace(), t.to.Spec.Namespace

	// Under a name of its own, so that this wish does not replace that for the project's objects.
	found, err := t.cluster.Live(ctx, t.instance+"/namespace", []*manifest.Object{desired})
	if err != nil {
		return unreachable(err)
	}

	live := found[manifest.KeyOf(desired)]

	switch mark := manifest.Annotation(live, projectAnnotation); {
	case live == nil:
	case live.GetDeletionTimestamp() != nil:
		return &blockedError{fmt.Errorf("the namespace %s is being deleted, and will then be made again", name), reasonNoNamespace}
	case mark != t.to.Spec.ProjectUID:
		return &blockedError{fmt.Errorf("the namespace %[1]s exists, and is not this project's. Name another, or hand it over "+
			"in that cluster with: kubectl annotate --overwrite namespace %[1]s %s=%s",
			name, projectAnnotation, t.to.Spec.ProjectUID), reasonNotOurs}
	}

	if err := t.hold(ctx); err != nil {
		return err
	}

	if err = t.tracker.Track(desired, t.instance, name); err == nil && live == nil {
		_, err = t.cluster.Create(ctx, desired)
	} else if err == nil && t.isOurs(live) && needsLevel(live, desired) {
		_, _, err = t.cluster.Apply(ctx, desired, live, cluster.ApplyOptions{ServerSide: true})
	}

	if err != nil && isRefusal(err) {
		return &blockedError{fmt.Errorf("cannot make the namespace %s: %w", name, err), reasonNoNamespace}
	}

	return err
}

// needsLevel leaves the stricter level that a cluster's administrator may have chosen.
func needsLevel(live, desired *manifest.Object) bool {
	level := live.GetLabels()[security.EnforceLevelLabel]

	return level != desired.GetLabels()[security.EnforceLevelLabel] && level != string(security.LevelRestricted)
}

func (t *turn) hold(ctx context.Context) error {
	if slices.Contains(t.to.Finalizers, attachment.Finalizer) {
		return nil
	}

	if err := t.send(ctx, attachment.Report{Hold: true}, nil); err != nil {
		return err
	}

	if now := t.link.View().Get(t.record.Key); now == nil || now.UID != t.record.UID || now.Deleting {
		return errors.New("the attachment has been deleted")
	}

	return nil
}

// leave tidies up after a deleted attachment, and then lets it go. Only a deleted project takes its claims' data with it,
// and not if the administrator has asked to keep things.
func (t *turn) leave(ctx context.Context, clusters *cluster.Pool) (err error) {
	t.stopFollowing(func(string) bool { return true })

	if err := t.connect(ctx, clusters); err != nil {
		return err
	}

	if t.live, err = t.cluster.Live(ctx, t.instance, nil); err != nil {
		return unreachable(err)
	}

	isDeleted, name := !t.to.HasProject(t.view), t.to.Spec.Namespace
	isKept := t.to.Spec.OnDetach == attachment.Keep
	isEmptied := len(t.cluster.Orphans(name)) == 0 && !t.cluster.IsShared(name, t.instance)

	for _, key := range slices.SortedFunc(maps.Keys(t.live), manifest.Key.Compare) {
		switch {
		case key.GroupKind == manifest.Namespace:
			if isDeleted && !isKept && isEmptied && key.Name == name {
				err = t.remove(ctx, key)
			}
		case key.Namespace != name:
		case isDeleted && !isKept, key.Kind != claimKind && (isDeleted || !isKept):
			err = t.remove(ctx, key)
		default:
			err = t.cluster.Release(ctx, t.live[key], taskFinalizer, "")
		}

		if err != nil {
			return unreachable(fmt.Errorf("cannot remove %s: %w", key, err))
		}
	}

	return t.send(ctx, attachment.Report{Release: true}, nil)
}
