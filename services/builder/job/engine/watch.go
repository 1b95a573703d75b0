package engine

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"
)

// weighInterval is long, since the engine walks a container's files to weigh it.
const weighInterval = 10 * time.Second

// watch holds the container that is running to the limits which the engine cannot be asked for in advance: it has no
// quota for files on most disks, and takes no limit on processes for a Dockerfile's steps.
type watch struct {
	client  *client.Client
	box     Box
	end     context.CancelCauseFunc
	running atomic.Pointer[string]
}

// startWatch returns a context that ends if the container's files outgrow the box. The caller ends the watch.
func startWatch(ctx context.Context, engine *client.Client, box Box) (context.Context, *watch) {
	ctx, end := context.WithCancelCause(ctx)
	w := &watch{client: engine, box: box, end: end}

	go func() {
		for due := time.Tick(weighInterval); ctx.Err() == nil; {
			select {
			case <-due:
				if w.isOverweight(ctx) {
					end(fmt.Errorf("its files exceed the limit of %d bytes", box.Disk))
				}
			case <-ctx.Done():
			}
		}
	}()

	return ctx, w
}

func (w *watch) isOverweight(ctx context.Context) bool {
	id := w.running.Load()
	if id == nil {
		return false
	}

	found, err := w.client.ContainerInspect(ctx, *id, client.ContainerInspectOptions{Size: true})

	return err == nil && found.Container.SizeRootFs != nil && *found.Container.SizeRootFs > w.box.Disk
}

// adopt takes on a container that the engine has made for a step, and is about to start. A step's output can pass for
// the engine's word, so an id that leads nowhere changes nothing.
func (w *watch) adopt(ctx context.Context, id string) {
	_, err := w.client.ContainerUpdate(ctx, id, client.ContainerUpdateOptions{
		Resources: &container.Resources{PidsLimit: &w.box.Processes},
	})
	if !errdefs.IsNotFound(err) {
		w.running.Store(&id)
	}
}

// causeOf prefers the reason for which work was ended to what that made of it.
func causeOf(ctx context.Context, err error) error {
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}

	return err
}
