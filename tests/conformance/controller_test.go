package conformance

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const (
	gadgetFinalizer = "example.com/dismantle"
	leaseName       = "gadget-controller"
)

// TestControllerWithLeaderElection runs two replicas of an ordinary controller, and stops the leader halfway.
func TestControllerWithLeaderElection(t *testing.T) {
	t.Parallel()
	log.SetLogger(logr.Discard())
	kubectl := newTerminal(t, "kubectl")
	group := kubectl.defineGadgets()
	target := "gadgets." + group + "/winch"
	reconciled := func(replica string, generation int64) {
		t.Helper()
		got := await(t, "/apis/"+group+"/v1/namespaces/"+kubectl.namespace+"/gadgets", "winch", func(event watchEvent) bool {
			return field(event.Object, "status", "observedGeneration") == generation
		})
		same[any](t, "reconciled by", field(got, "status", "reconciledBy"), replica)
	}

	first := startReplica(t, "first", group, kubectl.namespace)
	first.awaitElection(t)
	second := startReplica(t, "second", group, kubectl.namespace)
	kubectl.feeding(gadget(group, "winch")).run("create -f -")
	reconciled("first", 1)
	kubectl.shows("matte winch", "configmap/winch", "{.data.finish} {.metadata.ownerReferences[0].name}")

	// Only its watch on what it owns tells the controller to make the ConfigMap again.
	kubectl.run("delete configmap/winch --wait=false")
	await(t, kubectl.configMaps(), "winch", func(event watchEvent) bool { return event.Type == "ADDED" })

	select {
	case <-second.elected:
		t.Fatal("both replicas lead")
	default:
	}
	must(t, first.stop())
	second.awaitElection(t)
	kubectl.run("patch " + target + ` --type=merge --patch={"spec":{"finish":"gloss"}}`)
	reconciled("second", 2)
	kubectl.shows("gloss", "configmap/winch", "{.data.finish}")
	kubectl.shows("1", "lease/"+leaseName, "{.spec.leaseTransitions}")
	contains(t, kubectl.run("get events --field-selector=involvedObject.kind=Lease,reason=LeaderElection"), "became leader")

	kubectl.shows(gadgetFinalizer, target, "{.metadata.finalizers[*]}")
	kubectl.run("delete " + target)
	kubectl.run("wait --for=delete configmap/winch --timeout=" + patience.String())
}

// replica keeps a ConfigMap for each Gadget, for as long as it leads.
type replica struct {
	name, group string
	client      client.Client
	elected     <-chan struct{}
	stop        func() error
}

func startReplica(t *testing.T, name, group, namespace string) *replica {
	t.Helper()
	connection, err := clientcmd.BuildConfigFromFlags("", subject.Kubeconfig)
	must(t, err)
	running, err := manager.New(connection, manager.Options{
		LeaderElection: true, LeaderElectionID: leaseName, LeaderElectionNamespace: namespace,
		LeaderElectionReleaseOnCancel: true, RetryPeriod: new(200 * time.Millisecond),
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)}, // both replicas are in this process
	})
	must(t, err)
	r := &replica{name: name, group: group, client: running.GetClient(), elected: running.Elected()}
	must(t, builder.ControllerManagedBy(running).For(r.newGadget()).Owns(&corev1.ConfigMap{}).Complete(r))

	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- running.Start(ctx) }()
	r.stop = sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	t.Cleanup(func() { must(t, r.stop()) })
	return r
}

func (r *replica) awaitElection(t *testing.T) {
	t.Helper()
	select {
	case <-r.elected:
	case <-bounded(t).Done():
		t.Fatalf("the %s replica was never elected", r.name)
	}
}

func (r *replica) newGadget() *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{"apiVersion": r.group + "/v1", "kind": "Gadget"}}
}

func (r *replica) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := client.IgnoreNotFound(r.converge(ctx, request)); err != nil {
		return reconcile.Result{}, fmt.Errorf("reconcile %s: %w", request, err)
	}
	return reconcile.Result{}, nil
}

func (r *replica) converge(ctx context.Context, request reconcile.Request) error {
	gadget := r.newGadget()
	if err := r.client.Get(ctx, request.NamespacedName, gadget); err != nil {
		return err
	}
	if gadget.GetDeletionTimestamp() != nil {
		controllerutil.RemoveFinalizer(gadget, gadgetFinalizer)
		return r.client.Update(ctx, gadget)
	}
	if controllerutil.AddFinalizer(gadget, gadgetFinalizer) {
		return r.client.Update(ctx, gadget)
	}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: request.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, r.client, owned, func() error {
		owned.Data = map[string]string{"finish": fmt.Sprint(field(gadget.Object, "spec", "finish"))}
		return controllerutil.SetControllerReference(gadget, owned, r.client.Scheme())
	})
	if err != nil {
		return err
	}
	gadget.Object["status"] = object{"observedGeneration": gadget.GetGeneration(), "reconciledBy": r.name}
	return r.client.Status().Update(ctx, gadget)
}
