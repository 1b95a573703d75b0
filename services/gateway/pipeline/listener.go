package pipeline

import (
	"fmt"
	"net"
	"sync"
	"syscall"

	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

const (
	maxConnections = 32_000
	// spareFiles are kept for Postgres, NATS and whatever else the process opens.
	spareFiles = 256
)

// LimitConnections shares a listener's connections among the networks that they come from, since nothing more is
// known of one before its first request. The excess is closed before its handshake.
func LimitConnections(listener net.Listener) (net.Listener, error) {
	var files syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files); err != nil {
		return nil, fmt.Errorf("read the limit on open files: %w", err)
	}

	allowed := int(min(files.Cur, maxConnections+spareFiles)) //nolint:gosec // no more than the constants

	return &limitedListener{listener, share.NewPool(max(allowed-spareFiles, allowed/2))}, nil
}

type limitedListener struct {
	net.Listener

	connections *share.Pool
}

func (l *limitedListener) Accept() (net.Conn, error) {
	for {
		connection, err := l.Listener.Accept()
		if err != nil {
			return nil, err
		}

		held := &heldConnection{corkable: corkable{Conn: connection}}
		if held.hold.Cover(l.connections, NetworkOf(connection.RemoteAddr().String()).String(), 1) {
			return held, nil
		}

		refusals.WithLabelValues("connections").Inc()

		_ = connection.Close()
	}
}

type heldConnection struct {
	corkable

	hold   share.Hold
	closed sync.Once
}

func (h *heldConnection) Close() error {
	h.closed.Do(h.hold.Release)

	return h.Conn.Close()
}
