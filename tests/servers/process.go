package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	probeEvery   = 50 * time.Millisecond
	logTailBytes = 4000
)

// process is a child whose output goes to a file, which errors quote.
type process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
	outcome error // readable once exited is closed
}

// startProcess runs program with this process's environment, logging to a file in dir.
func startProcess(ctx context.Context, dir, program string, args ...string) (*process, error) {
	logFile := filepath.Join(dir, filepath.Base(program)+".log")
	output, err := os.OpenFile(filepath.Clean(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open a log for %s: %w", program, err)
	}
	defer output.Close()

	// Cancelling would kill the child, which has to outlive its start and then drain.
	command := exec.CommandContext(context.WithoutCancel(ctx), program, args...) //nolint:gosec // A server under test.
	command.Stdout, command.Stderr = output, output
	command.SysProcAttr = endWithParent()
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", program, err)
	}
	p := &process{command: command, logFile: logFile, exited: make(chan struct{})}
	go func() {
		p.outcome = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// await polls, since another program offers no signal, until ready returns nil.
// It gives up at once if the process ends.
func (p *process) await(ctx context.Context, ready func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-ticker.C:
		case <-p.exited:
			return p.failure(fmt.Errorf("ended before it was ready (%s)", p.command.ProcessState))
		case <-ctx.Done():
			return p.failure(fmt.Errorf("never became ready: %w", err))
		}
	}
}

// stop asks the process to drain, and fails unless it ends cleanly and in time.
func (p *process) stop() error {
	if err := p.command.Process.Signal(syscall.SIGTERM); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal %s: %w", p.command.Path, err)
	}
	select {
	case <-p.exited:
		if p.outcome != nil {
			return p.failure(p.outcome)
		}
		return nil
	case <-time.After(stopTimeout):
		p.kill()
		return p.failure(fmt.Errorf("still running %s after SIGTERM", stopTimeout))
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill() // fails only if the process has ended already
	<-p.exited
}

func (p *process) failure(cause error) error {
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.command.Path), cause, p.logTail())
}

func (p *process) logTail() string {
	log, err := os.ReadFile(p.logFile)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTailBytes):])
}

// freePorts finds distinct loopback ports for programs that cannot report one they chose.
func freePorts(ctx context.Context, count int) ([]int, error) {
	var ports []int
	for range count {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer listener.Close() // held until all are chosen, so that none is chosen twice
		address, ok := listener.Addr().(*net.TCPAddr)
		if !ok {
			return nil, fmt.Errorf("find a free port: %s is no TCP address", listener.Addr())
		}
		ports = append(ports, address.Port)
	}
	return ports, nil
}
