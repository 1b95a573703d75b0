package cluster

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/decklog/decklog/services/agent/manifest"
)

// Delete asks for an object to be deleted. It succeeds if that one is gone already, and spares any that has its name now.
func (c *Cluster) Delete(ctx context.Context, live *manifest.Object, policy metav1.DeletionPropagation, as string) error {
	return c.change(ctx, live, as, func(ctx context.Context, client dynamic.ResourceInterface) error {
		err := remove(ctx, client, live, policy)
		if err == nil {
			c.cache.doom(manifest.KeyOf(live), live.GetUID())
		}

		return err
	})
}

// change makes requests about an object that has been read, if it is in scope. It makes none if its kind is gone.
func (c *Cluster) change(
	ctx context.Context, live *manifest.Object, as string, send func(context.Context, dynamic.ResourceInterface) error,
) error {
	key := manifest.KeyOf(live)
	if err := c.reaches(key); err != nil {
		return err
	}

	known, err := c.kindToRead(key.GroupKind)
	if known == nil {
		return err
	}

	client, err := c.clientAs(as, known.resource, key.Namespace)
	if err != nil {
		return err
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	return censor(key, send(ctx, client), live)
}

func remove(
	ctx context.Context, client dynamic.ResourceInterface, live *manifest.Object, policy metav1.DeletionPropagation,
) error {
	options := metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(live.GetUID()))}
	if policy != "" {
		options.PropagationPolicy = &policy
	}

	err := client.Delete(ctx, live.GetName(), options)

	// The precondition is not the only source of conflicts.
	if apierrors.IsConflict(err) {
		held, failure := client.Get(ctx, live.GetName(), metav1.GetOptions{})
		if apierrors.IsNotFound(failure) ||
			failure == nil && (held.GetUID() != live.GetUID() || held.GetDeletionTimestamp() != nil) {
			return nil
		}
	}

	if apierrors.IsNotFound(err) {
		return nil
	}

	return err
}
