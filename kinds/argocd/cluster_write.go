package argocd

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

func (s Store) registerCluster(tx kinds.Transaction, sent *message.Cluster) (message.Cluster, error) {
	if err := cmp.Or(s.Authorize(tx, "create", sent.Project, sent.Server), checkServer(sent.Server)); err != nil {
		return message.Cluster{}, err
	}

	wanted := normalCluster(*sent)
	if err := s.checkEnabled(tx, wanted.Server); err != nil {
		return message.Cluster{}, err
	}

	query := &message.ClusterQuery{Server: wanted.Server}
	if count(s.Type.with(tx, s.Namespace, serverKey, wanted.Server)) == 0 {
		return s.saveCluster(tx, registeredCluster{}, wanted)
	}

	if tx.Command().Options.Force {
		return s.updateCluster(tx,
			&message.ClusterUpdateRequest{Cluster: *sent, UpdatedFields: slices.Collect(maps.Keys(clusterFields))})
	}

	existing, err := s.findCluster(tx, "get", query)
	if err != nil {
		return message.Cluster{}, err
	}

	wanted.RefreshRequestedAt = existing.RefreshRequestedAt

	return s.shownCluster(tx, existing.Cluster), sameOrRefused("cluster", normalCluster(existing.Cluster), wanted)
}

// clusterFields are what an update can list. The server is not among them, and a config is replaced as a whole, so
// stored credentials go nowhere but where they went.
var clusterFields = map[string]func(to, from *message.Cluster){
	"name":             func(to, from *message.Cluster) { to.Name = from.Name },
	"namespaces":       func(to, from *message.Cluster) { to.Namespaces = from.Namespaces },
	"shard":            func(to, from *message.Cluster) { to.Shard = from.Shard },
	"clusterResources": func(to, from *message.Cluster) { to.ClusterResources = from.ClusterResources },
	"labels":           func(to, from *message.Cluster) { to.Labels = from.Labels },
	"annotations":      func(to, from *message.Cluster) { to.Annotations = from.Annotations },
	"project":          func(to, from *message.Cluster) { to.Project = from.Project },
	"config":           func(to, from *message.Cluster) { to.Config, to.ConnectionState = from.Config, from.ConnectionState },
}

func (s Store) updateCluster(tx kinds.Transaction, request *message.ClusterUpdateRequest) (message.Cluster, error) {
	sent := request.Cluster

	existing, err := s.findCluster(tx, "update", &message.ClusterQuery{ID: request.ID, Server: sent.Server, Name: sent.Name})
	if err != nil {
		return message.Cluster{}, err
	}

	if len(request.UpdatedFields) == 0 && sent.Server != "" && normalServer(sent.Server) != existing.Server {
		return message.Cluster{}, badRequestf("a cluster's server cannot be changed: register the new one, and remove this")
	}

	sent.Server = existing.Server
	wanted, sent := existing.Cluster, normalCluster(sent)

	// No read returns the credentials, so a config that comes back as it was shown is not meant to drop them.
	if len(request.UpdatedFields) == 0 && equality.Semantic.DeepEqual(sent.Config, shownConfig(existing.Config)) {
		sent.Config, sent.ConnectionState = existing.Config, existing.ConnectionState
	}

	for name, copyField := range clusterFields {
		if len(request.UpdatedFields) == 0 || slices.Contains(request.UpdatedFields, name) {
			copyField(&wanted, &sent)
		}
	}

	if err := s.Authorize(tx, "update", wanted.Project, wanted.Server); err != nil {
		return message.Cluster{}, err
	}

	return s.saveCluster(tx, existing, wanted)
}

// invalidateCluster records the request, for an agent to act on.
func (s Store) invalidateCluster(tx kinds.Transaction, query *message.ClusterQuery) (message.Cluster, error) {
	existing, err := s.findCluster(tx, "update", query)
	if err != nil {
		return message.Cluster{}, err
	}

	wanted := existing.Cluster
	wanted.RefreshRequestedAt = new(metav1.NewTime(tx.Now()))

	return s.saveCluster(tx, existing, wanted)
}

func (s Store) unregisterCluster(tx kinds.Transaction, query *message.ClusterQuery) (none message.Empty, err error) {
	existing, err := s.findCluster(tx, "delete", query)
	if err != nil {
		return none, err
	}

	if existing.secret == nil {
		return none, badRequestf(`in-cluster cannot be removed: set cluster.inClusterEnabled to "false" in ConfigMap argocd-cm`)
	}

	return none, unregister(tx, existing.secret)
}

func (s Store) saveCluster(tx kinds.Transaction, old registeredCluster, wanted message.Cluster) (message.Cluster, error) {
	if err := s.admitCluster(tx, &old.Cluster, &wanted); err != nil {
		return message.Cluster{}, err
	}

	fill := func(secret *corev1.Secret) { fillCluster(secret, &wanted) }
	if old.secret != nil {
		return s.shownCluster(tx, wanted), s.put(tx, old.secret.Key, fill)
	}

	return s.shownCluster(tx, wanted), s.create(tx, s.clusterSecretName(&wanted), fill)
}

// clusterSecretName leaves out a host that cannot be part of a name, such as one with an underscore.
func (s Store) clusterSecretName(cluster *message.Cluster) string {
	parsed, _ := url.Parse(cluster.Server) // it has been checked

	identity := cluster.Server
	if s.Apart != nil && cluster.Project != "" {
		identity += " " + cluster.Project
	}

	name := generatedName("cluster-"+strings.ReplaceAll(strings.ToLower(parsed.Hostname()), ":", "-"), identity)
	if validation.IsDNS1123Subdomain(name) != nil {
		return generatedName("cluster", identity)
	}

	return name
}

func (s Store) admitCluster(reader kinds.Reader, old, wanted *message.Cluster) error {
	if err := cmp.Or(checkScope(wanted.Project), checkProxy(wanted.Config.ProxyURL)); err != nil {
		return err
	}

	if len(wanted.Name) > maxAddress || strings.ContainsFunc(wanted.Name, unicode.IsControl) {
		return badRequestf("a cluster's name must be at most %d bytes, without control characters", maxAddress)
	}

	// A second cluster of one name would take the first one's applications, or leave them with none.
	if wanted.Name != old.Name && (wanted.Name == InClusterName && wanted.Server != InClusterServer ||
		len(s.rivals(reader, nameKey, wanted.Name)) > 0) {
		return badRequestf("another cluster is named %q", wanted.Name)
	}

	config := &wanted.Config

	usesAgent := wanted.Server == InClusterServer || config.ExecProviderConfig != nil || config.AWSAuthConfig != nil
	if usesAgent && !equality.Semantic.DeepEqual(reachOf(old), reachOf(wanted)) {
		return s.requireSecrets(reader, "configuring a cluster that is reached with the agent's own identity")
	}

	return nil
}

// reachOf returns the part of a cluster that says who gets how far in it.
func reachOf(c *message.Cluster) message.Cluster {
	return message.Cluster{Project: c.Project, Config: c.Config, Namespaces: c.Namespaces, ClusterResources: c.ClusterResources}
}

func (s Store) checkEnabled(view kinds.View, server string) error {
	if server == InClusterServer && configurationOf(view, s.Namespace).inClusterDisabled {
		return badRequestf("cannot register cluster: in-cluster has been disabled")
	}

	return nil
}

// checkServer does not quote the URL, which may hold a password.
func checkServer(server string) error {
	if !isURL(server, "https", "http") || strings.ContainsAny(server, "@?#") {
		return badRequestf("a cluster's server must be an https or http URL, with no credentials and no query")
	}

	return nil
}

// normalCluster returns a cluster as it would be read back.
func normalCluster(cluster message.Cluster) message.Cluster {
	server := normalServer(cluster.Server)

	return message.Cluster{
		Server: server, Name: cmp.Or(cluster.Name, server), Project: cluster.Project, Config: cluster.Config,
		Namespaces: SplitList(strings.Join(cluster.Namespaces, ",")), ClusterResources: cluster.ClusterResources,
		Shard: cluster.Shard, RefreshRequestedAt: cluster.RefreshRequestedAt,
		Labels: clustersOwn(cluster.Labels), Annotations: clustersOwn(cluster.Annotations),
	}
}
