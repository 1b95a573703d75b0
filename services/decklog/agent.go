package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/services/agent"
	"github.com/decklog/decklog/services/agent/render"
	"github.com/decklog/decklog/services/health"
)

// credentialsPoll is how often the files of an agent's credentials are looked at.
const credentialsPoll = 2 * time.Second

// agentOptions are the flags of an agent.
type agentOptions struct {
	agentAccess

	namespace, cacheDir, pluginsFile string
	allowExec                        []string
	refresh                          time.Duration
}

func agentCommand() *cobra.Command {
	var (
		o        agentOptions
		observed diagnostics
	)
	command := &cobra.Command{
		Use:   "agent",
		Short: "Render applications, and sync them to clusters",
		Long: "Render the applications of one control namespace, and sync them to clusters. It dials out to a gateway,\n" +
			"and needs neither Postgres nor NATS. Any number may run side by side: one acts, and the others stand by.\n" +
			"It uses no kubeconfig but those that you name.",
		Example: "  (umask 077; decklog agent token > agent.token)\n" +
			"  decklog agent --server https://decklog.example.com:8443 --ca-file ca.crt --token-file agent.token \\\n" +
			"    --cluster-kubeconfig production.kubeconfig",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			defer observed.stop()
			if err := observed.start(ctx, "agent"); err != nil {
				return err
			}
			keepHeadroom(agentHeadroom)
			return unlessInterrupted(ctx, o.runAlone(ctx, &observed.probes))
		},
	}
	flags := command.Flags()
	o.addGateway(flags, "agent")
	o.addWork(flags)
	flags.StringVar(&o.namespace, "control-namespace", argocd.Namespace, "`name` of the namespace to serve")
	flags.BoolVar(&o.serviceAccount, "cluster-service-account", false,
		"make the destination in-cluster the cluster that this pod runs in, as its service account")
	flags.StringVar(&o.cacheDir, "cache-dir", "",
		"`directory` for fetched repositories; in the user's cache if unset")
	observed.add(flags)
	addCommands(command, agentTokenCommand(), agentRenderCommand())
	return command
}

// addWork registers the flags that `up` has too.
func (o *agentOptions) addWork(flags *pflag.FlagSet) {
	flags.StringVar(&o.clusterKubeconfig, "cluster-kubeconfig", "", "kubeconfig `file` of the agent's destination in-cluster")
	flags.StringVar(&o.pluginsFile, "plugins", "", "`file` that declares the plugins which the agent may run")
	flags.StringSliceVar(&o.allowExec, "allow-exec", nil,
		"`programs` that a registered cluster may have the agent run for its credentials, separated by commas")
	flags.DurationVar(&o.refresh, "refresh", agent.DefaultRefresh, "`time` between the agent's looks at each source")
}

func agentRenderCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "render",
		Short:  "Render for the agent that started this process",
		Hidden: true,
		RunE: func(command *cobra.Command, _ []string) error {
			return render.Work(command.Context(), command.InOrStdin(), command.OutOrStdout())
		},
	}
}

// runAlone is ready while a gateway answers, whether the agent acts or stands by.
func (o *agentOptions) runAlone(ctx context.Context, probes *health.Probes) error {
	config, err := o.config()
	if err != nil {
		return err
	}
	observe, reached := gatewayCheck()
	config.Observe = observe
	probes.Start(ctx, reached)
	slog.Info("started", "service", "agent", "version", version())
	return o.run(ctx, config)
}

// gatewayCheck returns a check that fails with whatever it was last told.
func gatewayCheck() (observe func(error), check health.Check) {
	var failure atomic.Pointer[error]
	failure.Store(&health.ErrStarting)
	return func(err error) { failure.Store(&err) },
		health.Check{Name: "gateway", Run: func(context.Context) error { return *failure.Load() }}
}

// cacheDirOf returns the directory that --cache-dir has named, or else a command's own in the user's cache.
func cacheDirOf(named, command string) (string, error) {
	if named != "" {
		return named, nil
	}
	caches, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("%w; pass --cache-dir", err)
	}
	return filepath.Join(caches, "decklog", command), nil
}

// config returns all but the credentials.
func (o *agentOptions) config() (agent.Config, error) {
	config := agent.Config{Namespace: o.namespace, AllowExec: o.allowExec, Refresh: o.refresh}
	if o.refresh < time.Second {
		return config, errors.New("--refresh must be at least 1s")
	}
	var err error
	if config.CacheDir, err = cacheDirOf(o.cacheDir, "agent"); err != nil {
		return config, err
	}
	self, err := os.Executable()
	if err != nil {
		return config, fmt.Errorf("locate this program, which renders: %w", err)
	}
	if config.Worker = []string{self, "agent", "render"}; o.pluginsFile != "" {
		config.Plugins, err = render.LoadPlugins(o.pluginsFile)
	}
	return config, err
}

// run starts the agent again whenever its credentials have changed. It keeps nothing that the log does not, so it goes
// on from where it was.
func (o *agentOptions) run(ctx context.Context, config agent.Config) error {
	for ctx.Err() == nil {
		used, err := o.load()
		if err != nil {
			return err
		}
		if config.Gateway, config.InCluster = rest.CopyConfig(used.gateway), nil; used.cluster != nil {
			config.InCluster = rest.CopyConfig(used.cluster)
		}
		current, outdated := context.WithCancel(ctx)
		go func() {
			defer outdated()
			o.awaitChange(current, used)
		}()
		err = agent.Run(current, config)
		if outdated(); err != nil {
			return err
		}
	}
	return nil
}

// awaitChange passes over files that cannot be read, as while they are being replaced.
func (o *agentOptions) awaitChange(ctx context.Context, used endpoints) {
	for poll := time.Tick(credentialsPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-poll:
		}
		if now, err := o.load(); err == nil && !now.equal(used) {
			slog.Info("the agent's credentials have changed; it starts again with them")
			return
		}
	}
}
