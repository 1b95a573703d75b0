package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	moby "github.com/moby/moby/client"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/builder"
	"github.com/decklog/decklog/services/builder/job"
	"github.com/decklog/decklog/services/health"
)

// builderOptions are the flags of a builder.
type builderOptions struct {
	gatewayAccess
	registryAccess

	engine, engineTLSDir, cacheDir string
	concurrency                    int
	deadline                       time.Duration
	cpu, memory                    resource.QuantityValue
	jobs                           job.Config
}

func builderCommand() *cobra.Command {
	var (
		o        builderOptions
		observed diagnostics
	)
	command := &cobra.Command{
		Use:   "builder",
		Short: "Run builds on a container engine, and import images",
		Long: "Run the Builds of every project on a Docker-compatible engine, and import images from registries. It dials out\n" +
			"to a gateway, and needs neither Postgres nor NATS. Any number may run side by side, and all of them build.\n" +
			"It runs users' code, so give it an engine that has nothing else to do.",
		Example: "  (umask 077; decklog builder token > builder.token)\n" +
			"  decklog builder --server https://127.0.0.1:8443 --ca-file ~/.decklog/ca.crt --token-file builder.token \\\n" +
			"    --engine unix:///var/run/docker.sock",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			defer observed.stop()
			if err := observed.start(ctx, "builder"); err != nil {
				return err
			}
			return unlessInterrupted(ctx, o.run(ctx, &observed.probes))
		},
	}
	o.addGateway(command.Flags(), "builder")
	o.addRegistries(command.Flags())
	o.addWork(command.Flags())
	observed.add(command.Flags())
	addCommands(command, builderTokenCommand())
	return command
}

func (o *builderOptions) addWork(flags *pflag.FlagSet) {
	o.cpu.Quantity = *resource.NewMilliQuantity(job.DefaultLimits.MilliCPU, resource.DecimalSI)
	o.memory.Quantity = *resource.NewQuantity(job.DefaultLimits.Memory, resource.BinarySI)

	flags.StringVar(&o.engine, "engine", "", "`URL` of the container engine, as unix:///PATH or tcp://HOST:PORT")
	flags.StringVar(&o.engineTLSDir, "engine-tls-dir", "", "`directory` with ca.pem, cert.pem and key.pem for the engine")
	flags.StringVar(&o.cacheDir, "cache-dir", "", "`directory` for this builder's sources; in the user's cache if unset")
	flags.IntVar(&o.concurrency, "concurrency", builder.DefaultConcurrency, "`number` of builds at once; 0 to import only")
	flags.DurationVar(&o.deadline, "build-deadline", builder.DefaultDeadline, "`time` for a build that sets no deadline")
	flags.DurationVar(&o.jobs.Limits.Time, "max-build-time", job.DefaultLimits.Time, "`time` that no build may pass")
	flags.Var(&o.cpu, "build-cpu", "`cores` that a build gets, unless it asks for fewer")
	flags.Var(&o.memory, "build-memory", "`bytes` that a build gets, unless it asks for fewer")
	flags.StringVar(&o.jobs.Network, "build-network", "",
		"engine's `network` for builds, or none; one that keeps them apart if unset")
	flags.BoolVar(&o.jobs.AllowCustom, "allow-custom", false, "run builds of the Custom strategy")
	flags.BoolVar(&o.jobs.AllowDockerSocket, "allow-docker-socket", false,
		"honour exposeDockerSocket, which makes a Custom build root on the engine's machine")
	flags.StringVar(&o.jobs.DockerSocket, "docker-socket", "", "`path` of the socket to expose; /var/run/docker.sock if unset")
}

func (o *builderOptions) validate() error {
	switch {
	case o.concurrency < 0:
		return errors.New("--concurrency cannot be negative")
	case o.engine == "" && o.concurrency > 0:
		return errors.New("name an engine, as in --engine unix:///var/run/docker.sock, or pass --concurrency 0 to import only")
	case o.deadline < time.Second || o.jobs.Limits.Time < time.Second:
		return errors.New("--build-deadline and --max-build-time must be at least 1s")
	case o.cpu.Sign() <= 0 || o.memory.Sign() <= 0:
		return errors.New("--build-cpu and --build-memory must be more than 0")
	case o.jobs.AllowDockerSocket && !o.jobs.AllowCustom:
		return errors.New("--allow-docker-socket is for Custom builds, so it needs --allow-custom")
	default:
		return nil
	}
}

// run is ready while a gateway and the engine answer.
func (o *builderOptions) run(ctx context.Context, probes *health.Probes) (err error) {
	config := builder.Config{Concurrency: o.concurrency, Deadline: o.deadline}
	if err := o.validate(); err != nil {
		return err
	}
	if config.Gateway, err = o.loadGateway(); err != nil {
		return err
	}
	// The client follows the file. Starting again with a new token, as an agent does, would fail the builds.
	if o.tokenFile != "" {
		config.Gateway.BearerTokenFile = o.tokenFile
	}
	if err := o.configureRegistries(&config); err != nil {
		return err
	}

	observe, reached := gatewayCheck()
	config.Observe = observe
	checks := []health.Check{reached}

	if o.concurrency > 0 {
		release, err := o.attachEngine(&config)
		if err != nil {
			return err
		}
		defer release()
		checks = append(checks, health.Check{Name: "engine", Run: config.Ping})
	}
	probes.Start(ctx, checks...)
	slog.Info("started", "service", "builder", "version", version())
	return builder.Run(ctx, config)
}

// attachEngine does not contact it, so a builder may start first.
func (o *builderOptions) attachEngine(config *builder.Config) (release func(), err error) {
	options := []moby.Opt{moby.WithHost(o.engine)}
	if dir := o.engineTLSDir; dir != "" {
		options = append(options,
			moby.WithTLSClientConfig(filepath.Join(dir, "ca.pem"), filepath.Join(dir, "cert.pem"), filepath.Join(dir, "key.pem")))
	}
	engine, err := moby.New(options...)
	if err != nil {
		return nil, fmt.Errorf("--engine: %w", err)
	}
	dir, err := cacheDirOf(o.cacheDir, "builder")
	if err != nil {
		return nil, err
	}
	fetcher, err := source.NewFetcher(filepath.Join(dir, "repositories"))
	if err != nil {
		return nil, err
	}

	jobs := o.jobs
	jobs.Engine, jobs.Fetcher, jobs.Registries, jobs.WorkDir = engine, fetcher, config.Registries, filepath.Join(dir, "builds")
	jobs.Limits.MilliCPU, jobs.Limits.Memory = o.cpu.MilliValue(), o.memory.Value()
	if config.Runner, err = job.New(jobs); err != nil {
		return nil, errors.Join(err, fetcher.Close())
	}
	config.WorkDir, config.Ping = dir, func(ctx context.Context) error {
		_, err := engine.Ping(ctx, moby.PingOptions{})
		return err
	}
	return func() { _ = errors.Join(fetcher.Close(), engine.Close()) }, nil // the process is ending
}
