// Command decklog runs the services, together or one to a process, and the
// tools that go with them. It alone reads flags and the environment.
package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// userInfo matches the credentials in a URL, even one too malformed to parse.
var userInfo = regexp.MustCompile(`://\S*@`)

func main() {
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal drains. Once it is no longer caught, a second one kills.
	context.AfterFunc(ctx, stop)

	if err := rootCommand().ExecuteContext(ctx); err != nil {
		// Libraries quote the arguments that they reject.
		fmt.Fprintln(os.Stderr, "decklog:", userInfo.ReplaceAllString(err.Error(), "://***@"))
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "decklog",
		Short: "A control plane for application delivery that records every change",
		Long: "decklog is a control plane for application delivery that records every change.\n\n" +
			"Start with `decklog up`.",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})

	for _, command := range []*cobra.Command{
		upCommand(), initCommand(),
		gatewayCommand(), handlerCommand(), projectorCommand(), controllerCommand(),
		rebuildCommand(), replayCommand(), kubeconfigCommand(), probeCommand(), versionCommand(),
	} {
		if command.Args == nil {
			command.Args = noArguments
		}
		bindEnvironment(command)
		root.AddCommand(command)
	}
	return root
}

// noArguments, unlike cobra's own check, does not repeat what may be a password.
func noArguments(command *cobra.Command, args []string) error {
	if len(args) > 0 {
		return errors.New(command.Name() + " takes flags only; see `" + command.CommandPath() + " --help`")
	}
	return nil
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(command.OutOrStdout(), "decklog", version())
			return err
		},
	}
}

// version is what the Go toolchain stamped: a tag, or a pseudo-version that names the commit.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version
	}
	return "v0.0.0-devel"
}
