package cluster

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/manifest"
)

// Release takes a finalizer from an object. It succeeds if that object is gone, and costs nothing if live does not have it.
func (c *Cluster) Release(ctx context.Context, live *manifest.Object, finalizer, as string) error {
	if !slices.Contains(live.GetFinalizers(), finalizer) {
		return nil
	}

	return c.change(ctx, live, as, func(ctx context.Context, client dynamic.ResourceInterface) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error {
			held, err := c.Get(ctx, manifest.KeyOf(live), "")
			if held == nil || held.GetUID() != live.GetUID() || !slices.Contains(held.GetFinalizers(), finalizer) {
				return err
			}

			patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/metadata/resourceVersion", "value": %q},
				{"op": "remove", "path": "/metadata/finalizers/%d"}]`,
				held.GetResourceVersion(), slices.Index(held.GetFinalizers(), finalizer))

			_, err = client.Patch(ctx, live.GetName(), types.JSONPatchType, patch,
				metav1.PatchOptions{FieldManager: compare.Manager})
			if apierrors.IsNotFound(err) {
				return nil
			}

			return err
		})
	})
}
