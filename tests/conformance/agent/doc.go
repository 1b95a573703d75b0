// Package agent checks the whole loop: a `decklog agent` process syncs from a git server into kube-apiserver.
// There is no kubelet, so the tests write the status of Deployments and Jobs.
package agent
