package argocd

import (
	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

type clusterReply = message.JSON[message.Cluster]

func serveClusters(server *rpc.Server) {
	const service, one = "cluster.ClusterService/", " /api/v1/clusters/{id.value}"

	rpc.Unary(server, service+"List", listClusters, "GET /api/v1/clusters")
	rpc.Unary(server, service+"Create", createCluster, "POST /api/v1/clusters cluster")
	rpc.Unary(server, service+"Get", ofThePresent(getCluster), "GET"+one)
	rpc.Unary(server, service+"Update", updateCluster, "PUT"+one+" cluster")
	rpc.Unary(server, service+"Delete", deleteCluster, "DELETE"+one)
	rpc.Unary(server, service+"RotateAuth", rotateAuth, "POST"+one+"/rotate-auth")
	rpc.Unary(server, service+"InvalidateCache", invalidateCache, "POST"+one+"/invalidate-cache")
}

func listClusters(call *pipeline.Call, query *message.ClusterQuery) (message.JSON[message.List[message.Cluster]], error) {
	return listed(call, connectedClusters(call, clusters(call).Clusters(call.Reader(), query)...))
}

func getCluster(call *pipeline.Call, query *message.ClusterQuery) (message.Cluster, error) {
	found, err := clusters(call).Cluster(call.Reader(), "get", query)
	if err != nil {
		return found, err
	}

	return connectedClusters(call, found)[0], nil
}

func createCluster(call *pipeline.Call, request *message.ClusterCreateRequest) (clusterReply, error) {
	return changeCluster(call, argocd.RegisterCluster, &request.Cluster, request.Upsert)
}

func updateCluster(call *pipeline.Call, request *message.ClusterUpdateRequest) (clusterReply, error) {
	return changeCluster(call, argocd.UpdateCluster, request, false)
}

func deleteCluster(call *pipeline.Call, query *message.ClusterQuery) (emptyReply, error) {
	return changeStore[message.Empty](call, clusters(call), argocd.UnregisterCluster, query, false)
}

func invalidateCache(call *pipeline.Call, query *message.ClusterQuery) (clusterReply, error) {
	return changeCluster(call, argocd.InvalidateCluster, query, false)
}

func changeCluster[Payload any](
	call *pipeline.Call, action events.Action, payload *Payload, upsert bool,
) (clusterReply, error) {
	changed, err := decoded(changeStore[message.Cluster](call, clusters(call), action, payload, upsert))
	if err != nil {
		return nil, err
	}

	return message.Encode(&connectedClusters(call, *changed)[0])
}

func rotateAuth(call *pipeline.Call, query *message.ClusterQuery) (emptyReply, error) {
	if _, err := clusters(call).Cluster(call.Reader(), "update", query); err != nil {
		return nil, err
	}

	return nil, notImplemented("the rotation of a cluster's credentials")
}
