package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/decklog/decklog/services/decklog/local"
)

// guardedPostgres demands TLS, a client certificate and the password hunter2. Its port is fixed, so it takes a
// loopback address of its own, of which only Linux has many. It returns that address.
func guardedPostgres(t *testing.T, authority issuer) string {
	t.Helper()
	config := local.PostgresConfig{Dir: filepath.Join(t.TempDir(), "postgres"), Mirror: os.Getenv("DECKLOG_POSTGRES_MIRROR")}
	postgres, err := local.StartPostgres(t.Context(), config)
	check(t, err)
	connection, err := pgx.Connect(t.Context(), postgres.URL())
	check(t, err)
	_, err = connection.Exec(t.Context(), `alter role decklog password 'hunter2'`)
	check(t, errors.Join(err, connection.Close(t.Context()), postgres.Stop()))

	host := fmt.Sprintf("127.%d.%d.2", 1+rand.N(250), rand.N(250))
	serving := authority.issue(t, "postgres", host)
	rules := saved(t, "local all all trust\nhostssl all all 127.0.0.0/8 scram-sha-256 clientcert=verify-full\n") //nolint:dupword // All databases, all users.
	var owner syscall.Stat_t
	check(t, syscall.Stat(config.Dir, &owner))
	for name, source := range map[string]string{
		"server.crt": serving + "/tls.crt", "server.key": serving + "/tls.key", "ca.crt": authority.file, "pg_hba.conf": rules,
	} {
		content, err := os.ReadFile(source)
		path := filepath.Join(config.Dir, name)
		check(t, errors.Join(err, os.WriteFile(path, content, 0o600), os.Chown(path, int(owner.Uid), int(owner.Gid))))
	}

	config.Settings = []string{"listen_addresses=" + host, "ssl=on", "ssl_ca_file=ca.crt"}
	postgres, err = local.StartPostgres(t.Context(), config)
	check(t, err)
	t.Cleanup(func() { check(t, postgres.Stop()) })
	return host
}

func TestPostgresIsGivenWhatItDemands(t *testing.T) {
	t.Parallel()
	authority := newIssuer(t)
	host, client := guardedPostgres(t, authority), authority.issue(t, "decklog", "decklog.example")
	verified := "sslmode=verify-full&sslrootcert=" + authority.file
	certified := "&sslcert=" + client + "/tls.crt&sslkey=" + client + "/tls.key"
	site := newInstallation(t)
	start := func(password, settings string) *process {
		return site.start(t, "init", "--database-url", "postgres://decklog:"+password+"@"+host+"/postgres?"+settings)
	}

	for outcome, p := range map[string]*process{
		"The database is ready":          start("hunter2", verified+certified),
		"password authentication failed": start("hunter3", verified+certified),
		"valid client certificate":       start("hunter2", verified),
		"no encryption":                  start("hunter2", "sslmode=disable"),
		"unknown authority.*sslrootcert": start("hunter2", "sslmode=verify-full"+certified),
	} {
		p.await(outcome)
		p.expectDiscretion()
	}

	// An authority that is put right is used with no restart.
	late := newIssuer(t).file
	p := start("hunter2", "sslmode=verify-full&sslrootcert="+late+certified)
	p.await("unknown authority")
	check(t, os.Rename(authority.file, late))
	p.await("The database is ready")
}
