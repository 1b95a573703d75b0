package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/recovery"
)

// recoveryAccount tells the operator what a recovery has done, and what only they can do.
type recoveryAccount struct {
	*recovery.Result

	options *recoverOptions
	// witnessed is how far the data directory's witness had seen the log.
	witnessed events.Position
	// rotating means that seal.key has several keys, as it must for a backup from before a rotation.
	rotating bool
	// withdrawals are the export's events that may have taken access away.
	withdrawals []events.Event
}

func (a *recoveryAccount) readExport(ctx context.Context, record *log.Log, witness *recovery.Witness) error {
	if a.options.export == "" {
		return nil
	}
	export, err := os.Open(a.options.export)
	if err != nil {
		return err
	}
	defer export.Close()
	if a.withdrawals, err = witness.Read(ctx, record, export); err != nil {
		return fmt.Errorf("%s: %w", a.options.export, err)
	}
	return nil
}

func (a *recoveryAccount) print(out io.Writer) error {
	lines := []string{
		fmt.Sprintf("Recovered the log up to position %d, of %s. Whatever was written after that is lost.",
			a.After, a.AfterTime.UTC().Format(time.RFC3339)),
		fmt.Sprintf("Positions go on from %d. Clients with an older version get 410, and list again.", a.Position),
		"The ledger has a new origin. Its public key is " + a.Ledger.String(),
	}
	if !a.CredentialsKept {
		lines = append(lines, fmt.Sprintf("Every token and password is revoked. %s has new ones for admin.", a.options.dataDir))
	}
	for _, key := range a.ErasedAgain {
		lines = append(lines, "Erased again: the past versions of "+keyPath(key))
	}

	lines = append(lines, "", "What is left for you to do:")
	for i, task := range a.tasks() {
		lines = append(lines, fmt.Sprintf("%2d. %s", i+1, task[0]))
		for _, detail := range task[1:] {
			lines = append(lines, "      "+detail)
		}
	}
	for _, line := range lines {
		if _, err := fmt.Fprintln(out, printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// task is a sentence, and then the objects that it is about.
type task []string

func (a *recoveryAccount) tasks() []task {
	return slices.DeleteFunc([]task{
		{"Start decklog. Any gateway with another data directory needs the admin.* files of this one first."},
		a.exposedTask(), a.erasureTask(), a.accessTask(),
		{"Change again the secrets that were changed since: Secrets, OAuth clients and webhooks have their old values."},
		{"Check what is to be deployed before you let agents back in: Applications are as the backup had them."},
		{"Until then, give `decklog up` the flag --no-agent, and Compose --scale agent=0: their agent lets itself in."},
		a.credentialTask(), a.keyTask(),
		{"Give the new public key to whoever keeps checkpoints, and take a new checkpoint and a new backup."},
		{"If you run the feed and it reports events that the log does not have, delete its stream."},
	}, func(t task) bool { return t == nil })
}

func (a *recoveryAccount) exposedTask() task {
	if len(a.Exposed) == 0 {
		return nil
	}
	exposed := task{"These are live again in a version that had been erased. Change or delete each, and `decklog erase` it:"}
	for _, key := range a.Exposed {
		exposed = append(exposed, keyPath(key))
	}
	return exposed
}

func (a *recoveryAccount) erasureTask() task {
	switch {
	case a.options.export != "":
		return task{"Repeat any erasure that was made after the export ends."}
	case a.witnessed > a.After:
		return task{fmt.Sprintf("Repeat any erasure made after position %d, the last that witness.json saw.", a.witnessed)}
	default:
		return task{"Repeat every erasure that was made since the backup: no witness.json or --export told of any."}
	}
}

func (a *recoveryAccount) accessTask() task {
	if a.options.export == "" {
		return task{"Take away again the access that was taken away since: bindings, roles, groups and users are as they were."}
	}
	access := task{"Take away again the access that was taken away since. The export has these changes, which are lost:"}
	for i := range a.withdrawals {
		event := &a.withdrawals[i]
		if a.State.Lost(event.Position) != nil && a.State.Get(event.Key) != nil {
			access = append(access, fmt.Sprintf("%s %s, by %s", event.Type, keyPath(event.Key), actorText(event.Actor)))
		}
	}
	if len(access) == 1 {
		return task{"Take away again any access that was taken away after the export ends. None was before."}
	}
	return access
}

func (a *recoveryAccount) credentialTask() task {
	if a.CredentialsKept {
		return task{"Revoke again the tokens, and change again the passwords, that were since the backup: they all work."}
	}
	var users []string
	for record := range a.State.Scan(kinds.Query{Scope: events.Scope{Resource: rbac.Users}}) {
		if name := record.Key.Name; name != rbac.Administrator && user.Of(a.State, user.LocalProvider+":"+name) != nil {
			users = append(users, name)
		}
	}
	credentials := task{"Give programs new tokens, with `decklog token create`."}
	if len(users) > 0 {
		credentials = task{credentials[0] + " Give these users passwords, with `decklog user passwd`:", strings.Join(users, ", ")}
	}
	return credentials
}

func (a *recoveryAccount) keyTask() task {
	if !a.rotating {
		return nil
	}
	return task{"Run `decklog keys rotate` once decklog runs: until then, the database may be sealed under a former key."}
}

func keyPath(key events.Key) string { return path.Join(key.Resource, key.Namespace, key.Name) }
