package servers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Account is what a person types to log in.
type Account struct{ Name, Password string }

// Run runs a command of decklog's as this user, and returns its standard output.
func (e *Endpoint) Run(ctx context.Context, input string, arguments ...string) (string, error) {
	binary, err := Binary()
	if err != nil {
		return "", err
	}
	//nolint:gosec // It is the binary under test.
	command := exec.CommandContext(ctx, binary, append(arguments, "--kubeconfig", e.Kubeconfig)...)
	var complaints strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &complaints
	printed, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("decklog %s: %w: %s", strings.Join(arguments, " "), err, &complaints)
	}
	return string(printed), nil
}

// AddAccount makes a user of decklog who has a password, and no role.
func (e *Endpoint) AddAccount(ctx context.Context, name string) (Account, error) {
	account := Account{name, "a password for tests alone"}
	_, err := e.Run(ctx, account.Password, "user", "add", name, "--password-stdin")
	return account, err
}

// Administrator returns the account that `decklog up` made, whose password is beside its authority.
func (e *Endpoint) Administrator() (Account, error) {
	password, err := os.ReadFile(filepath.Join(filepath.Dir(e.CAFile), "admin.password"))
	if err != nil {
		return Account{}, fmt.Errorf("read the administrator's password: %w", err)
	}
	return Account{"admin", strings.TrimSpace(string(password))}, nil
}
