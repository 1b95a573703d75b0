package agent

import (
	"bytes"
	"context"
	"crypto/sha256"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// treePoll is how often a tree that is being watched is read from the cluster's cache.
const treePoll = 500 * time.Millisecond

// estate is all that an application has in its cluster, and so all that a question may look at or change. It does not go
// by status.resources, which anyone who can write the application can write.
type estate struct {
	*placement

	roots []manifest.Key
}

// estate needs no source that renders: without one, it is what is tracked as the application's.
func (s *subject) estate(ctx context.Context) (*estate, error) {
	seen, failure := s.compared(ctx)
	if seen.cluster == nil {
		return nil, failure
	}

	e := &estate{placement: seen.placement}

	for _, resource := range seen.resources {
		if resource.Live != nil {
			e.roots = append(e.roots, resource.Key)
		}
	}

	return e, nil
}

// descendants returns some objects with theirs, as far as the project permits.
func (e *estate) descendants(roots []manifest.Key) []cluster.Node {
	return slices.DeleteFunc(e.cluster.Tree(roots), func(node cluster.Node) bool { return e.permits(node.Key) != nil })
}

// find returns the first object of the tree, orphans included, that matches.
func (e *estate) find(matches func(cluster.Node) bool) *cluster.Node {
	nodes := append(e.descendants(e.roots), e.orphans()...)
	if i := slices.IndexFunc(nodes, matches); i >= 0 {
		return &nodes[i]
	}

	return nil
}

func (e *estate) tree() message.ResourceTree {
	return message.ResourceTree{Nodes: nodesOf(e.descendants(e.roots)), OrphanedNodes: nodesOf(e.orphans())}
}

func nodesOf(nodes []cluster.Node) (all []message.ResourceNode) {
	for _, node := range nodes {
		one := message.ResourceNode{
			ResourceRef: refOf(node.Key, node.Version, node.UID), ResourceVersion: node.ResourceVersion,
			Images: node.Images, Health: node.Health, CreatedAt: &metav1.Time{Time: node.Created},
		}

		for _, parent := range node.Parents {
			one.ParentRefs = append(one.ParentRefs, refOf(parent.Key, parent.Version, parent.UID))
		}

		if len(node.URLs) > 0 {
			one.NetworkingInfo = &message.NetworkingInfo{ExternalURLs: node.URLs}
		}

		all = append(all, one)
	}

	return all
}

func refOf(key manifest.Key, version string, uid types.UID) message.ResourceRef {
	return message.ResourceRef{
		Group: key.Group, Version: version, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name, UID: string(uid),
	}
}

func keyOf(ref message.ResourceRef) manifest.Key {
	return manifest.Key{GroupKind: schema.GroupKind{Group: ref.Group, Kind: ref.Kind}, Namespace: ref.Namespace, Name: ref.Name}
}

func (s *subject) resourceTree(ctx context.Context, _ message.ResourcesQuery) (message.ResourceTree, error) {
	return s.nextTree(ctx, nil)
}

// nextTree also returns once the application has changed, which may have given it other roots.
func (s *subject) nextTree(ctx context.Context, known []byte) (message.ResourceTree, error) {
	e, err := s.estate(ctx)
	if err != nil {
		return message.ResourceTree{}, err
	}

	for lull := time.After(link.Lull); ; {
		tree := e.tree()

		encoded, err := document.Encode(&tree)
		if digest := sha256.Sum256(encoded); err != nil || !bytes.Equal(digest[:], known) {
			return tree, err
		}

		select {
		case <-time.After(treePoll):
		case <-lull:
			return tree, nil
		case <-ctx.Done():
			return tree, ctx.Err()
		}

		if now := s.link.View().Get(s.record.Key); now == nil || now.Position != s.record.Position {
			return tree, nil
		}
	}
}
