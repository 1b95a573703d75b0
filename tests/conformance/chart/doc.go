// Package chart installs deploy/chart with Helm on a real kube-apiserver. There is no kubelet, so the tests stand in
// for one: they run each pod that the server admits as a process, with the pod's own command, variables and files.
package chart
