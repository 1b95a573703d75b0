package credentials

import (
	"errors"
	"fmt"
	"os"

	"github.com/decklog/decklog/services/gateway/login"
)

// ResetAdministrator replaces the token and the password, and writes a kubeconfig with the new token. That keeps
// its address, or takes fallbackServer if it is lost.
func (d Dir) ResetAdministrator(fallbackServer string) (login.Administrator, error) {
	// The kubeconfig needs the authority, so find out now whether it is there.
	trust, err := d.Trust()
	if err != nil {
		return login.Administrator{}, err
	}
	server := fallbackServer
	if old := d.storedCluster(); old != nil {
		server = old.Server
	}

	// With both gone before either is written, the start after a crash does not pair a new one with an old one.
	for _, name := range []string{tokenFile, passwordFile} {
		if err := os.Remove(d.Path(name)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return login.Administrator{}, fmt.Errorf("replace a credential: %w", err)
		}
	}
	if err := d.createAdministrator(); err != nil {
		return login.Administrator{}, err
	}
	if err := d.WriteKubeconfig(server, trust); err != nil {
		return login.Administrator{}, err
	}
	return d.Administrator()
}
