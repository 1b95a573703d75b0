package local

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
)

const (
	superuser = "decklog"
	// port only names the socket; nothing listens on TCP.
	port       = "5432"
	socketName = ".s.PGSQL." + port
	// maxSocketPath is the room in a socket address on macOS. Linux has four bytes more.
	maxSocketPath = 103
)

// Socket is a way to reach the private Postgres of a directory, whichever
// process started it.
type Socket struct {
	// URL is valid until Close, across restarts of Postgres. It holds no
	// password: the permissions of the directory decide who may connect.
	URL string

	release func() error
}

// OpenSocket addresses the Postgres whose data is in dir. It does not connect.
// A directory too deep for a socket address is reached through a short alias.
func OpenSocket(dir string) (*Socket, error) {
	host, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("locate the Postgres socket: %w", err)
	}
	release := func() error { return nil }
	// A comma in a connection URL separates hosts, and cannot be escaped.
	if len(filepath.Join(host, socketName)) > maxSocketPath || strings.Contains(host, ",") {
		if host, release, err = shortAlias(host); err != nil {
			return nil, fmt.Errorf("shorten the path of the Postgres socket: %w", err)
		}
	}
	query := url.Values{"host": {host}, "port": {port}, "sslmode": {"disable"}}
	address := url.URL{
		Scheme: "postgres",
		User:   url.User(superuser),
		Path:   "/postgres",
		// Postgres clients do not read a plus sign as a space.
		RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20"),
	}
	return &Socket{URL: address.String(), release: release}, nil
}

// Close gives up the alias, if there is one.
func (s *Socket) Close() error {
	return s.release()
}
