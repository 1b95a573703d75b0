package main

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/services/gateway/history/changes"
)

// completionTimeout is how long a shell may hang on the tab key.
const completionTimeout = 3 * time.Second

func offer(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag has just been declared
	}
}

// completeObject offers the kinds whose history the user may read, and then the names of a kind's live objects.
func (q *inquiry) completeObject(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	prefix := ""
	switch kind, _, named := strings.Cut(typed, "/"); {
	case len(args) == 0 && named:
		prefix = kind + "/"
		q.query.Set("kind", kind)
	case len(args) == 1 && !strings.Contains(args[0], "/"):
		q.query.Set("kind", args[0])
	case len(args) > 0:
		return nil, cobra.ShellCompDirectiveNoFileComp
	}

	names := q.suggestions(command, "@this", func() string {
		for parameter := range q.query {
			if parameter != "kind" && parameter != "namespace" {
				q.query.Del(parameter)
			}
		}
		return changes.NamesPath + "?" + q.query.Encode()
	})
	for i := range names {
		names[i] = prefix + names[i]
	}
	return beginningWith(typed, names)
}

func (q *inquiry) completeNamespace(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	// Anyone may list projects, and is shown their own.
	return beginningWith(typed, q.suggestions(command, "items.#.metadata.name", func() string {
		return "/apis/project.openshift.io/v1/projects"
	}))
}

// suggestions returns the list at a path of a reply. A shell has no use for an error, so then there are none.
func (q *inquiry) suggestions(command *cobra.Command, list string, address func() string) (names []string) {
	// Cobra leaves out the step that reads the environment.
	if command.PreRunE(command, nil) != nil {
		return nil
	}
	server, err := q.connect()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
	defer cancel()
	reply, _ := server.call(ctx, http.MethodGet, address(), nil)
	for _, name := range gjson.GetBytes(reply, list).Array() {
		names = append(names, name.Str)
	}
	return names
}

// beginningWith leaves out what a shell might act on: completion scripts evaluate words, and a role can have
// nearly any name.
func beginningWith(typed string, names []string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(names, func(name string) bool {
		return !strings.HasPrefix(name, typed) || name != printable(name) || strings.ContainsAny(name, " \"'`$\\;&|<>(){}[]*?!#")
	}), cobra.ShellCompDirectiveNoFileComp
}
