package credentials

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

var administratorFiles = []string{tokenFile, passwordFile, kubeconfigFile}

func TestResetReplacesOnlyTheAdministratorsFiles(t *testing.T) {
	t.Parallel()
	const server = "https://127.0.0.1:9443"
	dir := initialised(t)
	trust, err := dir.Trust()
	check(t, err)
	check(t, dir.WriteKubeconfig(server, trust))
	before := contents(t, dir)
	administrator, err := dir.ResetAdministrator("https://127.0.0.1:8443")
	check(t, err)

	for name, content := range contents(t, dir) {
		if changed := content != before[name]; changed != slices.Contains(administratorFiles, name) {
			t.Errorf("%s: changed is %t", name, changed)
		}
	}
	config, err := clientcmd.BuildConfigFromFlags("", dir.KubeconfigPath())
	check(t, err)
	if config.Host != server || config.BearerToken != administrator.Token {
		t.Errorf("the kubeconfig is for %s, want %s with the new token", config.Host, server)
	}
}

func TestResetByRootLeavesTheFilesToTheServersAccount(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can give a file away")
	}
	const account = 65532
	dir := initialised(t)
	check(t, os.Chown(dir.Path(sealKeyFile), account, account))
	_, err := dir.ResetAdministrator("https://127.0.0.1:8443")
	check(t, err)

	for _, name := range administratorFiles {
		var file syscall.Stat_t
		check(t, syscall.Stat(dir.Path(name), &file))
		if file.Uid != account {
			t.Errorf("%s belongs to %d, want %d", name, file.Uid, account)
		}
	}
}
