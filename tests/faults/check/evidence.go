package check

import (
	"cmp"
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
	history  *traffic.History
	log      *eventLog
	timeline timeline
	gateways int

	// rest is where the log ended when the services had finished their work, or had run out of time for it.
	rest       int64
	projection projection
	views      []view

	// objection is the output of a `decklog verify` that failed.
	objection string
	proofs    []error
	detector  *detector
}

const pollInterval = 100 * time.Millisecond

// Gather waits for the installation to come to rest, and reads what it holds. An error means that it could not look.
func Gather(ctx context.Context, history *traffic.History, site Site) (*Evidence, error) {
	client, err := site.Dial()
	if err != nil {
		return nil, err
	}
	defer client.Close()
	database, err := pgx.Connect(ctx, site.DatabaseURL)
	if err != nil {
		return nil, fmt.Errorf("connect to Postgres: %w", err)
	}
	defer database.Close(ctx)

	e := &Evidence{history: history, log: newLog(history), gateways: len(site.Gateways)}
	e.detector, err = newDetector(map[string][]string{
		"the value of a Secret": {history.Canary}, "a minted token": history.Tokens,
		"the administrator's token": {site.Token}, "a secret of the installation": site.Secrets,
	})
	if err != nil {
		return nil, err
	}
	if err := e.settle(ctx, database, client, cmp.Or(site.Patience, time.Minute)); err != nil {
		return nil, err
	}
	// A write that its client gave up on may have landed meanwhile, and the log must cover all that was read.
	if err := e.log.catchUp(ctx, database, e.detector.searchBody); err != nil {
		return nil, err
	}
	e.timeline = newTimeline(history, e.log)

	e.proofs = proveCheckpoints(ctx, client, history.Checkpoints)
	if e.objection, err = runVerify(ctx, site, history.Checkpoints); err != nil {
		return nil, fmt.Errorf("run decklog verify: %w", err)
	}
	for _, output := range site.Outputs {
		if err := e.detector.searchFiles(output); err != nil {
			return nil, fmt.Errorf("search for secrets: %w", err)
		}
	}
	return e, e.detector.searchTables(ctx, database)
}

// settle polls, since other processes give no signal. Work that is not done in time is for the checkers to name.
func (e *Evidence) settle(ctx context.Context, database *pgx.Conn, client *traffic.Client, patience time.Duration) error {
	await := func(done func() (bool, error)) error {
		for deadline := time.Now().Add(patience); ; time.Sleep(pollInterval) {
			if finished, err := done(); finished || ctx.Err() != nil || time.Now().After(deadline) {
				return err
			}
		}
	}
	return cmp.Or(
		await(func() (bool, error) {
			err := e.log.catchUp(ctx, database, e.detector.searchBody)
			e.rest = e.log.head()
			return err != nil || len(e.uncollected(e.rest)) == 0, err
		}),
		await(func() (_ bool, err error) {
			e.projection, err = readProjection(ctx, database)
			return err != nil || e.projection.checkpoint >= e.rest, err
		}),
		await(func() (_ bool, err error) {
			e.views, err = readViews(ctx, client)
			return err == nil, err
		}),
	)
}
