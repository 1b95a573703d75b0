package argocd

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// PermitsNamespaced reports whether a project's applications may manage a kind that lives in namespaces. Any is
// permitted unless a list says otherwise.
func PermitsNamespaced(project *message.Project, kind schema.GroupKind) bool {
	names := func(rule metav1.GroupKind) bool {
		return Matches(rule.Group, kind.Group) && Matches(rule.Kind, kind.Kind)
	}
	allowed := project.Spec.NamespaceResourceWhitelist

	return (len(allowed) == 0 || slices.ContainsFunc(allowed, names)) &&
		!slices.ContainsFunc(project.Spec.NamespaceResourceBlacklist, names)
}

// PermitsClusterScoped does likewise for an object that is in no namespace. None is permitted unless it is listed.
func PermitsClusterScoped(project *message.Project, kind schema.GroupKind, name string) bool {
	names := func(rule message.ClusterResource) bool {
		return Matches(rule.Group, kind.Group) && Matches(rule.Kind, kind.Kind) && Matches(cmp.Or(rule.Name, "*"), name)
	}

	return slices.ContainsFunc(project.Spec.ClusterResourceWhitelist, names) &&
		!slices.ContainsFunc(project.Spec.ClusterResourceBlacklist, names)
}

// ClusterFor returns the cluster that a destination stands for, credentials included. It is not for a client's eyes.
func ClusterFor(view kinds.View, controlNamespace, project string, to message.Destination) (message.Cluster, error) {
	server, name, err := ResolveDestination(view, controlNamespace, project, to)
	if err != nil {
		return message.Cluster{}, err
	}

	found := clustersFor(view, controlNamespace, project, serverKey, server)
	if to.Name != "" {
		found = append(clustersFor(view, controlNamespace, project, nameKey, name), found...)
	}

	if found != nil {
		return readCluster(found[0]), nil
	}

	return message.Cluster{Server: server, Name: name}, nil
}

// AccountFor returns the user that a project has syncs to a destination act as.
func AccountFor(project *message.Project, server, namespace string) (string, error) {
	for _, rule := range project.Spec.DestinationServiceAccounts {
		if !Matches(rule.Server, server) || !Matches(rule.Namespace, namespace) {
			continue
		}

		account := rule.DefaultServiceAccount
		if !strings.Contains(account, ":") {
			account = namespace + ":" + account
		}

		return "system:serviceaccount:" + account, nil
	}

	return "", fmt.Errorf("project %s names no service account for server %s and namespace %s",
		project.Metadata.Name, server, namespace)
}
