// Package core declares the kinds of the Kubernetes core group, and those of other groups that clients expect
// beside them.
package core

import (
	"github.com/decklog/decklog/kinds"
)

// Kinds returns the package's kinds. Namespace is first, since the initial objects of others live in namespaces.
func Kinds() []*kinds.Kind {
	return append([]*kinds.Kind{
		namespaceKind(), configMapKind(), secretKind(), serviceAccountKind(), serviceKind(), eventKind(),
		replicationControllerKind(), claimKind(), leaseKind(),
	}, emptyKinds()...)
}

// ownPaths returns the [kinds.Kind.Fields] for selectors that are named after the paths that they read.
func ownPaths(names ...string) map[string]string {
	fields := make(map[string]string, len(names))
	for _, name := range names {
		fields[name] = name
	}

	return fields
}
