package servers

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"
)

// Backends is an empty database and a NATS server that asks for a password, for services that run on their own.
type Backends struct {
	DatabaseURL, NATSURL string

	// host is there for its Postgres, which it finds or downloads and runs under a suitable account.
	host *Decklog
	nats *Process
}

// StartBackends returns once both servers answer.
func StartBackends(ctx context.Context) (*Backends, error) {
	host, err := StartDecklog(ctx)
	if err != nil {
		return nil, err
	}
	b := &Backends{host: host}
	if err := errors.Join(b.createDatabase(ctx), b.startNATS(ctx)); err != nil {
		return nil, errors.Join(err, b.Stop())
	}
	return b, nil
}

// Stop ends the servers and deletes their data.
func (b *Backends) Stop() error {
	if b.nats != nil {
		b.nats.Kill()
	}
	return b.host.Stop()
}

// DatabaseURL addresses a database in decklog's own Postgres. The one that it uses is "postgres".
func (d *Decklog) DatabaseURL(name string) string {
	return "postgres://decklog@/" + name + "?" + url.Values{"host": {filepath.Join(d.DataDir, "postgres")}}.Encode()
}

func (b *Backends) createDatabase(ctx context.Context) error {
	connection, err := pgx.Connect(ctx, b.host.DatabaseURL("postgres"))
	if err != nil {
		return fmt.Errorf("connect to Postgres: %w", err)
	}
	defer connection.Close(ctx)
	b.DatabaseURL = b.host.DatabaseURL("outside")
	_, err = connection.Exec(ctx, "create database outside")
	return err
}

func (b *Backends) startNATS(ctx context.Context) error {
	program, err := Tool("nats-server")
	if err != nil {
		return err
	}
	address, err := FreeAddress(ctx)
	if err != nil {
		return err
	}
	password, config := rand.Text(), filepath.Join(b.host.dir, "nats.conf")
	settings := fmt.Appendf(nil, "listen: %q\nmax_payload: 8MB\njetstream { store_dir: %q }\n"+
		"authorization { user: decklog, password: %q }\n", address, b.host.dir, password)
	if err := os.WriteFile(config, settings, 0o600); err != nil {
		return fmt.Errorf("configure NATS: %w", err)
	}
	if b.nats, err = startProcess(ctx, b.host.dir, program, "--config", config); err != nil {
		return err
	}
	b.NATSURL = "nats://decklog:" + password + "@" + address
	return b.nats.Await(ctx, func(ctx context.Context) error {
		connection, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// FreeAddress returns a loopback address on which nothing listens just now.
func FreeAddress(ctx context.Context) (string, error) {
	ports, err := freePorts(ctx, 1)
	if err != nil {
		return "", err
	}
	return fmt.Sprint("127.0.0.1:", ports[0]), nil
}
