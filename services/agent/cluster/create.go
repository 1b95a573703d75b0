package cluster

import (
	"context"

	"github.com/decklog/decklog/services/agent/manifest"
)

// Create makes an object. Unlike [Cluster.Apply], it fails if someone has taken the name meanwhile.
func (c *Cluster) Create(ctx context.Context, desired *manifest.Object) (*manifest.Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	w, err := c.newWrite(ctx, desired, ApplyOptions{ServerSide: true, SkipValidation: true})
	if err != nil {
		return nil, err
	}

	created, err := w.create(ctx, nil)
	if err != nil {
		return nil, censor(w.key, err, desired)
	}

	c.cache.learn(created, true)

	return created, nil
}
