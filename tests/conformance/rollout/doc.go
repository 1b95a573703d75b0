// Package rollout checks attached projects from end to end: oc drives decklog, and a `decklog agent` process carries the
// projects to kube-apiserver and kube-controller-manager. No container runs: see [servers.Workloads].
package rollout
