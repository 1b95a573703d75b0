// Package carrier keeps the objects of attached projects in their clusters, and reports what becomes of them there.
//
// It knows no strategy and stores nothing. Each [turn] compares all of one project with its namespace, makes up the
// difference, and reports only what decklog does not show yet. So a crash loses nothing, and an idle project costs no event.
package carrier

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/services/agent/cluster"
	"github.com/decklog/decklog/services/agent/manifest"
	"github.com/decklog/decklog/services/agent/uplink"
)

const (
	workers = 8
	// revisit tries again what a cluster has refused, and keeps the pool watching.
	revisit               = 30 * time.Second
	firstRetry, lastRetry = 50 * time.Millisecond, 5 * time.Second
	// instancePrefix begins the name under which a project's objects are tracked. No application's has a slash.
	instancePrefix = "project/"
)

// Carrier serves the attachments of one control namespace, for as long as its agent acts.
type Carrier struct {
	link    *uplink.Link
	control string
	tracker manifest.Tracker

	// queue hands each project to one worker at a time, which alone then uses its [memory].
	queue     workqueue.TypedRateLimitingInterface[string]
	memories  sync.Map
	following sync.WaitGroup
}

// memory saves a project's next turn work. Losing it costs requests, and nothing else.
type memory struct {
	applied   map[manifest.Key]applied
	followers map[string]*follower
}

// New returns a carrier that notes changes, and acts on them once it is run.
func New(link *uplink.Link, controlNamespace string, tracker manifest.Tracker) *Carrier {
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[string](firstRetry, lastRetry)

	return &Carrier{
		link: link, control: controlNamespace, tracker: tracker, queue: workqueue.NewTypedRateLimitingQueue(retries),
	}
}

// Run works until ctx ends.
func (c *Carrier) Run(ctx context.Context, clusters *cluster.Pool) {
	var working sync.WaitGroup

	context.AfterFunc(ctx, c.queue.ShutDown)
	c.reviewAll()

	for range workers {
		working.Go(func() {
			for project, stopped := c.queue.Get(); !stopped; project, stopped = c.queue.Get() {
				c.take(ctx, clusters, project)
				c.queue.Done(project)
			}
		})
	}

	working.Wait()
	c.following.Wait()
}

// Changed notes that an object in decklog has, and reports whether that concerns attached projects alone.
func (c *Carrier) Changed(key events.Key) bool {
	project := key.Namespace
	if project == "" {
		project = key.Name
	}

	if project == c.control {
		c.reviewAll() // it may be a cluster's registration

		return false
	}

	c.queue.Add(project)

	return true
}

// Drifted notes that an object of an instance has changed in a cluster, and reports whether that instance is a project.
func (c *Carrier) Drifted(instance string) bool {
	rest, isProject := strings.CutPrefix(instance, instancePrefix)
	if project, _, _ := strings.Cut(rest, "/"); isProject {
		c.queue.Add(project)
	}

	return isProject
}

func (c *Carrier) reviewAll() {
	for record := range c.link.View().Scan(kinds.Query{Scope: events.Scope{Resource: attachment.Attachments}}) {
		c.queue.Add(record.Key.Name)
	}
}

func (c *Carrier) take(ctx context.Context, clusters *cluster.Pool, project string) {
	view := c.link.View()
	held, _ := c.memories.LoadOrStore(project, &memory{followers: map[string]*follower{}})
	kept := held.(*memory)

	record := view.Get(attachment.Key(project))
	if record == nil || ctx.Err() != nil {
		kept.stopFollowing(func(string) bool { return true })
		c.memories.Delete(project)
		c.queue.Forget(project)

		return
	}

	to := kinds.Parsed[attachment.Attachment](record)
	t := &turn{
		Carrier: c, memory: kept, cargo: cargo{view, to, view.RecoveredAt()}, record: record,
		instance: instancePrefix + project + "/" + to.Spec.ProjectUID,
	}

	if err := t.run(ctx, clusters); err != nil && ctx.Err() == nil {
		// The first failures are mostly races with the cluster's own controllers.
		if c.queue.NumRequeues(project) == 3 {
			slog.WarnContext(ctx, "cannot carry a project; will keep trying", "project", project, "error", err)
		}

		c.queue.AddRateLimited(project)

		return
	}

	c.queue.Forget(project)
	c.queue.AddAfter(project, revisit)
}
