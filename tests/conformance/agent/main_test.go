package agent

import (
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/services/servicetest"
	"github.com/decklog/decklog/tests/servers"
)

var must = servicetest.Check

// stage is what all the scenes share.
type stage struct {
	decklog *servers.Decklog
	cluster *servers.Peer
	// member orders the syncs, so that the log has someone to name who is neither the administrator nor the agent.
	member *servers.Endpoint
	// first is the agent that acts until it is killed.
	first *servers.Agent
}

func TestTheAgentDeploysToKubernetes(t *testing.T) {
	if servers.SubjectIsPeer() {
		t.Skip("not checking the agent: kube-apiserver has none")
	}
	s := setStage(t)

	// The first agent never looks unasked, so whatever it notices in a cluster, it was told by a watch.
	s.first = s.startAgent(t, "1h")
	t.Run("one agent", func(t *testing.T) {
		for name, play := range map[string]func(*scene){
			"directory": syncsADirectory, "helm": syncsAChart, "kustomize": syncsAnOverlay, "jsonnet": syncsJsonnet,
			"drift": healsDrift, "prune": prunes, "rollback": rollsBack, "cascade": deletesWhatItDeployed,
			"adoption": adopts, "registered": usesARegisteredCluster,
			"waves": waitsForWavesAndHooks, "failure": stopsAtAFailedHook, "secrets": masksSecrets,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				play(s.scene(t, name))
			})
		}
	})

	standby := s.startAgent(t, "1s")
	t.Run("killed", func(t *testing.T) { outlivesAnAgent(s.scene(t, "killed")) })

	// If that scene failed or was not chosen, the first agent still acts. It has been killed otherwise.
	s.first.Kill()
	t.Run("idle", func(t *testing.T) { idlesInSilence(s.scene(t, "idle")) })
	if !t.Failed() {
		must(t, standby.Process.Stop())
	}
}

func setStage(t *testing.T) *stage {
	t.Helper()
	decklog := servers.DecklogFor(t)
	member, err := decklog.Member(t.Context(), t.TempDir(), "admin", "argocd")
	must(t, err)

	cluster := servers.KubernetesFor(t)
	must(t, cluster.StartControllers(t.Context()))
	return &stage{decklog: decklog, cluster: cluster, member: member}
}

func (s *stage) startAgent(t *testing.T, refresh string) *servers.Agent {
	t.Helper()
	return servers.AgentFor(t, s.decklog.Endpoint, "--cluster-kubeconfig", s.cluster.Kubeconfig, "--refresh", refresh)
}

// scene has an application, a repository and a namespace of its own, all under one name.
type scene struct {
	*testing.T
	*stage

	name string
	git  *sourcetest.Git
}

func (s *stage) scene(t *testing.T, name string) *scene {
	t.Helper()
	return &scene{T: t, stage: s, name: name, git: sourcetest.NewGit(t)}
}
