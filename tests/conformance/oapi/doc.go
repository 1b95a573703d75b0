// Package oapi holds a running decklog to the OpenShift v1 reference: every operation in operations.json, every field
// in definitions.json, and a third-party client of the same paths.
//
// It needs bin/decklog and tests/install-tools. Pass -count=1 to go test, which cannot tell that the binary has changed.
package oapi
