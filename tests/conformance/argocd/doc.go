// Package argocd holds a running decklog to Argo CD's own server: every exchange in exchanges.json, the wire format
// in grpc-wire.json, and the corpus of public Applications.
//
// It needs bin/decklog. Pass -count=1 to go test, which cannot tell that the binary has changed.
package argocd
