package main

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/decklog/decklog/tests/servers"
)

const commandRuns = 15

// startUpMedian times a command that does nothing: decklog's, or beside the peer, kubectl's.
func (t *target) startUpMedian(ctx context.Context) (float64, error) {
	return t.commandMedian(ctx, "help", []string{"--help"}, []string{"--help"})
}

// commandReadMedian times the smallest question that each program can ask about one Application.
func (t *target) commandReadMedian(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	name := applicationName(t.objects - 1)
	common := []string{"application/" + name, "--namespace=argocd", "--kubeconfig=" + t.administrator.Kubeconfig}
	return t.commandMedian(ctx, name, append([]string{"log", "--tail=1"}, common...),
		append([]string{"get", "--cache-dir=" + filepath.Join(t.scratch(), "cache")}, common...))
}

func (t *target) commandMedian(ctx context.Context, shows string, ofDecklog, ofKubectl []string) (float64, error) {
	program, err := servers.Binary()
	args := ofDecklog
	if _, ok := t.server.(*servers.Peer); ok {
		program, err = servers.Tool("kubectl")
		args = ofKubectl
	}
	if err != nil {
		return 0, err
	}
	var spent cost
	defer func() { t.cost = spent }() // The program is what is measured here, not the server.

	return t.medianOf(commandRuns, func() (time.Duration, error) {
		command := exec.CommandContext(ctx, program, args...) //nolint:gosec // It is the program under test.
		began := time.Now()
		output, err := command.CombinedOutput()
		took := time.Since(began)
		if err != nil || !bytes.Contains(output, []byte(shows)) {
			return 0, fmt.Errorf("%s ended with %s, and was to print %q: %.300s", command, command.ProcessState, shows, output)
		}
		used := command.ProcessState.UserTime() + command.ProcessState.SystemTime()
		spent = spent.plus(cost{seconds: used.Seconds(), operations: 1})
		return took, nil
	})
}
