//go:build linux

package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/decklog/decklog/tests/servers"
)

// member is a process of the cluster. It keeps its name, address and log when it is started again.
type member struct {
	*servers.Process

	name, address, logFile string
}

func (m *member) launch(ctx context.Context, command *exec.Cmd, ready func(context.Context) error) error {
	process, err := servers.Launch(command, m.logFile)
	if err == nil {
		m.Process = process
		err = m.Await(ctx, ready)
	}
	if err != nil {
		return fmt.Errorf("start %s: %w", m.name, err)
	}
	return nil
}

func (m *member) isRunning() bool {
	if m.Process == nil {
		return false
	}
	select {
	case <-m.Exited():
		return false
	default:
		return true
	}
}

// logged counts the occurrences of a text in the member's log.
func (m *member) logged(text string) (int, error) {
	log, err := os.ReadFile(m.logFile)
	return strings.Count(string(log), text), err
}

// child prepares a program that ends when this one does, even if it is paused then. Ctrl-C does not reach it.
func child(ctx context.Context, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(context.WithoutCancel(ctx), program, args...) //nolint:gosec // A server under test.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	// None of the caller's settings may point it at anything outside the cluster.
	command.Env = []string{}
	return command
}

// output runs a program to its end, and returns what it printed.
func output(command *exec.Cmd) (string, error) {
	var complaint strings.Builder
	command.Stderr = &complaint
	printed, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s%s", command.Path, err, printed, &complaint)
	}
	return strings.TrimSpace(string(printed)), nil
}

// get returns the body of a page that answers 200.
func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}
