package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// Services is decklog with each service in a process of its own, over one Postgres and one NATS server.
type Services struct {
	*Endpoint

	backends  *Backends
	processes []*Process
}

// StartServices returns once the gateway is ready.
func StartServices(ctx context.Context) (*Services, error) {
	backends, err := StartBackends(ctx)
	if err != nil {
		return nil, err
	}
	s := &Services{backends: backends}
	if err := s.start(ctx); err != nil {
		return nil, errors.Join(err, s.Stop())
	}
	return s, nil
}

// ProcessIDs lists the roots of the process trees that make up this server. Postgres is in that of an idle decklog.
func (s *Services) ProcessIDs() []int {
	return append(idsOf(append([]*Process{s.backends.nats}, s.processes...)), s.backends.host.ProcessIDs()...)
}

// LogTail returns the last of what the services have printed, to the one log that they share.
func (s *Services) LogTail() string {
	return s.processes[0].LogTail()
}

// Stop ends the services and deletes their data. Nothing is kept, so nothing needs to drain.
func (s *Services) Stop() error {
	for _, process := range slices.Backward(s.processes) {
		process.Kill()
	}
	return s.backends.Stop()
}

func (s *Services) start(ctx context.Context) error {
	address, err := FreeAddress(ctx)
	if err != nil {
		return err
	}
	if output, err := s.command(ctx, "init", "--listen", address).CombinedOutput(); err != nil {
		return fmt.Errorf("decklog init: %w: %s", err, output)
	}
	s.Endpoint, err = LoadEndpoint(filepath.Join(s.dataDir(), "admin.kubeconfig"), filepath.Join(s.dataDir(), "ca.crt"))
	if err != nil {
		return err
	}
	s.memberToken = s.issueMemberToken

	for _, args := range [][]string{{"gateway", "--listen", address}, {"handler"}, {"projector"}, {"controller"}} {
		started, err := Launch(s.command(context.WithoutCancel(ctx), args...), filepath.Join(s.dataDir(), "services.log"))
		if err != nil {
			return err
		}
		s.processes = append(s.processes, started)
	}
	return s.processes[0].Await(ctx, func(ctx context.Context) error { return s.Answers(ctx, "/readyz") })
}

func (s *Services) dataDir() string {
	return filepath.Join(s.backends.host.dir, "services")
}

func (s *Services) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, s.backends.host.Binary, args...) //nolint:gosec // A server under test.
	command.SysProcAttr = endWithParent()
	// They could not all have the one address for profiles.
	command.Env = append(os.Environ(), "DECKLOG_PROFILE_LISTEN=", "DECKLOG_DATA_DIR="+s.dataDir(),
		"DECKLOG_DATABASE_URL="+s.backends.DatabaseURL, "DECKLOG_NATS_URL="+s.backends.NATSURL)
	return command
}
