package credentials

import (
	"errors"
	"fmt"
	"os"
	"syscall"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/decklog/decklog/services/gateway/login"
)

// ResetAdministrator replaces the token and the password, and writes a kubeconfig with the new token. That keeps
// its address, or takes fallbackServer if it is lost.
func (d Dir) ResetAdministrator(fallbackServer string) (login.Administrator, error) {
	// The kubeconfig needs the authority, so find out now whether it is there.
	if _, err := d.read(caFile); err != nil {
		return login.Administrator{}, err
	}
	server := fallbackServer
	if old, err := clientcmd.LoadFromFile(d.KubeconfigPath()); err == nil && old.Clusters[clusterName] != nil {
		server = old.Clusters[clusterName].Server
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
	if err := d.WriteKubeconfig(server); err != nil {
		return login.Administrator{}, err
	}
	if err := d.handBack(tokenFile, passwordFile, kubeconfigFile); err != nil {
		return login.Administrator{}, err
	}
	return d.Administrator()
}

// handBack gives what root has written to the owner of the sealing key. Otherwise a reset under sudo would leave
// files that the server's own account cannot read.
func (d Dir) handBack(names ...string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	var key syscall.Stat_t
	if err := syscall.Stat(d.Path(sealKeyFile), &key); err != nil {
		return fmt.Errorf("find the owner of %s: %w", d.Path(sealKeyFile), err)
	}
	for _, name := range names {
		if err := os.Lchown(d.Path(name), int(key.Uid), int(key.Gid)); err != nil {
			return fmt.Errorf("give a credential to the server's account: %w", err)
		}
	}
	return nil
}
