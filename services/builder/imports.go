package builder

import (
	"context"

	imagev1 "github.com/openshift/api/image/v1"

	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/services/builder/registry"
)

// lookUpImages reads with the keys that the question brings, and never with the builder's own.
func (s *shift) lookUpImages(ctx context.Context, lookup image.Lookup) (imagev1.ImageStreamImportStatus, error) {
	keys, _ := registry.KeysOf(lookup.Secrets...) // a malformed Secret opens nothing, and must not stop the others

	return s.Registries.Import(ctx, keys, &lookup.Spec, registry.Terms{
		Fence: registry.Fence{Hosts: lookup.Internal, Open: lookup.Open}, Insecure: lookup.Insecure,
		OS: lookup.OS, Architecture: lookup.Architecture,
	}), nil
}
