package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// findsServer ends the help of each command that works through the API.
const findsServer = "It finds the server as kubectl does.\n" +
	"With no kubeconfig, or with --data-dir, it uses the local `decklog up`."

// clientOptions are the flags of a command that works through the API.
type clientOptions struct {
	options

	kubeconfig string
	context    string
	as         rest.ImpersonationConfig
	dataFlag   *pflag.Flag
}

func (o *clientOptions) addClient(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "kubeconfig `file`; KUBECONFIG, then ~/.kube/config, if unset")
	flags.StringVar(&o.context, "context", "", "`name` of the kubeconfig's context; its current one if unset")
	flags.StringVar(&o.as.UserName, "as", "", "`user` to impersonate")
	flags.StringArrayVar(&o.as.Groups, "as-group", nil, "`group` to impersonate too; may be repeated")
	onlyWhenTyped(command, "as", "as-group")
	o.addDataDir(flags)
	o.dataFlag = flags.Lookup("data-dir")
}

// target is the server that a command talks to.
type target struct {
	config *rest.Config
	// namespace is that of the kubeconfig's context.
	namespace string
	// advice says what to do if it turns out to be the wrong one.
	advice string
}

// findTarget follows kubectl's rules. It turns to the local `decklog up` when
// they name no server, or when --data-dir is all that the user has typed.
func (o *clientOptions) findTarget() (target, error) {
	named := o.kubeconfig != "" || o.context != ""
	if o.dataFlag.Changed && !named {
		return o.localTarget()
	}

	config, namespace, err := loadKubeconfig(o.kubeconfig, o.context)
	if clientcmd.IsEmptyConfig(err) && !named {
		return o.localTarget()
	}
	if err != nil {
		return target{}, fmt.Errorf("load the kubeconfig: %w", err)
	}
	return target{config, namespace, "That address came from your kubeconfig. Choose decklog's with --kubeconfig or " +
		"--context, or a local `decklog up` with --data-dir " + shellQuote(string(o.dataDir))}, nil
}

func (o *clientOptions) localTarget() (target, error) {
	path := o.dataDir.KubeconfigPath()
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return target{}, fmt.Errorf("found no server: %s does not exist; start `decklog up`, or pass --kubeconfig", path)
	}
	config, namespace, err := loadKubeconfig(path, "")
	if err != nil {
		return target{}, fmt.Errorf("load %s: %w", path, err)
	}
	return target{config, namespace, "That address came from " + path + ". Is `decklog up` running there?"}, nil
}

// loadKubeconfig, unlike client-go's deferred loader, never falls back to the
// cluster that the process happens to be running in.
func loadKubeconfig(path, contextName string) (config *rest.Config, namespace string, err error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = path
	rules.MigrationRules = nil
	merged, err := rules.Load()
	if err != nil {
		return nil, "", err
	}
	chosen := clientcmd.NewNonInteractiveClientConfig(*merged, contextName, &clientcmd.ConfigOverrides{}, rules)
	if config, err = chosen.ClientConfig(); err == nil {
		namespace, _, err = chosen.Namespace()
	}
	return config, namespace, err
}
