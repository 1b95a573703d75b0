// Package credentials keeps the keys and certificates of a data directory.
//
//	seal.key          seals secrets in Postgres and on the bus; a key to a line
//	ca.key, ca.crt    the authority that clients trust
//	admin.token       the administrator's bearer token
//	admin.password    the administrator's password, as first generated
//	serving.pem       the gateway's key and certificate
//	admin.kubeconfig  the address, ca.crt and admin.token, for clients
//
// The last two are derived, and rewritten when they go out of date. The others
// are written once, even by processes that race, and only a reset or a rotation
// replaces any of them. Every file appears whole or not at all, and only ca.crt
// is readable by other users.
package credentials

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/decklog/decklog/events/seal"
	"github.com/decklog/decklog/services/gateway/login"
)

const (
	sealKeyFile    = "seal.key"
	caKeyFile      = "ca.key"
	nextCAKeyFile  = "ca.next.key"
	caFile         = "ca.crt"
	tokenFile      = "admin.token"
	passwordFile   = "admin.password"
	servingFile    = "serving.pem"
	kubeconfigFile = "admin.kubeconfig"

	secretMode fs.FileMode = 0o600
	publicMode fs.FileMode = 0o644
)

// ErrKeyLost means that the database is tied to a sealing key that the directory does not have.
var ErrKeyLost = errors.New("the database is already initialised, but its sealing key is missing")

// Dir is the path of a data directory.
type Dir string

// Path names a file in the directory.
func (d Dir) Path(name string) string {
	return filepath.Join(string(d), name)
}

// AuthorityPath is where the certificate that clients trust is kept.
func (d Dir) AuthorityPath() string { return d.Path(caFile) }

// PasswordPath is where the administrator's generated password is kept.
func (d Dir) PasswordPath() string { return d.Path(passwordFile) }

// Create makes the directory, closed to other users, if it is not there.
func (d Dir) Create() error {
	if err := os.MkdirAll(string(d), 0o700); err != nil {
		return fmt.Errorf("create the data directory: %w", err)
	}
	return nil
}

// Initialise generates whichever of the sealing key, the authority, the token
// and the password is missing, and returns the sealing key. If the database is already
// tied to a key, a new one could open nothing, so none is made.
func (d Dir) Initialise(databaseHasKey bool) (*seal.Key, error) {
	if !databaseHasKey {
		if err := d.writeOnce(sealKeyFile, secretMode, func() ([]byte, error) { return seal.Generate(), nil }); err != nil {
			return nil, err
		}
	}
	key, err := d.SealKey()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: restore %s from a backup, or pass the --data-dir that has it",
			ErrKeyLost, d.Path(sealKeyFile))
	}
	if err != nil {
		return nil, err
	}
	if err := d.createAuthority(); err != nil {
		return nil, err
	}
	// The two are enrolled as a pair, so a new one would bring the other back from being revoked or changed.
	_, noToken := os.Stat(d.Path(tokenFile))
	_, noPassword := os.Stat(d.Path(passwordFile))
	if databaseHasKey && (noToken == nil) != (noPassword == nil) {
		return nil, fmt.Errorf("%s has only one of %s and %s; `decklog admin reset` makes a new pair", d, tokenFile, passwordFile)
	}
	return key, d.createAdministrator()
}

func (d Dir) createAdministrator() error {
	if err := d.writeOnce(passwordFile, secretMode, newPassword); err != nil {
		return err
	}
	return d.writeOnce(tokenFile, secretMode, newToken)
}

func newPassword() ([]byte, error) { return []byte(rand.Text() + "\n"), nil }

func newToken() ([]byte, error) { return []byte(login.NewToken() + "\n"), nil }

// SealKey reads the sealing key.
func (d Dir) SealKey() (*seal.Key, error) {
	content, err := d.read(sealKeyFile)
	if err != nil {
		return nil, err
	}
	key, err := seal.Parse(content)
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", d.Path(sealKeyFile), err)
	}
	return key, nil
}

// AdminToken reads the administrator's token.
func (d Dir) AdminToken() (string, error) { return d.readLine(tokenFile) }

// Administrator reads the administrator's token and password.
func (d Dir) Administrator() (administrator login.Administrator, err error) {
	if administrator.Token, err = d.AdminToken(); err == nil {
		administrator.Password, err = d.readLine(passwordFile)
	}
	return administrator, err
}

func (d Dir) readLine(name string) (string, error) {
	content, err := d.read(name)
	if err != nil {
		return "", err
	}
	line := string(bytes.TrimSpace(content))
	if line == "" {
		return "", fmt.Errorf("%s is empty; `decklog admin reset` makes a new one", d.Path(name))
	}
	return line, nil
}

func (d Dir) read(name string) ([]byte, error) {
	content, err := os.ReadFile(d.Path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; --data-dir must name a directory that `decklog up` or `decklog init` has prepared", err)
	}
	if err != nil {
		return nil, fmt.Errorf("read a credential: %w", err)
	}
	return content, nil
}
