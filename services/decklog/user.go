package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/services/gateway/login"
)

// self stands for the caller where a path takes a user's name.
const self = "~"

func userCommand() *cobra.Command {
	return commandGroup("user", "Add local users, and change their passwords", userAddCommand(), userPasswdCommand())
}

func userAddCommand() *cobra.Command {
	var (
		o     clientOptions
		input passwordInput
	)
	command := &cobra.Command{
		Use:   "add NAME",
		Short: "Add a user who logs in with a password",
		Long: "Add a user who logs in with a password. A new user may request projects, and sees nobody else's.\n" +
			findsServer,
		Example: "  decklog user add deployer\n  decklog user add deployer --password-stdin < password.txt",
		Args:    arguments(1, 1, "one NAME"),
		RunE: func(command *cobra.Command, args []string) error {
			server, err := o.dial()
			if err != nil {
				return err
			}
			given, err := input.read(command.Context(), false)
			if err != nil {
				return err
			}
			if given.current != "" {
				return errors.New("standard input has two lines; a password is one line")
			}
			request := login.UserRequest{Name: args[0], Password: given.chosen}
			if _, err := send(command.Context(), server, http.MethodPost, login.UsersPath, request); err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Added user %s.\n", printable(request.Name))
			return err
		},
	}
	o.addClient(command)
	input.addFlag(command.Flags())
	return command
}

func userPasswdCommand() *cobra.Command {
	var (
		o     clientOptions
		input passwordInput
	)
	command := &cobra.Command{
		Use:   "passwd [NAME]",
		Short: "Change your password, or another user's",
		Long: "Change your password, or that of the user NAME.\n" +
			"Changing your own takes the current one, unless you may update users/password.\n" +
			"With --password-stdin, give one line with the new password, or two: the current one, then the new one.\n" +
			findsServer,
		Example: "  decklog user passwd\n  decklog user passwd deployer --password-stdin < password.txt",
		Args:    arguments(0, 1, "at most one NAME"),
		RunE: func(command *cobra.Command, args []string) error {
			name, whose := self, "your password"
			if len(args) > 0 && args[0] != self {
				name, whose = args[0], "the password of "+printable(args[0])
			}
			server, err := o.dial()
			if err != nil {
				return err
			}
			given, err := input.read(command.Context(), name == self)
			if err != nil {
				return err
			}
			request := login.PasswordRequest{Password: given.chosen, CurrentPassword: given.current}
			_, err = send(command.Context(), server, http.MethodPut, login.PasswordsPath+url.PathEscape(name), request)
			if given.current == "" && isRefused(err, http.StatusForbidden) {
				return fmt.Errorf("%w\nTo change your own password, give the current one too; see `%s --help`",
					err, command.CommandPath())
			}
			if err != nil {
				return err
			}
			_, err = fmt.Fprintf(command.OutOrStdout(), "Changed %s.\n", whose)
			return err
		},
	}
	o.addClient(command)
	input.addFlag(command.Flags())
	return command
}
