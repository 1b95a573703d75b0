package argocd

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/typed"
)

const clusterRefresh = "argocd.argoproj.io/refresh"

// registeredCluster is a cluster, credentials included, with the Secret that holds it. The implicit one has none.
type registeredCluster struct {
	message.Cluster

	secret *kinds.Record
}

// Clusters returns those that the reader may see, without their credentials. A query that names one narrows them down.
func (s Store) Clusters(reader kinds.Reader, query *message.ClusterQuery) (shown []message.Cluster) {
	sees := s.sees(reader)

	for _, cluster := range s.selectClusters(reader, query) {
		if sees(cluster.Project) {
			shown = append(shown, s.shownCluster(reader, cluster.Cluster))
		}
	}

	return shown
}

// ClustersOf returns those that are scoped to a project, likewise.
func (s Store) ClustersOf(reader kinds.Reader, project string) (shown []message.Cluster) {
	for secret := range s.Type.with(reader, s.Namespace, projectKey, project) {
		shown = append(shown, s.shownCluster(reader, readCluster(secret)))
	}

	return shown
}

// Cluster returns one to which the reader may apply a verb, without its credentials.
func (s Store) Cluster(reader kinds.Reader, verb string, query *message.ClusterQuery) (message.Cluster, error) {
	cluster, err := s.findCluster(reader, verb, query)
	if err != nil {
		return message.Cluster{}, err
	}

	return s.shownCluster(reader, cluster.Cluster), nil
}

// findCluster does not tell a missing cluster from a forbidden one, as in Argo CD.
func (s Store) findCluster(reader kinds.Reader, verb string, query *message.ClusterQuery) (registeredCluster, error) {
	var found []registeredCluster

	if server, name := addressOf(query); server != "" || name != "" {
		found = slices.DeleteFunc(s.selectClusters(reader, query), func(cluster registeredCluster) bool {
			return s.Authorize(reader, verb, cluster.Project, cluster.Server) != nil
		})
	}

	switch {
	case len(found) == 0:
		return registeredCluster{}, ErrDenied
	case found[0].Server != found[len(found)-1].Server:
		return registeredCluster{}, badRequestf("there are %d clusters with the same name: name one by its server", len(found))
	default:
		return found[0], nil
	}
}

// addressOf returns the server or else the name by which a query asks for a cluster.
func addressOf(query *message.ClusterQuery) (server, name string) {
	switch id := query.ID; {
	case id.Value == "" && query.Server != "":
		return normalServer(query.Server), ""
	case id.Value == "":
		return "", query.Name
	case id.Type == "name":
		return "", id.Value
	case id.Type == "name_escaped":
		unescaped, _ := url.QueryUnescape(id.Value) // empty if it was not escaped after all

		return "", cmp.Or(unescaped, id.Value)
	default:
		return normalServer(id.Value), ""
	}
}

func (s Store) selectClusters(view kinds.View, query *message.ClusterQuery) (selected []registeredCluster) {
	server, name := addressOf(query)

	candidates := s.Type.all(view, s.Namespace)
	if server != "" {
		candidates = s.Type.with(view, s.Namespace, serverKey, server)
	} else if name != "" {
		candidates = s.Type.with(view, s.Namespace, nameKey, name)
	}

	for secret := range candidates {
		selected = append(selected, registeredCluster{readCluster(secret), secret})
	}

	if configurationOf(view, s.Namespace).inClusterDisabled {
		return slices.DeleteFunc(selected, func(cluster registeredCluster) bool { return cluster.Server == InClusterServer })
	}

	if server == InClusterServer || server == "" && (name == "" || name == InClusterName && selected == nil) {
		if count(s.Type.with(view, s.Namespace, serverKey, InClusterServer)) == 0 {
			selected = append(selected, registeredCluster{Cluster: message.Cluster{Server: InClusterServer, Name: InClusterName}})
		}
	}

	return selected
}

func count(records iter.Seq[*kinds.Record]) (total int64) {
	for range records {
		total++
	}

	return total
}

// shownCluster counts the applications of the control namespace, for a reader who could list them.
func (s Store) shownCluster(reader kinds.Reader, cluster message.Cluster) message.Cluster {
	cluster = clusterWithoutCredentials(cluster)

	if rbac.Allows(reader, accessTo(Applications, "list", events.Key{Namespace: s.Namespace})) {
		cluster.Info.ApplicationsCount = count(s.deployedTo(reader, cluster.Server, cluster.Name))
	}

	return cluster
}

func clusterWithoutCredentials(cluster message.Cluster) message.Cluster {
	cluster.Config = shownConfig(cluster.Config)
	cluster.ConnectionState = cmp.Or(cluster.ConnectionState, notConnected)
	cluster.Info = message.ClusterInfo{ConnectionState: cluster.ConnectionState}

	return cluster
}

func shownConfig(config message.ClusterConfig) message.ClusterConfig {
	return message.ClusterConfig{
		TLSClientConfig: message.TLSClientConfig{
			Insecure: config.TLSClientConfig.Insecure, ServerName: config.TLSClientConfig.ServerName,
		},
		AWSAuthConfig: config.AWSAuthConfig, DisableCompression: config.DisableCompression,
		ProxyURL: WithoutPassword(config.ProxyURL),
	}
}

// The labels and annotations of a cluster are its Secret's, less these. Two of them can repeat the credentials.
func isSecretsOwn(key string) bool {
	return isKeptBeside(key) || key == SecretTypeLabel || key == managedBy || key == clusterRefresh ||
		key == corev1.LastAppliedConfigAnnotation || key == kinds.ChangeCause
}

// clustersOwn returns nil if none are left.
func clustersOwn(metadata map[string]string) map[string]string {
	if own := keeping(isSecretsOwn, nil, metadata); len(own) > 0 {
		return own
	}

	return nil
}

func readCluster(secret *kinds.Record) message.Cluster {
	metadata := typed.Read[metav1.PartialObjectMetadata](secret)
	cluster := message.Cluster{
		Server: normalServer(valueOf(secret, serverKey)), Name: valueOf(secret, nameKey), Project: valueOf(secret, projectKey),
		Namespaces:       SplitList(valueOf(secret, "namespaces")),
		ClusterResources: valueOf(secret, "clusterResources") == "true",
		Labels:           clustersOwn(metadata.Labels), Annotations: clustersOwn(metadata.Annotations),
	}

	if shard, err := strconv.ParseInt(valueOf(secret, "shard"), 10, 64); err == nil {
		cluster.Shard = &shard
	}

	if requested, err := time.Parse(time.RFC3339, metadata.Annotations[clusterRefresh]); err == nil {
		cluster.RefreshRequestedAt = &metav1.Time{Time: requested}
	}

	config := cmp.Or(valueOf(secret, "config"), "{}")
	if json.Unmarshal([]byte(config), &cluster.Config, json.MatchCaseInsensitiveNames(true)) != nil {
		cluster.Config, cluster.ConnectionState = message.ClusterConfig{}, misconfigured("config is not JSON of the right form")
	}

	return cluster
}

// fillCluster makes a Secret hold a cluster. A config that could not be read is left as it is.
func fillCluster(secret *corev1.Secret, cluster *message.Cluster) {
	values := map[string]string{
		serverKey: cluster.Server, nameKey: cluster.Name, projectKey: cluster.Project,
		"namespaces": strings.Join(cluster.Namespaces, ","), "shard": "", "clusterResources": "",
	}

	if cluster.ConnectionState.Status == "" {
		config, _ := document.Encode(&cluster.Config) // it has just been decoded
		values["config"] = string(config)
	}

	if cluster.Shard != nil {
		values["shard"] = strconv.FormatInt(*cluster.Shard, 10)
	}

	if cluster.ClusterResources {
		values["clusterResources"] = "true"
	}

	setValues(secret, values)
	secret.Labels = keeping(isSecretsOwn, secret.Labels, cluster.Labels)
	secret.Annotations = keeping(isSecretsOwn, secret.Annotations, cluster.Annotations)

	if cluster.RefreshRequestedAt != nil {
		secret.Annotations[clusterRefresh] = cluster.RefreshRequestedAt.UTC().Format(time.RFC3339)
	}
}
