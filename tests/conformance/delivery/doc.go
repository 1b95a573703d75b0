// Package delivery follows a push from its webhook to a cluster's pods. oc, decklog, its builder and its agent are real
// processes, as are the container engine, the registry, kube-apiserver and kube-controller-manager. Builds run containers,
// and pods do not: see [servers.Workloads].
package delivery
