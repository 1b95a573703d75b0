package syncer

import (
	"cmp"
	"context"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// namespaceTask returns the task that CreateNamespace calls for, or nil. The namespace is not tracked, so it outlives the
// application.
func (s *step) namespaceTask(ctx context.Context, tasks []*task) (*task, error) {
	key := manifest.Key{GroupKind: manifest.Namespace, Name: s.Application.Spec.Destination.Namespace}
	if key.Name == "" || !s.wantsNamespace(tasks) || providersIn(tasks)[prerequisite{namespace: key.Name}] != nil {
		return nil, nil //nolint:nilnil // most syncs have none
	}

	managed := cmp.Or(s.Application.Spec.SyncPolicy, &message.SyncPolicy{}).ManagedNamespaceMetadata

	live, err := s.Cluster.Get(ctx, key, "")
	if err != nil || live != nil && (managed == nil || s.rivalFor(live) != "") {
		return nil, err
	}

	namespace := &manifest.Object{Object: map[string]any{"apiVersion": "v1", "kind": key.Kind}}

	if namespace.SetName(key.Name); managed != nil {
		namespace.SetLabels(managed.Labels)
		namespace.SetAnnotations(managed.Annotations)
	}

	// A server-side apply that is shown no live object takes over no fields, and so leaves the labels of others alone.
	options := &cluster.ApplyOptions{ServerSide: managed != nil, As: s.As}

	return &task{turn: turn{phase: manifest.PreSync}, key: key, desired: namespace, options: options}, nil
}

func (s *step) wantsNamespace(tasks []*task) bool {
	objects := make([]*manifest.Object, 0, len(tasks))
	for _, t := range tasks {
		objects = append(objects, t.desired)
	}

	return s.isSet("CreateNamespace", objects...)
}
