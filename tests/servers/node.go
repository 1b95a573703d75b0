package servers

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const nodeName = "stand-in"

// Workloads is a Kubernetes in which pods seem to run: kube-apiserver and kube-controller-manager, and a stand-in for the
// scheduler and one kubelet. No container runs. What becomes of a pod follows from its first container:
//
//	an image with "unready" in it    runs, and is never ready
//	an image with "unpullable"       waits in ImagePullBackOff
//	restartPolicy Always             is ready at once
//	otherwise, the command false     fails
//	otherwise, the command sleep     runs until [Workloads.End]
//	otherwise                        succeeds
//
// A pod's log is "ran COMMAND" on one line, and then "exit CODE" once it has ended. One that is deleted stops at once.
type Workloads struct {
	*Peer

	// Client is the administrator's.
	Client kubernetes.Interface

	tb    testing.TB
	mutex sync.Mutex
	// started lists every pod that has ever been given to the node, and latest is the newest of each name.
	started []corev1.Pod
	latest  map[types.NamespacedName]*container
}

type container struct {
	command string
	code    int32
	// ended is closed once code is set.
	ended chan struct{}
}

// WorkloadsFor returns a cluster of the test's own.
func WorkloadsFor(tb testing.TB) *Workloads {
	tb.Helper()
	peer, err := StartKubernetes(tb.Context())
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, peer.Stop()) })
	Must(tb, peer.StartControllers(tb.Context(), "replicationcontroller-controller", "serviceaccount-controller",
		"root-ca-certificate-publisher-controller"))

	config, err := clientcmd.BuildConfigFromFlags("", peer.Kubeconfig)
	Must(tb, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	Must(tb, err)

	w := &Workloads{Peer: peer, Client: client, tb: tb, latest: map[types.NamespacedName]*container{}}
	w.serveLogs()

	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: cache.NewListWatchFromClient(client.CoreV1().RESTClient(), "pods", "", fields.Everything()),
		ObjectType:    &corev1.Pod{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { w.tend(pod.(*corev1.Pod)) },
			UpdateFunc: func(_, pod any) { w.tend(pod.(*corev1.Pod)) },
		},
	})
	var tending sync.WaitGroup
	tending.Go(func() { informer.RunWithContext(tb.Context()) })
	tb.Cleanup(tending.Wait)
	return w
}

// Started returns the pods that have ever been started in a namespace, in order.
func (w *Workloads) Started(namespace string) []corev1.Pod {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	return slices.DeleteFunc(slices.Clone(w.started), func(pod corev1.Pod) bool { return pod.Namespace != namespace })
}

// End has a running pod exit.
func (w *Workloads) End(namespace, name string, code int32) {
	w.tb.Helper()
	Must(w.tb, w.end(w.tb.Context(), namespace, name, code))
}

// tend takes a pod's next step. A conflict means that a later version of it is on its way here.
func (w *Workloads) tend(pod *corev1.Pod) {
	var (
		ctx, pods = w.tb.Context(), w.Client.CoreV1().Pods(pod.Namespace)
		err       error
	)
	switch {
	case pod.DeletionTimestamp != nil && pod.Status.Phase == corev1.PodRunning &&
		pod.Spec.RestartPolicy == corev1.RestartPolicyNever:
		err = w.end(ctx, pod.Namespace, pod.Name, 143)
	case pod.DeletionTimestamp != nil:
		err = pods.Delete(ctx, pod.Name,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case pod.Spec.NodeName == "":
		err = pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID}, Target: corev1.ObjectReference{Name: nodeName},
		}, metav1.CreateOptions{})
	case pod.Status.StartTime == nil:
		err = w.start(ctx, pod.DeepCopy())
	}
	if err != nil && ctx.Err() == nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
		w.tb.Logf("the stand-in for a kubelet cannot tend pod %s: %v", pod.Name, err)
	}
}

func (w *Workloads) start(ctx context.Context, pod *corev1.Pod) error {
	first, now := &pod.Spec.Containers[0], metav1.Now()
	state := corev1.ContainerStatus{Name: first.Name, Image: first.Image}
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: now}

	if strings.Contains(first.Image, "unpullable") {
		state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff", Message: "cannot pull " + first.Image}
	} else {
		pod.Status.Phase, state.State.Running = corev1.PodRunning, &corev1.ContainerStateRunning{StartedAt: now}
		if state.Ready = !strings.Contains(first.Image, "unready"); state.Ready {
			ready.Status = corev1.ConditionTrue
		}
	}
	pod.Status.StartTime, pod.Status.ContainerStatuses = &now, []corev1.ContainerStatus{state}
	pod.Status.Conditions = append(pod.Status.Conditions, ready)

	// The lock makes whoever has seen the pod running wait until it is on record.
	w.mutex.Lock()
	_, err := w.Client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	command := strings.Join(first.Command, " ")
	if err == nil {
		w.started = append(w.started, *pod)
		name := types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
		w.latest[name] = &container{command: command, ended: make(chan struct{})}
	}
	w.mutex.Unlock()

	switch {
	case err != nil, !state.Ready, pod.Spec.RestartPolicy == corev1.RestartPolicyAlways, strings.HasPrefix(command, "sleep"):
		return err
	case command == "false":
		return w.end(ctx, pod.Namespace, pod.Name, 1)
	default:
		return w.end(ctx, pod.Namespace, pod.Name, 0)
	}
}

func (w *Workloads) end(ctx context.Context, namespace, name string, code int32) error {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	running := w.latest[types.NamespacedName{Namespace: namespace, Name: name}]
	if running == nil {
		return fmt.Errorf("pod %s has not been started", name)
	}
	select {
	case <-running.ended:
		return nil
	default:
		running.code = code
		close(running.ended)
	}
	phase := corev1.PodSucceeded
	if code != 0 {
		phase = corev1.PodFailed
	}
	_, err := w.Client.CoreV1().Pods(namespace).Patch(ctx, name, types.JSONPatchType, fmt.Appendf(nil, `[
		{"op": "add", "path": "/status/phase", "value": %q},
		{"op": "add", "path": "/status/containerStatuses/0/ready", "value": false},
		{"op": "add", "path": "/status/containerStatuses/0/state", "value": {"terminated": {"exitCode": %d}}}]`, phase, code),
		metav1.PatchOptions{}, "status")
	return err
}

// serveLogs registers the node, with the one part of a kubelet's API that the tests need.
func (w *Workloads) serveLogs() {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", w.sendLog)
	kubelet := httptest.NewTLSServer(routes)
	w.tb.Cleanup(func() {
		kubelet.CloseClientConnections()
		kubelet.Close()
	})

	address := kubelet.Listener.Addr().(*net.TCPAddr)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address.IP.String()}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(address.Port) //nolint:gosec // It is a port.
	_, err := w.Client.CoreV1().Nodes().Create(w.tb.Context(), node, metav1.CreateOptions{})
	Must(w.tb, err)
}

func (w *Workloads) sendLog(response http.ResponseWriter, request *http.Request) {
	w.mutex.Lock()
	running := w.latest[types.NamespacedName{Namespace: request.PathValue("namespace"), Name: request.PathValue("pod")}]
	w.mutex.Unlock()
	if running == nil {
		http.NotFound(response, request)
		return
	}
	response.Header().Set("Content-Type", "text/plain")
	_, _ = fmt.Fprintln(response, "ran", running.command)
	_ = http.NewResponseController(response).Flush()

	if request.FormValue("follow") == "true" {
		select {
		case <-running.ended:
		case <-request.Context().Done():
		}
	}
	select {
	case <-running.ended:
		_, _ = fmt.Fprintln(response, "exit", running.code)
	default:
	}
}
