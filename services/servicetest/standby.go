package servicetest

import "testing"

// Holds reports whether a condition in SQL is true.
func (p *Process) Holds(tb testing.TB, condition string) (is bool) {
	tb.Helper()
	Check(tb, p.Log.Pool().QueryRow(tb.Context(), `select `+condition).Scan(&is))

	return is
}

// AwaitsStandby is the condition that some commit is waiting for a standby.
const AwaitsStandby = `exists (select from pg_stat_activity where wait_event = 'SyncRep')`

// LoseStandby makes commits wait for a standby that is not there, until they are released. The test must have a
// Postgres of its own.
func (p *Process) LoseStandby(tb testing.TB) (release func()) {
	tb.Helper()

	require := func(name string) {
		// It must be a statement of its own.
		_, err := p.Log.Pool().Exec(tb.Context(), `alter system set synchronous_standby_names = '`+name+`'`)
		Check(tb, err)
		p.Exec(tb, `select pg_reload_conf()`)
	}

	require("absent")

	// The setting reaches commits a moment later, so the first few may go straight through.
	for waits := false; !waits; {
		done := make(chan error, 1)

		go func() {
			_, err := p.Log.Pool().Exec(tb.Context(), `select pg_logical_emit_message(true, 'standby', '')`)
			done <- err
		}()

		Poll(tb, "a commit to end or wait", func() bool {
			waits = p.Holds(tb, AwaitsStandby)

			return waits || len(done) > 0
		})

		if waits {
			p.CancelCommits(tb)
		}

		Check(tb, Receive(tb, done))
	}

	return func() { require("") }
}

// CancelCommits ends the waits for a standby, as an operator might. Those commits become visible.
func (p *Process) CancelCommits(tb testing.TB) {
	tb.Helper()
	p.Exec(tb, `select pg_cancel_backend(pid) from pg_stat_activity where wait_event = 'SyncRep'`)
}
