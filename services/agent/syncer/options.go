package syncer

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

const approvalAnnotation = "argocd.argoproj.io/deletion-approved"

// option returns the value of a sync option: the first that one of the objects gives, or else the operation's. A deletion
// has no operation, and goes by the application's.
func (s *step) option(name string, objects ...*manifest.Object) string {
	var options []string
	for _, object := range objects {
		options = append(options, manifest.Options(object)...)
	}

	if s.Operation != nil {
		options = append(options, s.Operation.SyncOptions...)
	} else if policy := s.Application.Spec.SyncPolicy; policy != nil {
		options = append(options, policy.SyncOptions...)
	}

	for _, option := range options {
		if named, value, _ := strings.Cut(option, "="); named == name {
			return value
		}
	}

	return ""
}

func (s *step) isSet(name string, objects ...*manifest.Object) bool {
	return s.option(name, objects...) == "true"
}

func (s *step) applyOptions(t *task) cluster.ApplyOptions {
	if t.options != nil {
		return *t.options
	}

	return cluster.ApplyOptions{
		ServerSide: s.isSet("ServerSideApply", t.desired),
		Replace:    s.isSet("Replace", t.desired, t.live),
		// To force may be to delete.
		Force:          (s.isForced() || s.isSet("Force", t.desired, t.live)) && s.rivalFor(t.live) == "",
		SkipValidation: s.option("Validate", t.desired) == "false",
		As:             s.As,
	}
}

func (s *step) strategy() *message.SyncStrategy {
	return cmp.Or(cmp.Or(s.Operation, &message.SyncOperation{}).SyncStrategy, &message.SyncStrategy{})
}

func (s *step) isForced() bool {
	strategy := s.strategy()

	return strategy.Apply != nil && strategy.Apply.Force || strategy.Hook != nil && strategy.Hook.Force
}

func (s *step) runsHooks() bool { return s.strategy().Apply == nil && len(s.Operation.Resources) == 0 }

func (s *step) selects(key manifest.Key) bool {
	selection := s.Operation.Resources

	return len(selection) == 0 || slices.ContainsFunc(selection, func(named message.SyncResource) bool {
		return named.Group == key.Group && named.Kind == key.Kind && named.Name == key.Name &&
			cmp.Or(named.Namespace, key.Namespace) == key.Namespace
	})
}

func (s *step) propagationFor(live *manifest.Object) metav1.DeletionPropagation {
	return propagation(s.option("PrunePropagationPolicy", live))
}

func propagation(name string) metav1.DeletionPropagation {
	switch name {
	case "background":
		return metav1.DeletePropagationBackground
	case "orphan":
		return metav1.DeletePropagationOrphan
	default:
		return metav1.DeletePropagationForeground
	}
}

// isApprovedSince does not count an approval that was given for an earlier sync.
func (s *step) isApprovedSince(began *metav1.Time) bool {
	approved, err := time.Parse(time.RFC3339, s.Application.Metadata.Annotations[approvalAnnotation])

	return err == nil && began != nil && !approved.Before(began.Time)
}
