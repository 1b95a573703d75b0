package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/projections/enginetest"
)

// syncedApplication is about 2 KB: an application as it stands once it is deployed.
func syncedApplication(name, revision string) string {
	resource := `{"group":"apps","version":"v1","kind":"Deployment","namespace":"shop","name":"web",` +
		`"status":"Synced","health":{"status":"Healthy"}}`

	return fmt.Sprintf(`{"apiVersion":"argoproj.io/v1alpha1","kind":"Application",
		"metadata":{"name":%q,"labels":{"team":"payments","tier":"web","app.kubernetes.io/part-of":"shop"},
			"annotations":{"argocd.argoproj.io/sync-wave":"2"}},
		"spec":{"project":"default","revisionHistoryLimit":10,
			"destination":{"server":"https://kubernetes.default.svc","namespace":"shop"},
			"source":{"repoURL":"https://git.example/shop.git","path":"charts/web","targetRevision":%q,
				"helm":{"releaseName":"web","valueFiles":["values.yaml","values-production.yaml"],
					"parameters":[{"name":"replicas","value":"3"},{"name":"image.tag","value":"1.4.2"}]}},
			"syncPolicy":{"automated":{"prune":true,"selfHeal":true},"syncOptions":["CreateNamespace=true"],
				"retry":{"limit":5,"backoff":{"duration":"5s","factor":2,"maxDuration":"3m"}}},
			"ignoreDifferences":[{"group":"apps","kind":"Deployment","jsonPointers":["/spec/replicas"]}]},
		"status":{"sync":{"status":"Synced","revision":"8f1c2d"},"health":{"status":"Healthy"},
			"reconciledAt":"2026-03-01T12:00:00Z","resources":[%s]}}`,
		name, revision, strings.Repeat(resource+",", 3)+resource)
}

// BenchmarkDecide is for profiling. The figures that count come from `make bench`.
func BenchmarkDecide(b *testing.B) {
	world := newWorld(b)
	world.Must(world.Create(applications, "argocd", syncedApplication("shop", "v1")))
	world.Must(world.Apply(application("applied"), "test", syncedApplication("applied", "v1")))

	for name, command := range map[string]events.Command{
		"create": {Action: events.Create, Target: application(""), Payload: []byte(syncedApplication("new", "v1"))},
		"patch": {
			Action: events.Patch, Target: application("shop"), MediaType: string(types.MergePatchType),
			Payload: []byte(`{"spec":{"source":{"targetRevision":"v2"}}}`),
		},
		"apply": {
			Action: events.Patch, Target: application("applied"), MediaType: string(types.ApplyYAMLPatchType),
			Payload: []byte(syncedApplication("applied", "v2")),
		},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()

			for issued := enginetest.Issue(command); b.Loop(); {
				if decision := engine.Decide(world.Registry, issued, world.Snapshot); len(decision.Events) != 1 {
					b.Fatalf("outcome: %+v", decision.Outcome)
				}
			}
		})
	}
}
