package servers

import (
	"context"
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

// Process is a child whose output goes to a file, which errors quote.
type Process struct {
	command *exec.Cmd
	logFile string
	exited  chan struct{}
	outcome error // readable once exited is closed
}

// startProcess runs program with this process's environment, logging to a file in dir.
func startProcess(ctx context.Context, dir, program string, args ...string) (*Process, error) {
	// Cancelling would kill the child, which has to outlive its start and then drain.
	command := exec.CommandContext(context.WithoutCancel(ctx), program, args...) //nolint:gosec // A server under test.
	command.SysProcAttr = endWithParent()
	return Launch(command, filepath.Join(dir, filepath.Base(program)+".log"))
}

// Launch starts a command, and appends to a file whatever output is not already spoken for.
func Launch(command *exec.Cmd, logFile string) (*Process, error) {
	output, err := os.OpenFile(filepath.Clean(logFile), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open a log for %s: %w", command.Path, err)
	}
	defer output.Close()

	if command.Stderr = output; command.Stdout == nil {
		command.Stdout = output
	}
	if err := command.Start(); err != nil {
		return nil, fmt.Errorf("start %s: %w", command.Path, err)
	}
	p := &Process{command: command, logFile: logFile, exited: make(chan struct{})}
	go func() {
		p.outcome = command.Wait()
		close(p.exited)
	}()
	return p, nil
}

// Await polls, since another program offers no signal, until ready returns nil.
// It gives up at once if the process ends.
func (p *Process) Await(ctx context.Context, ready func(context.Context) error) error {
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

// Stop asks the process to drain, and fails unless it ends cleanly and in time.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
		if p.outcome != nil {
			return p.failure(p.outcome)
		}
		return nil
	case <-time.After(stopTimeout):
		p.Kill()
		return p.failure(fmt.Errorf("still running %s after SIGTERM", stopTimeout))
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal syscall.Signal) {
	_ = p.command.Process.Signal(signal) // fails only if the process has ended already
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} {
	return p.exited
}

// Kill is kill -9. It returns once the process has ended.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

func idsOf(processes []*Process) []int {
	ids := make([]int, len(processes))
	for i, process := range processes {
		ids[i] = process.command.Process.Pid
	}
	return ids
}

func (p *Process) failure(cause error) error {
	return fmt.Errorf("%s: %w; its log ends:\n%s", filepath.Base(p.command.Path), cause, p.LogTail())
}

// LogTail returns the last of what the process has printed.
func (p *Process) LogTail() string {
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
