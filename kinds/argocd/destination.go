package argocd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// The cluster that is there without being registered.
const (
	InClusterName   = "in-cluster"
	InClusterServer = "https://kubernetes.default.svc"
)

var errNoDestination = errors.New("Destination server missing from app spec") //nolint:staticcheck // Argo CD's words

// ResolveDestination returns the server and the name of the cluster that a destination stands for. Of several, one
// that is scoped to the project wins. An error is the bare reason, for the caller to refuse with.
func ResolveDestination(
	view kinds.View, controlNamespace, project string, destination message.Destination,
) (server, name string, err error) {
	switch server, name = destination.Server, destination.Name; {
	case server != "" && name != "":
		return "", "", fmt.Errorf("application destination can't have both name and server defined: %s %s", name, server)
	case name != "":
		server, err = serverNamed(view, controlNamespace, project, name)

		return server, name, err
	case server == "":
		return "", "", errNoDestination
	}

	server = normalServer(server)
	problem := "not found"

	if server == InClusterServer && configurationOf(view, controlNamespace).inClusterDisabled {
		problem = "is disabled"
	} else if found := clustersFor(view, controlNamespace, project, serverKey, server); found != nil {
		return server, placeOf(found[0]).name, nil
	} else if server == InClusterServer && reachesInCluster(view, controlNamespace, project) {
		return server, InClusterName, nil
	}

	return "", "", fmt.Errorf("error getting cluster by server %q: rpc error: code = NotFound desc = cluster %q %s",
		destination.Server, server, problem)
}

// IsAt reports whether a destination names the cluster that has a server and a name.
func IsAt(destination message.Destination, server, name string) bool {
	if destination.Server == "" {
		return destination.Name == name
	}

	return normalServer(destination.Server) == normalServer(server)
}

func serverNamed(view kinds.View, controlNamespace, project, name string) (string, error) {
	var servers []string
	for _, secret := range clustersFor(view, controlNamespace, project, nameKey, name) {
		servers = append(servers, placeOf(secret).server)
	}

	if servers == nil && name == InClusterName && reachesInCluster(view, controlNamespace, project) {
		servers = []string{InClusterServer}
	}

	if configurationOf(view, controlNamespace).inClusterDisabled {
		servers = slices.DeleteFunc(servers, func(server string) bool { return server == InClusterServer })
	}

	switch len(servers) {
	case 0:
		return "", fmt.Errorf("there are no clusters with this name: %s", name)
	case 1:
		return servers[0], nil
	default:
		return "", fmt.Errorf("there are %d clusters with the same name: [%s]", len(servers), strings.Join(servers, " "))
	}
}

// clusterPlace is what a cluster is found by. Every write of an application asks for it, so it is kept with the Secret.
type clusterPlace struct{ server, name, project string }

func placeOf(secret *kinds.Record) *clusterPlace {
	return kinds.Derived(secret, func(secret *kinds.Record) *clusterPlace {
		return &clusterPlace{normalServer(valueOf(secret, serverKey)), valueOf(secret, nameKey), valueOf(secret, projectKey)}
	})
}

// clustersFor returns the Secrets that a server or a name means to a project: those of the nearest of its lenders that
// has any. Failing that, a project may use another's, as in Argo CD, unless it has [AlsoUses] to say whose it uses.
func clustersFor(view kinds.View, controlNamespace, project, key, value string) (found []*kinds.Record) {
	all := slices.Collect(ClusterSecret.with(view, controlNamespace, key, value))

	lenders, confined := lendersOf(view, controlNamespace, project)
	if !confined && key == nameKey {
		lenders = lenders[:1] // Argo CD refuses any other name that two clusters have
	}

	for _, lender := range lenders {
		for _, secret := range all {
			if placeOf(secret).project == lender {
				found = append(found, secret)
			}
		}

		if found != nil {
			return found
		}
	}

	// Of several ways to one server, the first might be through anyone's proxy.
	if confined || key == serverKey && len(all) > 1 {
		return nil
	}

	return all
}

// reachesInCluster is false if the agent's own cluster has been registered, and for others alone.
func reachesInCluster(view kinds.View, controlNamespace, project string) bool {
	return count(ClusterSecret.with(view, controlNamespace, serverKey, InClusterServer)) == 0 ||
		clustersFor(view, controlNamespace, project, serverKey, InClusterServer) != nil
}

// PermitsDestination reports whether a project's applications may deploy to a namespace of a resolved cluster.
func PermitsDestination(view kinds.View, project *message.Project, server, name, namespace string) bool {
	if len(namespace) > maxAddress || !admitsDestination(project.Spec.Destinations, server, name, namespace) {
		return false
	}

	if !project.Spec.PermitOnlyProjectScopedClusters {
		return true
	}

	for secret := range ClusterSecret.with(view, project.Metadata.Namespace, serverKey, server) {
		if valueOf(secret, projectKey) == project.Metadata.Name {
			return true
		}
	}

	return false
}

// admitsDestination wants one rule to match, and none to deny. A denied name holds in every namespace, a denied server
// in the namespaces of its rule, and a denied namespace on the clusters of its rule.
func admitsDestination(rules []message.Destination, server, name, namespace string) (admitted bool) {
	denies := func(rule string) bool { return strings.HasPrefix(rule, denyPrefix) }

	for _, rule := range rules {
		byName := name != "" && pattern{plainGlob, rule.Name}.admits(name)
		byServer := pattern{plainGlob, rule.Server}.admits(server)
		byNamespace := pattern{plainGlob, rule.Namespace}.admits(namespace)

		switch {
		case (byName || byServer) && byNamespace:
			admitted = true
		case denies(rule.Name) && !byName,
			denies(rule.Server) && !byServer && byNamespace,
			denies(rule.Namespace) && !byNamespace && (byServer || byName):
			return false
		}
	}

	return admitted
}
