package argocd

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

// The finalizers that an agent takes away, in the order of its work. A slash and a detail may follow each.
const (
	// PreDeleteFinalizer holds an application until its PreDelete hooks have run.
	PreDeleteFinalizer = "pre-delete-finalizer.argocd.argoproj.io"
	// ResourcesFinalizer holds it until what it deployed is gone. The detail is the propagation policy.
	ResourcesFinalizer = "resources-finalizer.argocd.argoproj.io"
	// PostDeleteFinalizer holds it until its PostDelete hooks have run.
	PostDeleteFinalizer = "post-delete-finalizer.argocd.argoproj.io"
)

// FinalizerRank returns the place of a finalizer in the agent's work, or -1 if it is someone else's.
func FinalizerRank(name string) int {
	name, _, _ = strings.Cut(name, "/")

	return slices.Index([]string{PreDeleteFinalizer, ResourcesFinalizer, PostDeleteFinalizer}, name)
}

// IsAgentFinalizer reports whether a finalizer is one of those.
func IsAgentFinalizer(name string) bool { return FinalizerRank(name) >= 0 }

// IsHookFinalizer reports whether it is one that the agent adds by itself, when the manifests have delete hooks.
func IsHookFinalizer(name string) bool { return IsAgentFinalizer(name) && !isResourcesFinalizer(name) }

func (c *applicationCommand) remove() error {
	finalizer := ResourcesFinalizer

	switch policy := strings.ToLower(c.Propagation); {
	case policy == "":
	case c.Orphan:
		return apierrors.NewBadRequest("cannot set propagation policy when cascading is disabled")
	case policy == "foreground" || policy == "background":
		finalizer += "/" + policy
	default:
		return apierrors.NewBadRequest("invalid propagation policy: " + c.Propagation)
	}

	marked := c.live.Clone()
	if c.DropFinalizers {
		marked.Finalizers = nil
	}

	switch {
	case c.Orphan || !mayHaveDeployed(c.live):
		marked.Finalizers = slices.DeleteFunc(marked.Finalizers, IsAgentFinalizer)
	case c.record.Deleting: // it can be given no new finalizer
	case c.Propagation == "" && slices.ContainsFunc(marked.Finalizers, isResourcesFinalizer):
	case !slices.Contains(marked.Finalizers, finalizer):
		marked.Finalizers = append(slices.DeleteFunc(marked.Finalizers, isResourcesFinalizer), finalizer)
	}

	if !slices.Equal(marked.Finalizers, c.live.Finalizers) {
		if err := c.Update(c.kind, marked, c.live, CascadeChosen); err != nil {
			return err
		}
	}

	return c.Delete(c.record.Key)
}

func isResourcesFinalizer(name string) bool {
	return FinalizerRank(name) == FinalizerRank(ResourcesFinalizer)
}

// AwaitsAgent reports whether an application has a finalizer that only its agent takes away.
func AwaitsAgent(application *kinds.Record) bool {
	return slices.ContainsFunc(kinds.Strings(application.Get("metadata.finalizers")), IsAgentFinalizer)
}

func hasNothingToDelete(application *kinds.Object, finalizer string) bool {
	return IsAgentFinalizer(finalizer) && !mayHaveDeployed(application)
}

// mayHaveDeployed is false if no agent has reported an object or begun a sync, so that a cascade has nothing to wait for.
func mayHaveDeployed(application *kinds.Object) bool {
	status, _ := application.Content["status"].(document.Tree)
	resources, _ := status["resources"].([]document.Value)
	history, _ := status["history"].([]document.Value)

	return len(resources) > 0 || len(history) > 0 || operationStateOf(application)["syncResult"] != nil ||
		isRunning(application)
}
