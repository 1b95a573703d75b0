// Package conformance checks decklog from outside, with the clients that people really use.
//
// It needs bin/decklog and tests/install-tools. Pass -count=1 to go test, which cannot tell that
// the binary has changed. With CONFORMANCE_SERVER=peer the same checks run against kube-apiserver,
// less those that only decklog promises; do that first when a check looks wrong.
package conformance
