package deploy_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/typed"
)

// broken is an image whose pods never become available.
const broken = "shop:broken"

// cluster stands for an agent and all that is behind it. Nothing happens there, and no time passes, but by a call.
type cluster struct {
	world

	copies map[string]*carried
	// due is when the config last asked to be woken.
	due time.Time
	// lingering keeps pods terminating.
	lingering bool
	// observe, if set, is called after each change to the pods.
	observe func()
}

// carried is a ReplicationController as the cluster has it.
type carried struct {
	generation                       int64
	image                            string
	scale, starting, serving, ending int32
	trouble                          string
}

func (c *carried) pods() int32 { return c.starting + c.serving }

// attached returns a cluster on which the first version of a config has been rolled out as far as it goes by itself.
func attached(t *testing.T, spec string) *cluster {
	t.Helper()

	c := &cluster{world: newWorld(t), copies: map[string]*carried{}}
	c.Now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	c.attach()
	c.Must(c.Create(deploy.Configs, "default", manifest("shop:1", spec)))
	c.run(time.Minute)

	return c
}

func (w world) attach() {
	w.t.Helper()
	w.Must(w.Create(attachment.Attachments, "", "{metadata: {name: default}, spec: {namespace: shop}}"))
}

func (c *cluster) setImage(pullSpec string) {
	c.t.Helper()
	c.Must(c.Patch(web, fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":%q}]}}}}`, pullSpec)))
}

func (c *cluster) setScale(replicas int) {
	c.t.Helper()
	c.Must(c.Patch(web, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas), "scale"))
}

func (c *cluster) retry(number int) {
	c.t.Helper()
	c.Must(c.Patch(controller(number), `{"metadata":{"annotations":{"openshift.io/deployment.phase":"New",
		"openshift.io/deployment.cancelled":null,"openshift.io/deployment.status-reason":null}}}`))
}

// decide takes steps as the controller would, each for the latest event.
func (c *cluster) decide() {
	c.t.Helper()

	for range 20 {
		before := len(c.Log)
		result := c.Do(events.Command{Action: events.Reconcile, Target: web, Cause: c.Position})

		if c.Must(result); len(c.Log) == before {
			c.due = result.Due

			return
		}
	}

	c.t.Fatal("the steps do not end")
}

func (c *cluster) read(name string) *corev1.ReplicationController {
	return typed.Read[corev1.ReplicationController](c.Get(events.Key{Resource: controllers, Namespace: "default", Name: name}))
}

func (c *cluster) putStatus(rc *corev1.ReplicationController) {
	c.t.Helper()

	body, err := json.Marshal(rc)
	if err != nil {
		c.t.Fatal(err)
	}

	c.Must(c.Do(events.Command{
		Action: events.Replace, Target: events.Key{Resource: controllers, Namespace: "default", Name: rc.Name},
		Subresource: kinds.StatusSubresource, Payload: body,
	}))
}

// carry applies a controller, reports it and then makes or removes its pods. As in Kubernetes, the first report of a
// new scale has the counts from before it.
func (c *cluster) carry(name string) {
	c.t.Helper()

	rc := c.read(name)
	if c.copies[name] == nil {
		c.copies[name] = &carried{image: rc.Spec.Template.Spec.Containers[0].Image}
	}

	there := c.copies[name]
	if there.generation = rc.Generation; !task.IsLent(rc) {
		there.scale = *rc.Spec.Replicas
	}

	status := corev1.ReplicationControllerStatus{
		ObservedGeneration: there.generation, Replicas: there.pods(), ReadyReplicas: there.serving, AvailableReplicas: there.serving,
	}
	if there.trouble != "" {
		status.Conditions = []corev1.ReplicationControllerCondition{
			{Type: corev1.ReplicationControllerReplicaFailure, Status: corev1.ConditionTrue, Reason: there.trouble, Message: "not here"},
		}
	}

	if there.trouble != "" || fmt.Sprint(status) != fmt.Sprint(rc.Status) || task.Leaving(rc) != int(there.ending) {
		rc.Status = status
		task.RecordLeaving(rc, int(there.ending))
		c.putStatus(rc)
	}

	if excess := there.pods() - there.scale; excess > 0 {
		unready := min(excess, there.starting)
		there.starting, there.serving, there.ending = there.starting-unready, there.serving-excess+unready, there.ending+excess
	} else if there.trouble == "" {
		there.starting -= excess
	}

	if c.observe != nil {
		c.observe()
	}
}

// ripen has one of a controller's pods become available, and one finish terminating.
func (c *cluster) ripen(there *carried) {
	if there.starting > 0 && there.image != broken {
		there.starting, there.serving = there.starting-1, there.serving+1
	}

	if there.ending > 0 && !c.lingering {
		there.ending--
	}
}

// run lets everything happen that does within a time. The clock moves only to when the config asked to be woken.
func (c *cluster) run(period time.Duration) {
	c.t.Helper()

	for end := c.Now.Add(period); ; {
		before := fmt.Sprint(len(c.Log), c.state())
		c.decide()

		for _, record := range c.controllers() {
			c.carry(record.Key.Name)
			c.ripen(c.copies[record.Key.Name])
		}

		switch {
		case before != fmt.Sprint(len(c.Log), c.state()):
		case c.due.IsZero() || c.due.After(end):
			c.Now = end

			return
		case !c.due.After(c.Now):
			c.t.Fatalf("at %v the config asked to be woken at %v", c.Now, c.due)
		default:
			c.Now = c.due
		}
	}
}

func (c *cluster) state() (all []carried) {
	for _, record := range c.controllers() {
		if there := c.copies[record.Key.Name]; there != nil {
			all = append(all, *there)
		}
	}

	return all
}

func (c *cluster) count() (existing, serving int32) {
	for _, there := range c.copies {
		existing, serving = existing+there.pods(), serving+there.serving
	}

	return existing, serving
}

// keepsWithin fails the test whenever, from now on, too few pods serve or too many exist.
func (c *cluster) keepsWithin(floor, ceiling int32) {
	c.observe = func() {
		if existing, serving := c.count(); serving < floor || existing > ceiling {
			c.t.Fatalf("%d pods exist and %d serve, want at most %d and at least %d: %+v", existing, serving, ceiling, floor, c.state())
		}
	}
}

// wants checks which task the second version asks for, if any, and returns it.
func (c *cluster) wants(name string) (wanted task.Task) {
	c.t.Helper()

	tasks, err := task.Wanted(c.read(controller(2).Name))
	if len(tasks) > 0 {
		wanted = tasks[0]
	}

	if err != nil || wanted.Name != name {
		c.t.Fatalf("version 2 asks for the task %q (%v), want %q", wanted.Name, err, name)
	}

	return wanted
}

// finish ends a task of the second version that must be wanted, and lets no time pass.
func (c *cluster) finish(name string, phase corev1.PodPhase) {
	c.t.Helper()
	c.wants(name)

	rc := c.read(controller(2).Name)
	task.Record(rc, name, task.Progress{Phase: phase, Message: "exit code 3"})
	c.putStatus(rc)
	c.run(0)
}

// says takes the second version's log, with the name of each artifact in brackets.
func (c *cluster) says(want ...string) {
	c.t.Helper()

	parts := c.Registry.Must(deploy.Configs).Log.Parts(c.Get(controller(2)))
	got := make([]string, 0, len(parts))

	for _, part := range parts {
		if part.Artifact != "" {
			part.Line = "[" + part.Artifact + "]"
		}

		got = append(got, strings.TrimSpace(part.Line))
	}

	if !slices.Equal(got, want) {
		c.t.Errorf("the log is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (c *cluster) failedBecause(why string) {
	c.t.Helper()
	c.shows(web, progress+"reason", "ProgressDeadlineExceeded", progress+"status", "False")

	if message := c.Get(web).Get(progress + "message").Str; !strings.HasSuffix(message, "has failed progressing: "+why) {
		c.t.Errorf("the condition says %q, want it to end in %q", message, why)
	}
}
