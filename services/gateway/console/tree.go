package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// agentPatience keeps a slow cluster from holding up the rest of a page.
	agentPatience = 3 * time.Second
	maxNodes      = 1000
)

type tree struct {
	Roots []*node
	// Note says why it is only what the application's status has.
	Note string
	Cut  bool
}

type resourceName struct{ Group, Kind, Namespace, Name string }

type node struct {
	resourceName

	Sync, Health, Message string
	// Stale means that the source no longer has it.
	Stale    bool
	Children []*node
}

func nameIn(resource gjson.Result) resourceName {
	return resourceName{
		resource.Get("group").Str, resource.Get("kind").Str, resource.Get("namespace").Str, resource.Get("name").Str,
	}
}

func newNode(resource gjson.Result) *node {
	return &node{
		resourceName: nameIn(resource), Sync: resource.Get("status").Str, Stale: resource.Get("requiresPruning").Bool(),
		Health: resource.Get("health.status").Str, Message: shorten(resource.Get("health.message").Str, briefBytes),
	}
}

func firstNodes(list gjson.Result) []gjson.Result {
	all := list.Array()

	return all[:min(len(all), maxNodes)]
}

func recordedNodes(application *kinds.Record) (nodes []*node) {
	for _, resource := range firstNodes(application.Get("status.resources")) {
		nodes = append(nodes, newNode(resource))
	}

	return nodes
}

// treeOf adds what the agent finds in the cluster to the resources that the application's status names.
func (v *visit) treeOf(application *kinds.Record) tree {
	shown := tree{Roots: recordedNodes(application), Cut: application.Get("status.resources.#").Int() > maxNodes}

	switch {
	case v.Travels():
		shown.Note = "As recorded then. What lay below these in the cluster, such as Pods, is not on record."
	case !v.isServed(application.Key):
		shown.Note = "As last recorded. It takes an agent to see what is in the cluster now."
	default:
		live, err := v.call(question{
			Path:     address(argoPath(application.Key)+"/resource-tree", "appNamespace", application.Key.Namespace),
			Patience: agentPatience,
		})
		if err != nil {
			shown.Note = "As last recorded, since the agent has not answered. " + sentence(pipeline.Status(v.ctx(), err).Message)
		} else {
			shown.graft(gjson.GetBytes(live, "nodes"))
		}
	}

	return shown
}

// graft hangs each node from its first parent. Nodes that only own each other are then below no root, and so no walk
// from one can go round.
func (t *tree) graft(live gjson.Result) {
	known := map[resourceName]*node{}
	for _, root := range t.Roots {
		known[root.resourceName] = root
	}

	nodes := firstNodes(live)
	t.Cut = t.Cut || live.Get("#").Int() > maxNodes

	slices.SortStableFunc(nodes, func(a, b gjson.Result) int {
		return cmp.Or(cmp.Compare(a.Get("kind").Str, b.Get("kind").Str), cmp.Compare(a.Get("name").Str, b.Get("name").Str))
	})

	var added []gjson.Result

	for _, resource := range nodes {
		if found := newNode(resource); known[found.resourceName] == nil {
			known[found.resourceName], added = found, append(added, resource)
		} else {
			known[found.resourceName].Health, known[found.resourceName].Message = found.Health, found.Message
		}
	}

	for _, resource := range added {
		if parent := known[nameIn(resource.Get("parentRefs.0"))]; parent != nil {
			parent.Children = append(parent.Children, known[nameIn(resource)])
		} else {
			t.Roots = append(t.Roots, known[nameIn(resource)])
		}
	}
}
