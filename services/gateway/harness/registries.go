package harness

import (
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type clusterReply struct {
	harness.Address
	harness.Times
	harness.ClusterBody
}

type repositoryReply struct {
	harness.Address
	harness.Times

	Repository harness.Repository `json:"repository"`
}

func serveRegistries(s *server) {
	serveRegistry(s, "/clusters", entities[harness.ClusterBody, clusterReply]{
		collection: harness.Clusters, read: readCluster, complete: connectClusters,
		show: func(entity harness.Entity[harness.ClusterBody]) clusterReply {
			return clusterReply{entity.Address, entity.Times, entity.Body}
		},
	}, func(entity *harness.Entity[harness.ClusterBody]) []string {
		return append(withTags(entity.Body.Cluster.Name, entity.Body.Tags), entity.Body.Cluster.Server)
	})

	serveRegistry(s, "/repositories", entities[harness.Repository, repositoryReply]{
		collection: harness.Repositories, read: readRepository, complete: connectRepositories,
		show: func(entity harness.Entity[harness.Repository]) repositoryReply {
			return repositoryReply{entity.Address, entity.Times, entity.Body}
		},
	}, func(entity *harness.Entity[harness.Repository]) []string {
		return []string{entity.Body.Name, entity.Body.Repo}
	})
}

// serveRegistry adds two lists: of one agent by a query, and of all agents by a body.
func serveRegistry[Body, Reply any](
	s *server, path string, e entities[Body, Reply], words func(*harness.Entity[Body]) []string,
) {
	list := func(read func(*pipeline.Call) (*search, error)) func(*pipeline.Call) error {
		return func(call *pipeline.Call) error {
			asked, err := read(call)
			if err != nil {
				return err
			}

			asked.Scope = scopeIn(call, asked.Scope)

			listed, err := found(call, asked, e.collection, words, func(entity *harness.Entity[Body]) bool {
				return asked.Identifier == "" || asked.Identifier == entity.Identifier
			}, e.show)
			if err != nil {
				return err
			}

			e.complete(call, listed.Content)

			return send(call, listed)
		}
	}

	serve(s, agentPath+path, e, nothing)
	s.route("GET "+agentPath+path, list(searchOf))
	s.route("POST "+gitOpsRoot+"/api/v1"+path, list(readBody[search]))
}

// readCluster ignores updatedFields: the provider sends the whole cluster, and does not list all that it has changed.
func readCluster(call *pipeline.Call) (*harness.Request[harness.ClusterBody], error) {
	sent, err := readBody[struct {
		harness.ClusterBody

		Upsert bool `json:"upsert"`
	}](call)
	if err != nil {
		return nil, err
	}

	return &harness.Request[harness.ClusterBody]{Address: addressOf(call), Force: sent.Upsert, Body: sent.ClusterBody}, nil
}

func readRepository(call *pipeline.Call) (*harness.Request[harness.Repository], error) {
	sent, err := readBody[struct {
		Repo      harness.Repository `json:"repo"`
		Upsert    bool               `json:"upsert"`
		Generator string             `json:"genType"`
	}](call)
	if err != nil {
		return nil, err
	}

	if sent.Generator != "" && sent.Generator != "UNSET" || call.QueryParam("repoCredsId") != "" {
		return nil, apierrors.NewBadRequest("genType and repoCredsId are not supported: send the repository's own credentials")
	}

	return &harness.Request[harness.Repository]{Address: addressOf(call), Force: sent.Upsert, Body: sent.Repo}, nil
}
