package login

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
)

// Administrator is the credentials in a data directory.
type Administrator struct{ Token, Password string }

// NewToken returns a token that nobody can guess. It works once its hash is stored.
func NewToken() string {
	secret := make([]byte, oauth.SecretBytes)
	_, _ = rand.Read(secret) // documented never to fail

	return oauth.Token(secret)
}

// id can be a fast hash, since the token in it is unguessable whatever the password is.
func (a Administrator) id() string {
	digest := sha256.Sum256([]byte(a.Token + "\x00" + a.Password))

	return hex.EncodeToString(digest[:16])
}

// AwaitEnrolment makes the credentials the administrator's, unless they have been before. It keeps trying until
// that is done or ctx ends.
func AwaitEnrolment(ctx context.Context, store *state.Store, commands *bus.Bus, administrator Administrator) error {
	for {
		snapshot := store.Current()
		if oauth.IsEnrolled(snapshot, administrator.id()) {
			warnIfDead(ctx, snapshot, administrator)

			return nil
		}

		// Until the initial objects are there, there is no role to give.
		if snapshot.Position > 0 {
			err := enrol(ctx, commands, administrator)
			if err == nil {
				_, err = store.Latest(ctx)
			}

			if err != nil && ctx.Err() == nil {
				slog.WarnContext(ctx, "cannot enrol the administrator; will try again", "error", err)
			}
		}

		select {
		case <-snapshot.Superseded():
		case <-time.After(time.Second):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func enrol(ctx context.Context, commands *bus.Bus, administrator Administrator) error {
	hash, err := hashPassword(ctx, administrator.Password)
	if err != nil {
		return err
	}

	return submitEnrolment(ctx, commands, oauth.Enrol, "new credentials in the data directory", oauth.Enrolment{
		ID: administrator.id(), TokenName: oauth.ObjectName(administrator.Token), PasswordHash: hash,
	})
}

func submitEnrolment[Enrolment any](
	ctx context.Context, commands *bus.Bus, action events.Action, reason string, enrolment Enrolment,
) error {
	payload, err := document.Encode(enrolment)
	if err != nil {
		return err
	}

	outcome, err := commands.Submit(ctx, events.Command{
		Action: action, Target: events.Key{Resource: rbac.AccessTokens}, Payload: payload,
		Actor: events.Actor{Name: "system:enrolment"}, Reason: reason,
		Options: events.Options{FieldManager: "decklog"},
	}.Issued(time.Now()))
	if err != nil {
		return err
	}

	return outcome.Err()
}

func warnIfDead(ctx context.Context, snapshot *state.Snapshot, administrator Administrator) {
	credential := &events.Credential{Token: oauth.ObjectName(administrator.Token)}

	if _, err := rbac.Identify(snapshot, credential, time.Now()); err != nil {
		slog.WarnContext(ctx, "admin.token has expired or been revoked; `decklog admin reset` makes a new one")
	}
}
