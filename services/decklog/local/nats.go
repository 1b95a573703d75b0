package local

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

const (
	natsMaxPayload = 8 << 20
	// natsMaxMemory is a ceiling, not an allocation. It leaves room above the
	// command stream's own cap of 256 MiB.
	natsMaxMemory    = 512 << 20
	natsStartTimeout = 30 * time.Second
)

// NATS is a JetStream server inside this process.
type NATS struct {
	server *server.Server
}

// StartNATS starts a server that opens no port. Clients reach it through
// [NATS.InProcess]. JetStream insists on a directory even when every stream is
// in memory; nothing in dir needs to be kept.
func StartNATS(dir string) (*NATS, error) {
	return startNATS(dir, &server.Options{DontListen: true})
}

// ListenNATS starts the same server on a loopback port, with no
// authentication, for tests that need real connections. Port 0 picks a free one.
func ListenNATS(dir string, port int) (*NATS, error) {
	if port == 0 {
		port = server.RANDOM_PORT
	}
	return startNATS(dir, &server.Options{Host: "127.0.0.1", Port: port})
}

func startNATS(dir string, options *server.Options) (*NATS, error) {
	options.JetStream = true
	options.JetStreamMaxMemory = natsMaxMemory
	options.StoreDir = dir
	options.MaxPayload = natsMaxPayload
	options.NoSigs = true

	instance, err := server.NewServer(options)
	if err != nil {
		return nil, fmt.Errorf("configure NATS: %w", err)
	}
	logger := natsLogger{fatal: make(chan error, 1)}
	instance.SetLogger(logger, false, false)
	instance.Start()

	started := &NATS{server: instance}
	select {
	case err = <-logger.fatal:
	default:
		if instance.ReadyForConnections(natsStartTimeout) {
			return started, nil
		}
		err = fmt.Errorf("not ready after %s", natsStartTimeout)
	}
	started.Stop()
	return nil, fmt.Errorf("start NATS: %w", err)
}

// URL is the address of a server started by [ListenNATS].
func (n *NATS) URL() string {
	return n.server.ClientURL()
}

// InProcess makes a client connect to this server through a pipe, whatever URL
// the client is given.
func (n *NATS) InProcess() nats.Option {
	return func(options *nats.Options) error {
		// This server cannot hang without its client, so a late pong means only that the process is busy.
		options.InProcessServer, options.PingInterval = n.server, nats.DefaultPingInterval

		return nil
	}
}

// Stop drops every client and returns when the server has gone.
func (n *NATS) Stop() {
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// natsLogger passes on what an operator needs to see. The server reports a
// failed start only through Fatalf, so that is kept for startNATS.
type natsLogger struct {
	fatal chan error
}

func (natsLogger) Noticef(string, ...any) {}
func (natsLogger) Debugf(string, ...any)  {}
func (natsLogger) Tracef(string, ...any)  {}

func (natsLogger) Warnf(format string, args ...any) {
	slog.Warn("NATS reports a problem", "detail", fmt.Sprintf(format, args...))
}

func (natsLogger) Errorf(format string, args ...any) {
	slog.Error("NATS reports an error", "detail", fmt.Sprintf(format, args...))
}

func (l natsLogger) Fatalf(format string, args ...any) {
	l.Errorf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}
