package agent

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// The types of condition. All but the last two are Argo CD's.
const (
	comparisonError      = "ComparisonError"
	invalidSpecCondition = "InvalidSpecError"
	syncError            = "SyncError"
	deletionError        = "DeletionError"
	repeatedWarning      = "RepeatedResourceWarning"
	excludedWarning      = "ExcludedResourceWarning"
	sharedWarning        = "SharedResourceWarning"
	orphanedWarning      = "OrphanedResourceWarning"
	unsupportedWarning   = "UnsupportedFieldWarning"
	oversizeWarning      = "TooManyResourcesWarning"
)

const (
	maxMessageBytes = 4096
	maxKeysNamed    = 10
)

// localPort differs from one failed connection to the next, and would make an event of each.
var localPort = regexp.MustCompile(`\S+:\d+->`)

func (o *observation) note(condition, text string) {
	o.status.Conditions = append(o.status.Conditions, message.Condition{Type: condition, Message: tidy(text)})
}

func tidy(text string) string {
	if text = localPort.ReplaceAllString(text, ""); len(text) > maxMessageBytes {
		text = text[:maxMessageBytes] + "…"
	}

	return strings.ToValidUTF8(text, "")
}

func (o *observation) noteEach(condition, text string, keys []manifest.Key) {
	var names []string
	for _, key := range keys[:min(len(keys), maxKeysNamed)] {
		names = append(names, key.String())
	}

	if more := len(keys) - len(names); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}

	if len(names) > 0 {
		o.note(condition, text+": "+strings.Join(names, ", "))
	}
}

func (o *observation) noteExcluded(desired []*manifest.Object) {
	var excluded []manifest.Key

	for _, object := range desired {
		if key := manifest.KeyOf(object); o.cluster.Excludes(key.GroupKind) {
			excluded = append(excluded, key)
		}
	}

	o.noteEach(excludedWarning, "These resources are of kinds that argocd-cm excludes, and are left alone", excluded)
}

// noteStrangers warns of what another application manages too, and if the project asks, of what none does.
func (o *observation) noteStrangers() {
	var shared []manifest.Key

	for _, resource := range o.resources {
		if resource.Live != nil && !resource.Hook && cmp.Or(o.tracker.Owner(resource.Live), o.instance) != o.instance {
			shared = append(shared, resource.Key)
		}
	}

	o.noteEach(sharedWarning, "These resources are part of another application too", shared)

	if watch := o.project.Spec.OrphanedResources; watch != nil && *cmp.Or(watch.Warn, new(bool)) {
		if orphans := o.orphans(); len(orphans) > 0 {
			o.note(orphanedWarning, fmt.Sprintf("Application has %d orphaned resources", len(orphans)))
		}
	}
}

// orphans returns the objects in the destination that no application manages, if the project wants to know.
func (p *placement) orphans() []cluster.Node {
	watch := p.project.Spec.OrphanedResources
	if watch == nil {
		return nil
	}

	return slices.DeleteFunc(p.cluster.Orphans(p.application.Spec.Destination.Namespace), func(node cluster.Node) bool {
		return p.permits(node.Key) != nil || slices.ContainsFunc(watch.Ignore, func(rule message.OrphanedResourceKey) bool {
			return argocd.Matches(rule.Group, node.Key.Group) && argocd.Matches(cmp.Or(rule.Kind, "*"), node.Key.Kind) &&
				argocd.Matches(cmp.Or(rule.Name, "*"), node.Key.Name)
		})
	})
}

func (o *observation) noteUnsupported() {
	if o.application.Spec.SourceHydrator != nil {
		o.note(unsupportedWarning, "spec.sourceHydrator is not acted on: nothing is hydrated or pushed, "+
			"and its syncSource is deployed as it stands")
	}

	if gjson.Get(o.application.Metadata.Annotations[argocd.HarnessAnnotation], "ksonnet").Exists() {
		o.note(unsupportedWarning, "ksonnet is not acted on: the source is rendered as if it had no such options")
	}
}

// keepTimes dates what has changed since the stored status, and leaves the rest with the times that it had.
func keepTimes(observed, stored *message.ApplicationStatus) {
	if observed.Health.LastTransitionTime = now(); observed.Health.Status == stored.Health.Status {
		observed.Health.LastTransitionTime = stored.Health.LastTransitionTime
	}

	for i := range observed.Conditions {
		condition := &observed.Conditions[i]
		condition.LastTransitionTime = now()

		for _, earlier := range stored.Conditions {
			if earlier.Type == condition.Type && earlier.Message == condition.Message {
				condition.LastTransitionTime = earlier.LastTransitionTime
			}
		}
	}
}
