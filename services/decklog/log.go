package main

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/projections/history"
	"github.com/decklog/decklog/services/gateway/history/changes"
)

type logOptions struct {
	inquiry

	follow, causes bool
}

func logCommand() *cobra.Command {
	var o logOptions
	command := &cobra.Command{
		Use:   "log [KIND[/NAME]]",
		Short: "Show who changed what, when and why",
		Long: "Show who changed which fields, when and why, oldest first, across deletion and re-creation.\n" +
			"Changes to status alone are left out unless you ask for them. A Secret's values are never shown.\n" +
			aboutMoments + findsServer,
		Example: "  decklog log app/shop\n" +
			"  decklog log app --field spec.source.targetRevision --since 2h\n" +
			"  decklog log -A --type Deleted --user alice -o csv\n" +
			"  decklog log -n shop --tail 10 -f",
		Args: arguments(0, 2, "at most a KIND and a NAME"),
		RunE: o.run,
	}
	o.addTo(command)
	o.addAllNamespaces(command)
	o.addParameter(command, "since", "only the events after this `moment`")
	o.addParameter(command, "until", "only the events up to this `moment`")
	o.addParameter(command, "user", "only what was done by, or as, the user with this `name`")
	o.addParameter(command, "tail", "only the last `number` of entries")
	o.addParameter(command, "type", "only events of this `type`, such as Deleted; may be repeated",
		string(events.Created), string(events.Replaced), string(events.Patched), string(events.Applied),
		string(events.Scaled), string(events.DeletionRequested), string(events.Released), string(events.Deleted),
		string(argocd.SyncSucceeded), string(argocd.SyncFailed))
	command.Flags().BoolVarP(&o.follow, "follow", "f", false, "go on printing events as they happen")
	command.Flags().BoolVar(&o.causes, "causes", false, "show the chain of events that led a controller to each write")
	return command
}

func (o *logOptions) run(command *cobra.Command, args []string) error {
	server, out, err := o.begin(command, args)
	if err != nil {
		return err
	}
	o.setIf("follow", o.follow)
	o.setIf("causes", o.causes)

	var last events.Position
	err = inquire(command.Context(), server, changes.LogPath+"?"+o.query.Encode(), out, layout[history.Entry]{
		text:    o.print,
		columns: history.EntryColumns,
		rows:    history.Entry.Rows,
		seen:    func(entry history.Entry) { last = entry.Position },
	})
	switch {
	case o.follow && command.Context().Err() != nil:
		return nil //nolint:nilerr // An interrupt is how a follow is meant to end.
	case errors.Is(err, errCutShort) && last > 0:
		return fmt.Errorf("%w; continue with --since %d", err, last)
	case err != nil:
		return err
	default:
		return out.unlessAny("No events found." + o.where())
	}
}

func (o *logOptions) print(out *report, entry history.Entry) {
	out.line(headline(out, entry, out.namespaces))
	if entry.Reason != "" {
		out.line("    why: ", printable(entry.Reason))
	}

	unexplained := entry.Cause
	for _, cause := range entry.Causes {
		out.line("    caused by ", headline(out, cause, out.namespaces || cause.Namespace != entry.Namespace))
		if unexplained = cause.Cause; cause.Reason != "" {
			out.line("        why: ", printable(cause.Reason))
		}
	}
	if unexplained != 0 {
		out.line("    caused by ", out.paint(yellowInk, unexplained.String()))
	}

	if out.lost(entry.Loss); entry.Sync != nil {
		printSync(out, entry)
	}

	// Every field of an object that comes or goes would bury the changes between. Those of an erasure are its point.
	comesOrGoes := entry.Type == events.Created || entry.Type == events.Deleted
	if len(o.fields) == 0 && comesOrGoes && entry.Resource != events.Erasures {
		return
	}
	// The operation that comes and goes with a sync has just been described.
	if len(o.fields) == 0 && !o.status && entry.Sync != nil {
		return
	}
	for _, change := range entry.Changes {
		out.change(change, brief)
	}
}

// printSync gives the manifests with the end of a sync, by when those of every attempt are known.
func printSync(out *report, entry history.Entry) {
	if sync := entry.Sync; sync.Message != "" {
		out.line("    ", printable(strings.ToLower(sync.Phase)+": "+sync.Message))
	}
	if entry.Type != argocd.SyncSucceeded && entry.Type != argocd.SyncFailed || len(entry.Sync.Manifests) == 0 {
		return
	}
	for _, digest := range entry.Sync.Manifests {
		out.line("    manifests: ", printable(digest))
	}
	command := "decklog manifests " + entry.Name
	if entry.Namespace != argocd.Namespace {
		command += " -n " + entry.Namespace
	}
	out.line("    ", out.paint(faintInk, "see: "+command+" --at "+entry.Position.String()))
}

func headline(out *report, entry history.Entry, withNamespace bool) string {
	colour := boldInk
	switch entry.Type {
	case events.Created, argocd.SyncSucceeded:
		colour = greenInk
	case events.Deleted, events.DeletionRequested, argocd.SyncFailed:
		colour = redInk
	default:
	}
	return strings.Join([]string{
		out.paint(yellowInk, entry.Position.String()), entry.Time.Format(time.RFC3339),
		out.paint(cyanInk, actorText(entry.Actor)), out.paint(colour, string(entry.Type)), out.object(entry.Key, withNamespace),
	}, "  ")
}
