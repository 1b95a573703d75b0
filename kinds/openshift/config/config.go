// Package config declares the kinds of config.openshift.io, which hold the settings of an installation. They are
// objects rather than flags because rules read them, and every handler must come to the same decision.
package config

import "github.com/decklog/decklog/kinds"

// Name is that of each kind's only object.
const Name = "cluster"

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind { return []*kinds.Kind{imageKind(), ingressKind()} }

func validateName(name string, isPrefix bool) []string {
	if name != Name || isPrefix {
		return []string{`must be "` + Name + `"`}
	}

	return nil
}
