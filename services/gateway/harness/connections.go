package harness

import (
	"sync"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/harness"
	argo "github.com/decklog/decklog/services/gateway/argocd"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// agentHealth has Harness's components, all of which are one process here.
type agentHealth struct {
	ConnectionStatus string          `json:"connectionStatus"`
	Agent            componentHealth `json:"harnessGitopsAgent"`
	RepoServer       componentHealth `json:"argoRepoServer"`
	Controller       componentHealth `json:"argoAppController"`
}

type componentHealth struct {
	Status string `json:"status"`
}

var connected, disconnected = healthOf("CONNECTED", "HEALTHY"), healthOf("DISCONNECTED", "UNHEALTHY")

func healthOf(connection, status string) agentHealth {
	return agentHealth{connection, componentHealth{status}, componentHealth{status}, componentHealth{status}}
}

func connectAgents(call *pipeline.Call, shown []agentReply) {
	for i := range shown {
		if call.Serves(shown[i].Namespace) {
			shown[i].Health = connected
		}
	}
}

// registration is a repository or a cluster in a reply.
type registration struct {
	address harness.Address
	entry   argocd.Entry
	state   *harness.ConnectionState
}

func connectRepositories(call *pipeline.Call, shown []repositoryReply) {
	all := make([]registration, len(shown))
	for i := range shown {
		body := &shown[i].Repository
		all[i] = registration{shown[i].Address, argocd.Entry{Project: body.Project, Address: body.Repo}, &body.ConnectionState}
	}

	addStates(call, argocd.RepositorySecret, all)
}

func connectClusters(call *pipeline.Call, shown []clusterReply) {
	all := make([]registration, len(shown))
	for i := range shown {
		body := &shown[i].Cluster
		all[i] = registration{shown[i].Address, argocd.Entry{Project: body.Project, Address: body.Server}, &body.ConnectionState}
	}

	addStates(call, argocd.ClusterSecret, all)
}

// addStates asks each agent once, and all at the same time.
func addStates(call *pipeline.Call, of argocd.SecretType, all []registration) {
	entries, states := map[string][]argocd.Entry{}, map[string][]*harness.ConnectionState{}

	for _, one := range all {
		agent, err := harness.ResolveAgent(call.Snapshot, one.address.Scope, one.address.Agent)
		if err != nil || !call.Serves(agent.Namespace) {
			continue
		}

		// A reply does not show that it is confined to its scope.
		if one.entry.Project == "" && one.address.Scope != agent.Scope {
			one.entry.Project = one.address.Namespace()
		}

		control := agent.Namespace
		entries[control], states[control] = append(entries[control], one.entry), append(states[control], one.state)
	}

	var asking sync.WaitGroup

	for control := range entries {
		asking.Go(func() {
			for i, known := range argo.Connections(call, control, link.ConnectionsRequest{Of: of, Entries: entries[control]}) {
				*states[control][i] = harness.ConnectionState{
					Status: known.ConnectionState.Status, Message: known.ConnectionState.Message,
				}
			}
		})
	}

	asking.Wait()
}

// testConnection leaves it to the handler to refuse an agent that does not exist.
func testConnection(call *pipeline.Call, address harness.Address, create events.Command) error {
	if agent, err := harness.ResolveAgent(call.Snapshot, address.Scope, address.Agent); err == nil {
		return argo.TestConnection(call, agent.Namespace, create)
	}

	return nil
}
