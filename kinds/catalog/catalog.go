// Package catalog lists the kinds that are built into decklog.
package catalog

import (
	"slices"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/apps"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/core"
	"github.com/decklog/decklog/kinds/custom"
)

// New returns a registry of every built-in kind, Namespace first.
func New() *kinds.Registry {
	return kinds.NewRegistry(slices.Concat(core.Kinds(), apps.Kinds(), custom.Kinds(), argocd.Kinds())...)
}
