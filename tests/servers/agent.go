package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Agent is a running `decklog agent` for the namespace argocd, or a `decklog builder`, with a token and a cache of its own.
type Agent struct {
	*Process

	dir string
}

// StartAgent starts an agent as an administrator of the gateway would. It does not wait for it to connect.
func StartAgent(ctx context.Context, gateway *Endpoint, args ...string) (*Agent, error) {
	return startClient(ctx, "agent", gateway, args)
}

// startClient takes the command that both runs the client and makes its token.
func startClient(ctx context.Context, command string, gateway *Endpoint, args []string) (*Agent, error) {
	dir, err := os.MkdirTemp("", "decklog-"+command+"-")
	if err != nil {
		return nil, fmt.Errorf("make a directory for the %s: %w", command, err)
	}
	a := &Agent{dir: dir}
	if err := a.start(ctx, command, gateway, args); err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	return a, nil
}

func (a *Agent) start(ctx context.Context, command string, gateway *Endpoint, args []string) error {
	binary, err := Binary()
	if err != nil {
		return err
	}
	token, err := gateway.Run(ctx, "", command, "token")
	if err != nil {
		return err
	}
	tokenFile := filepath.Join(a.dir, "token")
	if err := os.WriteFile(tokenFile, []byte(token), 0o600); err != nil {
		return fmt.Errorf("write the %s's token: %w", command, err)
	}
	a.Process, err = startProcess(ctx, a.dir, binary, append([]string{
		command, "--server", gateway.URL, "--ca-file", gateway.CAFile, "--token-file", tokenFile,
		"--cache-dir", filepath.Join(a.dir, "cache"),
	}, args...)...)
	return err
}

// ProcessIDs lists the root of the tree that the agent and its workers make up.
func (a *Agent) ProcessIDs() []int {
	return []int{a.command.Process.Pid}
}

// Stop drains the agent and deletes its files. An unclean exit is an error, and so is an earlier [Process.Kill].
func (a *Agent) Stop() error {
	return errors.Join(a.Process.Stop(), os.RemoveAll(a.dir))
}
