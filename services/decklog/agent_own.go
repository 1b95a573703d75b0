package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/decklog/credentials"
	"github.com/decklog/decklog/services/gateway/login"
)

// What the agent of `up` and of Compose has in its directory.
const (
	agentDir            = "agent"
	gatewayKubeconfig   = "gateway.kubeconfig"
	inClusterKubeconfig = "in-cluster.kubeconfig"
)

// ownAgentAccounts are two, so that the log tells what the agent reported from what an application deployed. The
// second has rights in other namespaces, so it is kept out of argocd, whose editors could ask for its token.
var ownAgentAccounts = map[string]oauth.Account{
	gatewayKubeconfig: agentAccount(argocd.Namespace),
	inClusterKubeconfig: {
		Namespace: metav1.NamespaceSystem, Name: rbac.DestinationAccount, Role: rbac.FounderRole, Everywhere: true,
		Guest: oauth.GuestRole{Namespace: argocd.Namespace, Role: rbac.ParentRole},
	},
}

// agentKeeper keeps the credentials of an agent whose destination is decklog itself. It replaces a token that is half
// way to its end or no longer works, as after a recovery, and follows a change of the certificate authority.
type agentKeeper struct {
	dir    credentials.Dir
	server string
}

func (k *agentKeeper) add(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&k.dir), "agent-dir", "",
		"`directory` in which to keep the kubeconfigs of an agent that deploys to decklog itself; off if unset")
	flags.StringVar(&k.server, "agent-server", "", "`URL` at which that agent finds this gateway; loopback if unset")
}

// keepAgent calls kept whenever the files are up to date.
func (b *backend) keepAgent(k agentKeeper, keys credentials.Dir, kept func()) service {
	return service{"agent's credentials", func(ctx context.Context) error {
		if err := k.dir.Create(); err != nil {
			return err
		}
		for failing := false; ctx.Err() == nil; {
			// Until the initial objects are there, there is no namespace for the accounts.
			snapshot := b.store.Current()
			wake := snapshot.Superseded()
			if snapshot.Position > 0 {
				err := b.renewAgent(ctx, k, keys)
				if err == nil {
					kept()
				} else if !failing && ctx.Err() == nil {
					slog.Warn("cannot renew the agent's credentials; will keep trying", "error", err)
				}
				failing, wake = err != nil, nil
			}
			select {
			case <-wake:
			case <-time.After(credentialsPoll):
			case <-ctx.Done():
			}
		}
		return nil
	}}
}

func (b *backend) renewAgent(ctx context.Context, k agentKeeper, keys credentials.Dir) error {
	trust, err := keys.Trust()
	if err != nil {
		return err
	}
	for _, file := range []string{inClusterKubeconfig, gatewayKubeconfig} {
		token, err := login.RenewToken(ctx, b.store, b.bus, ownAgentAccounts[file], k.dir.TokenIn(file))
		if err != nil {
			return err
		}
		if err := k.dir.WriteKubeconfigFor(file, k.server, trust, token); err != nil {
			return err
		}
	}
	return nil
}

// ownAgent returns the services of the agent of `up`, and a channel that is closed once it has tried the gateway.
func (b *backend) ownAgent(o *upOptions, url string) (stage, <-chan struct{}, error) {
	keeper := agentKeeper{dir: credentials.Dir(o.dataDir.Path(agentDir)), server: url}
	own := o.ownAgentOptions()
	own.kubeconfig = keeper.dir.Path(gatewayKubeconfig)
	own.clusterKubeconfig = cmp.Or(own.clusterKubeconfig, keeper.dir.Path(inClusterKubeconfig))

	config, err := own.config()
	if err != nil {
		return nil, nil, err
	}
	kept, tried := make(chan struct{}), make(chan struct{})
	hasTried := sync.OnceFunc(func() { close(tried) })
	config.Observe = func(error) { hasTried() }

	return stage{
		b.keepAgent(keeper, o.dataDir, sync.OnceFunc(func() { close(kept) })),
		{"agent", func(ctx context.Context) error {
			trust, err := o.dataDir.Trust()
			if err != nil || !awaitGateway(ctx, url, trust, kept) {
				return err
			}
			return own.run(ctx, config)
		}},
	}, tried, nil
}

func (o *upOptions) ownAgentOptions() agentOptions {
	own := o.agent
	own.namespace, own.cacheDir = argocd.Namespace, credentials.Dir(o.dataDir.Path(agentDir)).Path("cache")
	return own
}

// checkAgentFlags refuses a mistake before anything has started.
func (o *upOptions) checkAgentFlags() error {
	if o.noAgent {
		return nil
	}
	own := o.ownAgentOptions()
	_, unusable := own.config()
	_, unreachable := own.loadCluster()
	return errors.Join(unusable, unreachable)
}
