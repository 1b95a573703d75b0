package local

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// command prepares one of Postgres's programs to run under the account.
func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...) //nolint:gosec // The program is the Postgres that was found.
	// Interrupted, not killed, initdb waits for its own children.
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGINT) }
	// A borrowed account may be unable to enter our working directory.
	cmd.Dir = "/"
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "PG") || strings.HasPrefix(entry, "DECKLOG_")
	}), "LC_ALL=C")
	// In a process group of its own, Postgres does not hear Ctrl-C, and so
	// stays up while the services drain.
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential, Setpgid: true}
	stopWithParent(cmd.SysProcAttr)
	return cmd
}

// commandIn is command for a program that works on a data directory. The
// program and its children inherit the open directory, and with it any lock.
func (a account) commandIn(ctx context.Context, dir *os.File, program string, args ...string) *exec.Cmd {
	path := dir.Name()
	if a.borrowed() {
		path = inheritedDirectory
	}
	cmd := a.command(ctx, program, append([]string{"-D", path}, args...)...)
	cmd.ExtraFiles = []*os.File{dir}
	return cmd
}

// process is a running child.
type process struct {
	*os.Process

	exited chan struct{}
	// err is the result of waiting. It may be read once exited is closed.
	err error
}

// spawn starts cmd from a thread that lives as long as the child does. The
// kernel ties the parent-death signal to the thread, not to the process, and
// Go may retire any thread that is not locked.
func spawn(cmd *exec.Cmd) (*process, error) {
	child := &process{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		child.Process = cmd.Process
		started <- err
		if err == nil {
			child.err = cmd.Wait()
			close(child.exited)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return child, nil
}

// output runs cmd to its end and returns what it printed.
func output(cmd *exec.Cmd) (string, error) {
	var printed strings.Builder
	cmd.Stdout, cmd.Stderr = &printed, &printed
	child, err := spawn(cmd)
	if err != nil {
		return "", err
	}
	<-child.exited
	text := strings.TrimSpace(printed.String())
	if child.err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd.Path, child.err, text)
	}
	return text, nil
}
