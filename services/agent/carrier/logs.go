package carrier

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/agent/manifest"
)

const (
	// lastCopyTimeout bounds how long a log that cannot be had holds up a rollout.
	lastCopyTimeout = 30 * time.Second
	// uploadGap gathers lines, so that a talkative pod is not a request for each.
	uploadGap = 100 * time.Millisecond
)

// follower copies a task's log. Each starts from the first byte, since a gateway passes over what it has.
type follower struct {
	// isLast means that it began after the pod had ended.
	isLast bool
	stop   context.CancelFunc
	done   chan struct{}
}

func (f *follower) isDone() bool {
	select {
	case <-f.done:
		return true
	default:
		return false
	}
}

// follow sees that a pod's log is being copied, and reports whether all that can be had of an ended pod's has been.
func (t *turn) follow(ctx context.Context, controller *kinds.Record, pod manifest.Key, hasEnded bool) bool {
	if current := t.followers[pod.Name]; current != nil {
		if current.isLast || !hasEnded && !current.isDone() {
			return current.isLast && current.isDone()
		}

		current.stop()
	}

	ctx, stop := context.WithCancel(ctx)
	started := &follower{isLast: hasEnded, stop: stop, done: make(chan struct{})}
	t.followers[pod.Name] = started

	t.following.Go(func() {
		defer stop()

		if !hasEnded {
			_ = t.copyLog(ctx, controller, pod, true) // the last copy makes up for a failure

			close(started.done)

			return
		}

		defer time.AfterFunc(lastCopyTimeout, stop).Stop()

		if err := t.copyLog(ctx, controller, pod, false); err != nil {
			slog.WarnContext(ctx, "cannot upload all of a task's log", "project", t.to.Name, "task", pod.Name, "error", err)
		}

		close(started.done)
		t.queue.Add(t.to.Name)
	})

	return false
}

func (t *turn) copyLog(ctx context.Context, controller *kinds.Record, pod manifest.Key, follow bool) error {
	stream, err := t.cluster.Logs(ctx, pod, &corev1.PodLogOptions{Follow: follow})
	if err != nil {
		return err
	}
	defer stream.Close()

	limited, buffer := io.LimitReader(stream, kinds.MaxLogBytes), make([]byte, link.PartBytes)

	for offset, gaps := int64(0), time.Tick(uploadGap); ; {
		var size int

		if follow {
			<-gaps

			size, err = limited.Read(buffer)
		} else {
			size, err = io.ReadFull(limited, buffer)
		}

		if size > 0 {
			if err := t.link.AppendTaskLog(ctx, controller, pod.Name, offset, buffer[:size]); err != nil {
				return err
			}
		}

		if offset += int64(size); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func (m *memory) stopFollowing(isUnwanted func(pod string) bool) {
	for pod, current := range m.followers {
		if isUnwanted(pod) {
			current.stop()
			delete(m.followers, pod)
		}
	}
}
