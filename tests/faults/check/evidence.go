package check

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// Site is an installation after a run, with every fault healed and every service running.
type Site struct {
	traffic.Target

	// DatabaseURL reaches the primary, as a role that may read every table.
	DatabaseURL string
	// Binary is the decklog that runs `verify`.
	Binary string
	// Outputs are files and folders that must hold no secret: what the services printed, and NATS's data.
	Outputs []string
	// Secrets are to be looked for besides the run's canary and tokens, and the administrator's token.
	Secrets []string
	// Patience is how long controllers and projectors get to finish their work. The default is a minute.
	Patience time.Duration
}

// Evidence is all that the checkers go by.
type Evidence struct {
	history *traffic.History
	log     *eventLog
}

// Gather waits for the installation to come to rest, and reads what it holds. An error means that it could not look.
func Gather(ctx context.Context, history *traffic.History, site Site) (*Evidence, error) {
	database, err := pgx.Connect(ctx, site.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	defer database.Close(ctx)
	e := &Evidence{history: history, log: newLog(history)}
	return e, e.log.catchUp(ctx, database, func(*entry, []byte) {})
}
