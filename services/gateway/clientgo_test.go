package gateway_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	"github.com/decklog/decklog/services/servicetest"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// typedClient shows each request to observe.
func (s *server) typedClient(t *testing.T, observe func(*http.Request)) corev1client.ConfigMapInterface {
	t.Helper()

	client, err := corev1client.NewForConfig(&rest.Config{
		Host: s.URL, BearerToken: s.Token, QPS: -1,
		Transport: roundTripper(func(request *http.Request) (*http.Response, error) {
			observe(request)

			return s.Transport.RoundTrip(request)
		}),
	})
	servicetest.Check(t, err)

	return client.ConfigMaps("default")
}

func TestTypedClientWritesInProtobuf(t *testing.T) {
	t.Parallel()

	client := serve(t).typedClient(t, func(request *http.Request) {
		if sent := request.Header.Get("Content-Type"); request.Method != http.MethodGet && sent != runtime.ContentTypeProtobuf {
			t.Errorf("%s was sent as %s", request.Method, sent)
		}
	})

	sent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "a"}, BinaryData: map[string][]byte{"raw": {0, 0xff}}}

	created, err := client.Create(t.Context(), sent, metav1.CreateOptions{})
	servicetest.Check(t, err)

	created.Data = map[string]string{"text": "é"}
	updated, err := client.Update(t.Context(), created, metav1.UpdateOptions{})
	servicetest.Check(t, err)

	if diff := cmp.Diff(sent.BinaryData, updated.BinaryData) + cmp.Diff(created.Data, updated.Data); diff != "" {
		t.Errorf("-sent +stored:\n%s", diff)
	}

	if err := client.Delete(t.Context(), "a", *metav1.NewRVDeletionPrecondition(created.ResourceVersion)); !apierrors.IsConflict(err) {
		t.Errorf("a delete of an earlier version: got %v, want a conflict", err)
	}

	servicetest.Check(t, client.Delete(t.Context(), "a", *metav1.NewRVDeletionPrecondition(updated.ResourceVersion)))

	if _, err := client.Get(t.Context(), "a", metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after the delete: got %v, want NotFound", err)
	}
}

func TestInformerMovesToAnotherGatewayAndMissesNothing(t *testing.T) {
	t.Parallel()

	first := serve(t)
	first.create(t, configMaps, servicetest.Named("a"))

	var (
		second  = first.another()
		seen    = make(chan string, 100)
		moved   = make(chan struct{})
		watches = 0
		running sync.WaitGroup
	)

	client := first.typedClient(t, func(request *http.Request) {
		if streams := request.URL.Query().Get("sendInitialEvents") == "true"; streams != (watches == 0) {
			t.Errorf("request %d is %s; only the first should stream the state", watches, request.URL)
		}

		if watches++; watches > 1 {
			<-moved

			request.URL.Host = strings.TrimPrefix(second.URL, "https://")
		}
	})

	report := func(verb string) func(any) {
		return func(object any) { seen <- fmt.Sprint(verb, " ", object.(*corev1.ConfigMap).Name) }
	}

	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &corev1.ConfigMap{},
		ListerWatcher: &cache.ListWatch{
			ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				return client.List(ctx, options)
			},
			WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
				return client.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: report("add"), DeleteFunc: report("delete"), UpdateFunc: func(_, object any) { report("update")(object) },
		},
	})

	move := sync.OnceFunc(func() { close(moved) })
	defer move()

	running.Go(func() { informer.RunWithContext(t.Context()) })
	t.Cleanup(running.Wait)

	expect := func(want ...string) {
		for _, line := range want {
			if got := servicetest.Receive(t, seen); got != line {
				t.Fatalf("the informer reported %q, want %q", got, line)
			}
		}
	}

	expect("add a")
	first.create(t, configMaps, servicetest.Named("b"))
	expect("add b")

	first.Stop()
	second.patch(t, configMaps+"/a", coloured("a", "red"))
	second.create(t, configMaps, servicetest.Named("brief"))
	second.delete(t, configMaps+"/brief")
	move()

	expect("update a", "add brief", "delete brief")
}
