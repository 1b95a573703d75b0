// Command decklog runs the services, together or one to a process, and the
// tools that go with them. It alone reads flags and the environment.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime/debug"
	"slices"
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

	if command, err := rootCommand().ExecuteContextC(ctx); err != nil {
		reportFailure(os.Stderr, command, err)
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

	addCommands(root,
		upCommand(), initCommand(), demoCommand(),
		gatewayCommand(), handlerCommand(), projectorCommand(), controllerCommand(), feedCommand(),
		agentCommand(), builderCommand(),
		checkpointCommand(), verifyCommand(),
		userCommand(), tokenCommand(), adminCommand(), keysCommand(), authorityCommand(),
		logCommand(), blameCommand(), diffCommand(), manifestsCommand(),
		restoreCommand(), revertCommand(), eraseCommand(), attachCommand(),
		backupCommand(), recoverCommand(),
		rebuildCommand(), replayCommand(), kubeconfigCommand(), probeCommand(), versionCommand(),
	)
	return root
}

func addCommands(parent *cobra.Command, commands ...*cobra.Command) {
	for _, command := range commands {
		if command.Args == nil {
			command.Args = arguments(0, 0, "flags only")
		}
		bindEnvironment(command)
		parent.AddCommand(command)
	}
}

// commandGroup can be run, because cobra would otherwise answer a mistyped subcommand with help and success.
func commandGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	names := make([]string, 0, len(commands))
	for _, command := range commands {
		names = append(names, command.Name())
	}
	group := &cobra.Command{
		Use:   name,
		Short: short,
		Args:  arguments(0, 0, "one of these commands: "+strings.Join(names, ", ")),
		RunE:  func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	addCommands(group, commands...)
	return group
}

// arguments, unlike cobra's own checks, does not repeat what may be a password.
func arguments(least, most int, expected string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most || slices.Contains(args, "") {
			return fmt.Errorf("%s takes %s; see `%s --help`", command.Name(), expected, command.CommandPath())
		}
		return nil
	}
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
