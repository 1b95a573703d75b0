package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// typedAnnotation marks a flag that has no variable.
const typedAnnotation = "only-when-typed"

// onlyWhenTyped is for flags that choose what a command is about, or that waive a safeguard. A variable that was set
// for some other purpose must not narrow an auditor's question, or confirm anything.
func onlyWhenTyped(command *cobra.Command, names ...string) {
	for _, name := range names {
		if err := command.Flags().SetAnnotation(name, typedAnnotation, []string{}); err != nil {
			panic(err) // the flag has just been declared
		}
	}
}

func hasVariable(flag *pflag.Flag) bool {
	_, typed := flag.Annotations[typedAnnotation]
	return !typed
}

// bindEnvironment lets a variable stand in for each of the command's other flags:
// DECKLOG_NATS_URL for --nats-url, or DECKLOG_NATS_URL_FILE to name a file that
// holds the value. Variables are read only when the command runs, so no value
// can appear as a default in the help text.
func bindEnvironment(command *cobra.Command) {
	var flags []*pflag.Flag
	command.Flags().VisitAll(func(flag *pflag.Flag) {
		if hasVariable(flag) {
			flag.Usage += " [$" + variableFor(flag) + "]"
			flags = append(flags, flag)
		}
	})
	command.PreRunE = func(*cobra.Command, []string) error {
		var problems []error
		for _, flag := range flags {
			if !flag.Changed {
				problems = append(problems, setFromEnvironment(flag))
			}
		}
		return errors.Join(problems...)
	}
}

func variableFor(flag *pflag.Flag) string {
	return "DECKLOG_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

// setFromEnvironment leaves flag.Changed false, so that it keeps meaning "on the command line".
func setFromEnvironment(flag *pflag.Flag) error {
	variable := variableFor(flag)
	value := os.Getenv(variable)
	if path := os.Getenv(variable + "_FILE"); path != "" {
		if value != "" {
			return fmt.Errorf("both %s and %[1]s_FILE are set; unset one", variable)
		}
		content, err := os.ReadFile(path) //nolint:gosec // The operator chooses the file.
		if err != nil {
			return fmt.Errorf("%s_FILE: %w", variable, err)
		}
		if value = strings.TrimSpace(string(content)); value == "" {
			return fmt.Errorf("%s_FILE: %s is empty", variable, path)
		}
	}
	if value == "" {
		return nil
	}
	if err := flag.Value.Set(value); err != nil {
		return fmt.Errorf("%s: %w", variable, err)
	}
	return nil
}
