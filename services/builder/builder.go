// Package builder runs Builds, and contacts registries for the gateways. It is an API client, and stores nothing.
package builder

import (
	"context"
	"sync"

	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/services/agent/uplink"
)

// Config is what a builder works with.
type Config struct {
	Gateway *rest.Config
	// Observe, if it is set, is told nil while a gateway answers, and otherwise why none does.
	Observe func(error)
}

// Run builds until ctx ends.
func Run(ctx context.Context, config Config) error {
	return uplink.RunBuilder(ctx, config.Gateway, func(ctx context.Context, link *uplink.Link) {
		(&shift{Config: config, link: link}).work(ctx)
	}, config.Observe)
}

// shift is the work of one tenure.
type shift struct {
	Config

	link *uplink.Link
}

func (s *shift) work(ctx context.Context) {
	var working sync.WaitGroup

	defer working.Wait()

	for {
		select {
		case question := <-s.link.Questions():
			working.Go(func() { s.answer(question) })
		case <-ctx.Done():
			return
		}
	}
}
