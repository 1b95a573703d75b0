// Package core declares the kinds of the Kubernetes core group, and those of other groups that clients expect
// beside them.
package core

import (
	"github.com/decklog/decklog/kinds"
)

// Kinds returns the package's kinds. Namespace is first, since the initial objects of others live in namespaces.
// indexSecret, if set, gives the terms by which other kinds look up the Secrets that are meant for them.
func Kinds(indexSecret func(*kinds.Record) []kinds.Term) []*kinds.Kind {
	return append([]*kinds.Kind{
		namespaceKind(), configMapKind(), secretKind(indexSecret), serviceAccountKind(), serviceKind(), eventKind(),
		replicationControllerKind(), claimKind(), leaseKind(),
	}, emptyKinds()...)
}
