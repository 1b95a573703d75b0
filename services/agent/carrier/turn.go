package carrier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
)

// turn is one pass over one project.
type turn struct {
	*Carrier
	*memory
	cargo

	// record is the attachment's, and instance what the project's objects are tracked as.
	record   *kinds.Record
	instance string

	cluster *cluster.Cluster
	// live is what the cluster has of the project's and at the names that it wants, the turn's own writes included.
	live map[manifest.Key]*manifest.Object
}

func (t *turn) run(ctx context.Context, clusters *cluster.Pool) error {
	var err error

	switch _, attached := attachment.Of(t.view, t.to.Name); {
	case attached:
		err = t.carry(ctx, clusters)
	case t.record.Deleting && slices.Contains(t.to.Finalizers, attachment.Finalizer):
		err = t.leave(ctx, clusters)
	}

	if err == nil || ctx.Err() != nil {
		return err
	}

	return t.explain(ctx, err)
}

func (t *turn) carry(ctx context.Context, clusters *cluster.Pool) error {
	if err := t.enter(ctx, clusters); err != nil {
		return err
	}

	items := t.items()

	var (
		wanted   []*manifest.Object
		failures []error
		err      error
	)

	for _, item := range items {
		wanted = append(wanted, item.wishes()...)
	}

	if t.live, err = t.cluster.Live(ctx, t.instance, wanted); err != nil {
		return unreachable(err)
	}

	before := t.applied
	t.applied = map[manifest.Key]applied{}

	// One object's failure holds up no other.
	for _, item := range items {
		failures = append(failures, t.settle(ctx, item, before[item.key]))
	}

	failures = append(failures, t.prune(ctx, items))

	if err := t.report(ctx, items); err != nil {
		return err
	}

	return errors.Join(append(failures, t.releaseTasks(ctx, items))...)
}

func (t *turn) isOurs(live *manifest.Object) bool {
	return live != nil && t.tracker.Owner(live) == t.instance
}

// report sends what decklog does not show yet.
func (t *turn) report(ctx context.Context, items []*item) error {
	var (
		summary = &attachment.Summary{Ready: true, Reason: "Carried"}
		news    []attachment.Observation
	)

	for _, item := range items {
		if item.record == nil {
			continue
		}

		if problem := cmp.Or(item.seen.Refusal, item.seen.Hindrance); problem != nil {
			summary.Problems = append(summary.Problems, *problem)
		}

		if item.seen.Refusal == nil && item.object != nil {
			summary.Carried++
		}

		if !item.isUnsettled && item.seen.IsNews(item.record) {
			news = append(news, item.seen)
		}
	}

	if count := len(summary.Problems); count > 0 {
		first := summary.Problems[0]
		summary.Ready, summary.Reason = false, "Problems"
		summary.Message = fmt.Sprintf("%s %s: %s", first.Kind, first.Name, first.Message)

		if count > 1 {
			summary.Message += fmt.Sprintf(" (and %d more)", count-1)
		}

		summary.Problems = summary.Problems[:min(count, attachment.MaxProblems)]
	}

	return t.send(ctx, attachment.Report{Summary: summary}, news)
}

func (t *turn) send(ctx context.Context, report attachment.Report, news []attachment.Observation) error {
	report.UID, report.Generation = t.record.UID, t.to.Generation

	if len(news) == 0 && report.IsNews(t.record) {
		return t.link.ReportProject(ctx, t.to.Name, &report)
	}

	for part := range slices.Chunk(news, attachment.MaxObservations) {
		report.Observations = part

		if err := t.link.ReportProject(ctx, t.to.Name, &report); err != nil {
			return err
		}
	}

	return nil
}

// explain puts a failure of the whole project into the attachment's status, and returns it if it is worth a retry soon.
func (t *turn) explain(ctx context.Context, failure error) error {
	blocked, is := errors.AsType[*blockedError](failure)
	if !is {
		return failure
	}

	summary := &attachment.Summary{Reason: blocked.reason, Message: tidy(blocked.Error())}

	if blocked.reason == reasonUnreachable {
		// The wording differs from one attempt to the next, and would be an event each time.
		ready := meta.FindStatusCondition(t.to.Status.Conditions, attachment.Ready)
		if ready != nil && ready.Reason == blocked.reason {
			summary.Message = ready.Message
		}

		return errors.Join(failure, t.send(ctx, attachment.Report{Summary: summary}, nil))
	}

	// Pods that were carried may still run, and a rollout must not take them for stopped.
	if blocked.reason != reasonNoNamespace && slices.Contains(t.to.Finalizers, attachment.Finalizer) {
		return t.send(ctx, attachment.Report{Summary: summary}, nil)
	}

	// Members cannot read the attachment, and are not told of the cluster's names.
	var news []attachment.Observation

	for _, item := range t.items() {
		item.refuse(blocked.reason, "the project has no usable destination: its administrator can see why in the attachment")

		if item.record != nil {
			item.seen.Pods = &attachment.Pods{}
			item.seen.Pods.Status.ObservedGeneration = item.record.Get("metadata.generation").Int()

			if item.seen.IsNews(item.record) {
				news = append(news, item.seen)
			}
		}
	}

	return t.send(ctx, attachment.Report{Summary: summary}, news)
}
