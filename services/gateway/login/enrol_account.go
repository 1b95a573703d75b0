package login

import (
	"context"
	"time"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/bus"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/projections/state"
)

// accountTokenLifetime is that of a token which decklog renews by itself. It does so halfway.
const accountTokenLifetime = 30 * 24 * time.Hour

// RenewToken returns a token of an account that decklog runs something as: the given one while that is good for some time
// yet, and otherwise a new one. The account is made if there is none.
func RenewToken(
	ctx context.Context, store *state.Store, commands *bus.Bus, account oauth.Account, token string,
) (string, error) {
	isGood := func(snapshot *state.Snapshot) bool {
		subject, err := rbac.Identify(snapshot, &events.Credential{Token: oauth.ObjectName(token)}, time.Now())

		return err == nil && subject.Name == rbac.ServiceAccountName(account.Namespace, account.Name) &&
			time.Until(subject.Expires) > accountTokenLifetime/2
	}

	if isGood(store.Current()) {
		return token, nil
	}

	// It may have only just been made.
	if snapshot, err := store.Latest(ctx); err != nil || isGood(snapshot) {
		return token, err
	}

	token = NewToken()

	return token, submitEnrolment(ctx, commands, oauth.EnrolAccount, "a token for decklog's own agent", oauth.AccountEnrolment{
		Account: account, TokenName: oauth.ObjectName(token), ExpiresIn: int64(accountTokenLifetime.Seconds()),
	})
}
