package cluster

import (
	"context"
	"fmt"
	"io"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/discovery"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/manifest"
)

// maxEvents is how many of one object's are read.
const maxEvents = 500

// Probe asks a cluster for its version and its APIs, and watches nothing.
func (p *Pool) Probe(ctx context.Context, registered message.Cluster) (info message.ClusterInfo, err error) {
	c, err := p.newCluster(&registered, nil)
	if err != nil {
		return info, err
	}
	defer utilnet.CloseIdleConnectionsFor(c.transport)

	version, err := c.discovery.ServerVersionWithContext(ctx)
	if err != nil {
		return info, err
	}

	groups, lists, err := c.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return info, err
	}

	found := &catalog{kinds: map[schema.GroupKind]*kind{}}
	found.fill(groups, lists, &catalog{})

	info.ServerVersion, info.APIVersions = version.GitVersion, found.apiVersions
	info.CacheInfo.APIsCount = int64(len(found.kinds))

	return info, nil
}

// Patch changes a live object as a user asks. Its watch then tells the application of the change.
func (c *Cluster) Patch(
	ctx context.Context, live *manifest.Object, form types.PatchType, patch []byte, as string,
) (*manifest.Object, error) {
	key := manifest.KeyOf(live)
	if err := c.reaches(key); err != nil {
		return nil, err
	}

	known, err := c.kindToWrite(ctx, live.GroupVersionKind(), false)
	if err != nil {
		return nil, err
	}

	client, err := c.clientAs(as, known.in(live.GroupVersionKind().Version), key.Namespace)
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	patched, err := client.Patch(ctx, key.Name, form, patch, metav1.PatchOptions{FieldManager: "argocd-server"})

	return patched, censor(key, err, live)
}

// Events returns those that the cluster has about an object.
func (c *Cluster) Events(ctx context.Context, about *Node) ([]corev1.Event, error) {
	client, err := coreclient.NewForConfigAndClient(c.config, httpClient(c.transport))
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	list, err := client.Events(about.Key.Namespace).List(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("involvedObject.uid", string(about.UID)).String(), Limit: maxEvents,
	})
	if err != nil {
		return nil, fmt.Errorf("list the events of %s: %w", about.Key, err)
	}

	return list.Items, nil
}

// Pods asks the server for those that have some labels.
func (c *Cluster) Pods(ctx context.Context, namespace string, selector labels.Set) ([]corev1.Pod, error) {
	client, err := coreclient.NewForConfigAndClient(c.config, httpClient(c.transport))
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	list, err := client.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, err
	}

	return list.Items, nil
}

// Logs opens those of a pod.
func (c *Cluster) Logs(ctx context.Context, pod manifest.Key, options *corev1.PodLogOptions) (io.ReadCloser, error) {
	client, err := coreclient.NewForConfigAndClient(c.config, httpClient(c.transport))
	if err != nil {
		return nil, err
	}

	return client.Pods(pod.Namespace).GetLogs(pod.Name, options).Stream(ctx)
}
