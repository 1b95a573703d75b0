package agent

import (
	"context"
	"slices"
	"time"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/compare"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/render"
	"github.com/decklog/decklog/services/agent/syncer"
)

// The values of status.sync.status.
const (
	synced    = "Synced"
	outOfSync = "OutOfSync"
	unknown   = "Unknown"
)

// observation is an application's spec, compared with its cluster.
type observation struct {
	// placement has no project if the application could not be placed.
	*placement

	rendered  *render.Result
	resources []compare.Resource
	// failure is why the comparison is not whole. The resources then have no desired side, and prove nothing.
	failure error
	status  message.ApplicationStatus
}

func (t *turn) observe(ctx context.Context) *observation {
	seen := t.subject.observe(ctx, t.notBefore, t.hard)
	t.hard = false

	return seen
}

func (s *subject) observe(ctx context.Context, notBefore time.Time, hard bool) *observation {
	o := &observation{status: message.ApplicationStatus{
		ControllerNamespace: s.Namespace,
		Sync:                message.SyncStatus{Status: unknown, ComparedTo: s.comparedTo()},
		Health:              message.Health{Status: health.Unknown},
	}}

	if o.placement, o.failure = s.place(ctx); o.failure != nil {
		o.placement = &placement{subject: s}
	} else {
		o.failure = o.compareSources(ctx, wanted{sources: argocd.SourcesOf(&s.application.Spec), notBefore: notBefore, hard: hard})
	}

	if o.failure != nil {
		o.describeFailure(ctx)
	} else {
		o.describeSync()
		o.describeResources()
	}

	o.noteUnsupported()

	return o
}

func (s *subject) comparedTo() message.ComparedTo {
	spec := &s.application.Spec
	compared := message.ComparedTo{Destination: spec.Destination, IgnoreDifferences: spec.IgnoreDifferences}

	if argocd.HasSources(spec) {
		compared.Sources = spec.Sources
	} else {
		compared.Source = argocd.SourcesOf(spec)[0]
	}

	return compared
}

func (o *observation) compareSources(ctx context.Context, want wanted) (err error) {
	if err := argocd.CheckSources(&o.application.Spec); err != nil {
		return invalidSpecError{err}
	}

	if o.rendered, err = o.render(ctx, want); err != nil {
		return err
	}

	desired, repeated, err := o.prepare(o.rendered.Objects)
	if err != nil {
		return err
	}

	o.noteEach(repeatedWarning, "These resources appear more than once, and the last of each counts", repeated)
	o.noteExcluded(desired)
	o.resources, err = o.compare(ctx, desired)

	return err
}

// describeFailure still tells how the deployed objects are doing, if the cluster can say.
func (o *observation) describeFailure(ctx context.Context) {
	if isInvalidSpec(o.failure) {
		o.note(invalidSpecCondition, o.failure.Error())
	} else {
		o.note(comparisonError, o.failure.Error())
	}

	if o.resources = nil; o.cluster != nil {
		if deployed, err := o.compare(ctx, nil); err == nil {
			o.resources = deployed
			o.describeResources()

			return
		}
	}

	for _, resource := range o.application.Status.Resources {
		resource.Status, resource.Health, resource.RequiresPruning = unknown, nil, false
		o.status.Resources = append(o.status.Resources, resource)
	}
}

func (o *observation) describeSync() {
	sync := &o.status.Sync

	if argocd.HasSources(&o.application.Spec) {
		sync.Revisions, o.status.SourceTypes = o.rendered.Revisions, o.rendered.Types
	} else {
		sync.Revision, o.status.SourceType = o.rendered.Revisions[0], o.rendered.Types[0]
	}

	sync.Status = synced
	if slices.ContainsFunc(o.resources, func(resource compare.Resource) bool { return !resource.InSync() }) {
		sync.Status = outOfSync
	}
}

func (o *observation) describeResources() {
	var roots []manifest.Key

	for i := range o.resources {
		resource := &o.resources[i]

		// Hooks come and go, and are in the result of the sync that ran them.
		if resource.Hook {
			continue
		}

		if o.status.Resources = append(o.status.Resources, o.statusOf(resource)); resource.Live != nil {
			roots = append(roots, resource.Key)
		}

		o.status.Summary.IsAppOfApps = o.status.Summary.IsAppOfApps || resource.Key.GroupKind == manifest.Application
	}

	if o.failure == nil || len(roots) > 0 {
		o.status.Health.Status = o.health()
	}

	o.summarise(roots)
	o.noteStrangers()
}

func (o *observation) statusOf(resource *compare.Resource) message.ResourceStatus {
	key, object := resource.Key, resource.Desired
	if object == nil {
		object = resource.Live
	}

	status := message.ResourceStatus{
		Group: key.Group, Version: object.GroupVersionKind().Version, Kind: key.Kind, Namespace: key.Namespace, Name: key.Name,
		Status: outOfSync, SyncWave: int64(manifest.Wave(object)), Health: &message.Health{Status: health.Missing},
		RequiresPruning: resource.Desired == nil && o.failure == nil,
		RequiresDeletionConfirmation: slices.ContainsFunc(manifest.Options(object), func(option string) bool {
			return option == "Delete=confirm" || option == "Prune=confirm" && resource.Desired == nil
		}),
	}

	if resource.Live != nil {
		status.Health = health.Of(resource.Live)
	}

	switch {
	case o.failure != nil || o.permits(key) != nil:
		status.Status = unknown
	case resource.Desired != nil && resource.InSync():
		status.Status = synced
	}

	return status
}

// health is that of the worst resource. A missing one counts only if all are.
func (o *observation) health() string {
	worst, found, missing := health.Healthy, false, false

	for _, resource := range o.resources {
		switch {
		case resource.Hook:
		case resource.Live == nil:
			missing = true
		case o.isItself(resource.Key), manifest.Annotation(resource.Live, "argocd.argoproj.io/ignore-healthcheck") == "true":
			found = true
		default:
			if found = true; health.Of(resource.Live) != nil {
				worst = health.Worse(worst, health.Of(resource.Live).Status)
			}
		}
	}

	if missing && !found {
		return health.Missing
	}

	return worst
}

// isItself finds an application that manages itself, whose health would otherwise feed on its own.
func (o *observation) isItself(key manifest.Key) bool {
	return key == manifest.Key{GroupKind: manifest.Application, Namespace: o.record.Key.Namespace, Name: o.record.Key.Name}
}

func (o *observation) summarise(roots []manifest.Key) {
	summary := &o.status.Summary

	for _, node := range o.cluster.Tree(roots) {
		summary.Images, summary.ExternalURLs = append(summary.Images, node.Images...), append(summary.ExternalURLs, node.URLs...)
	}

	slices.Sort(summary.Images)
	slices.Sort(summary.ExternalURLs)
	summary.Images, summary.ExternalURLs = slices.Compact(summary.Images), slices.Compact(summary.ExternalURLs)
}

// into adds the observation to a report, with the finalizers that the manifests' delete hooks call for.
func (o *observation) into(report *argocd.Report) *argocd.Report {
	report.Observed, report.Hold, report.Release = &o.status, nil, nil
	if o.failure != nil || o.record.Deleting {
		return report
	}

	held, needed := o.application.Metadata.Finalizers, syncer.Finalizers(o.resources)

	for _, finalizer := range needed {
		if !slices.Contains(held, finalizer) {
			report.Hold = append(report.Hold, finalizer)
		}
	}

	for _, finalizer := range held {
		if argocd.IsHookFinalizer(finalizer) && !slices.Contains(needed, finalizer) {
			report.Release = append(report.Release, finalizer)
		}
	}

	return report
}
