package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/kinds/document"
)

const idleTime = time.Minute

var errClosed = errors.New("the agent is stopping")

func poolSize() int { return min(max(runtime.GOMAXPROCS(0), 2), 4) }

// pool lends out workers, each for one job at a time.
type pool struct {
	command  []string
	idleTime time.Duration
	slots    chan struct{}

	life    context.Context //nolint:containedctx // a worker outlives the caller that started it
	end     context.CancelFunc
	running sync.WaitGroup

	mutex sync.Mutex
	idle  []*worker // the last to be used comes last and is taken first, so that spare ones expire
}

func newPool(command []string) *pool {
	life, end := context.WithCancel(context.Background())

	return &pool{command: command, idleTime: idleTime, slots: make(chan struct{}, poolSize()), life: life, end: end}
}

func (p *pool) close() {
	p.mutex.Lock()
	p.end()
	p.mutex.Unlock()
	p.running.Wait()
}

func (p *pool) take(ctx context.Context) (*worker, error) {
	select {
	case p.slots <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()

	for len(p.idle) > 0 {
		w := p.idle[len(p.idle)-1]
		p.idle = slices.Delete(p.idle, len(p.idle)-1, len(p.idle))

		if w.expiry.Stop() && w.life.Err() == nil {
			return w, nil
		}
	}

	w, err := p.start()
	if err != nil {
		<-p.slots

		return nil, fmt.Errorf("starting a process to render in: %w", err)
	}

	return w, nil
}

func (p *pool) release(w *worker) {
	p.mutex.Lock()
	defer p.mutex.Unlock()

	if w.life.Err() == nil {
		w.expiry = time.AfterFunc(p.idleTime, w.kill)
		p.idle = append(p.idle, w)
	}

	<-p.slots
}

// worker is a process that runs [Work].
type worker struct {
	process *exec.Cmd
	jobs    io.Writer
	replies *jsontext.Decoder

	life   context.Context //nolint:containedctx // ends when the process is killed or found dead
	kill   context.CancelFunc
	gone   chan struct{}
	expiry *time.Timer
}

func (p *pool) start() (*worker, error) {
	switch {
	case p.life.Err() != nil:
		return nil, errClosed
	case len(p.command) == 0:
		return nil, errors.New("the agent was given no command for it")
	}

	w := &worker{gone: make(chan struct{})}
	w.life, w.kill = context.WithCancel(p.life)
	w.process = exec.CommandContext(w.life, p.command[0], p.command[1:]...) //nolint:gosec // decklog's own binary
	w.process.Env, w.process.SysProcAttr = []string{}, ownGroup()

	jobs, inError := w.process.StdinPipe()
	replies, outError := w.process.StdoutPipe()

	if err := errors.Join(inError, outError, w.process.Start()); err != nil {
		w.kill()

		return nil, err
	}

	w.jobs, w.replies = jobs, jsontext.NewDecoder(replies)

	p.running.Go(func() {
		_ = w.process.Wait() // how it ended is in ProcessState

		w.kill()
		close(w.gone)
	})

	return w, nil
}

// ask does one job. A worker that gives no reply is dead when it returns.
func (w *worker) ask(ctx context.Context, task *job) (*reply, error) {
	encoded, err := document.Encode(task)
	if err != nil {
		return nil, err
	}

	defer context.AfterFunc(ctx, w.kill)()

	var answer reply

	if _, err = w.jobs.Write(encoded); err == nil {
		err = json.UnmarshalDecode(w.replies, &answer)
	}

	if err == nil {
		return &answer, nil
	}

	w.kill()
	<-w.gone

	if w.process.ProcessState.ExitCode() == exitMemory {
		return nil, failure{fmt.Errorf("rendering needed more memory than the limit of %d MiB", task.Limits.Memory>>20)}
	}

	return nil, fmt.Errorf("the process that runs %s ended with %s", task.Tool, w.process.ProcessState)
}
