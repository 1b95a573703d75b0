package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/tests/servers"
)

const pollEvery = 50 * time.Millisecond

// stock sees to it, off the clock, that there are at least that many Applications.
func (t *target) stock(ctx context.Context, count int) (err error) {
	first := t.applications
	if first >= count {
		return nil
	}
	t.applications = count
	if peer, ok := t.server.(*servers.Peer); ok {
		return t.stockPeer(ctx, peer, first, count)
	}
	_, err = applicationCreates(first, count).drive(ctx, t.endpoint)
	return err
}

// stockPeer creates one Application, and writes the rest straight to etcd with the metadata that kube-apiserver gave
// that one. kube-apiserver learns of them as it does of its own writes, and is spared only the requests.
func (t *target) stockPeer(ctx context.Context, peer *servers.Peer, first, count int) error {
	model, err := t.endpoint.Expect(ctx, http.StatusCreated, applicationCreates(first, count).request(0))
	if err != nil {
		return err
	}
	given := gjson.GetBytes(model, "metadata.{namespace,generation,creationTimestamp,managedFields}").Raw
	err = peer.Store(ctx, func(yield func(string, []byte) bool) {
		for i := first + 1; i < count; i++ {
			members := fmt.Sprintf(`"uid":%q,%s`, uuid.NewString(), given[1:len(given)-1])
			stored := withMetadata(application(applicationName(i), i, "v1.0.0"), members)
			if !yield("argoproj.io/applications/argocd/"+applicationName(i), stored) {
				return
			}
		}
	})
	if err != nil {
		return err
	}
	// That version asks for what its cache holds.
	return await(ctx, func(ctx context.Context) error {
		return t.endpoint.Answers(ctx, applicationPath(count-1)+"?resourceVersion=0")
	})
}

// await polls for what kube-apiserver gives no signal of.
func await(ctx context.Context, attempt func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, pollEvery, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		last = attempt(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", err, last)
	}
	return nil
}
