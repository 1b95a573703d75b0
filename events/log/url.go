package log

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// setsMode finds the setting in either form of a URL, and not the same letters in a name or a password.
var setsMode = regexp.MustCompile(`(^|[?&\s])sslmode\s*=`)

// parseURL differs from libpq in one default. There, with no sslmode, whoever answers for a host gets the password and
// the record, in the clear if they decline TLS. Here another machine has to prove its name.
func parseURL(url string) (*pgxpool.Config, error) {
	config, err := pgxpool.ParseConfig(url)
	if err == nil && isRemote(&config.ConnConfig.Config) && !setsMode.MatchString(url) && os.Getenv("PGSSLMODE") == "" {
		config, err = pgxpool.ParseConfig(withSetting(url, "sslmode=verify-full"))
	}

	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("read a file that the database URL names: %w", unreadable)
	}

	// pgx cannot promise to hide the password of a URL that it failed to parse, and only these causes quote none of it.
	if cause := errors.Unwrap(err); cause != nil && strings.Contains(err.Error(), "failed to configure TLS") {
		return nil, fmt.Errorf("the TLS settings in the database URL: %w", cause)
	}

	// After a stray slash, the rest of a password would be taken for the database's name, which errors quote.
	if err != nil || strings.Contains(config.ConnConfig.Database, "@") && !strings.Contains(url, "%40") {
		return nil, errors.New("the database URL is malformed: expected postgres://USER:PASSWORD@HOST:PORT/DATABASE")
	}

	return config, nil
}

func isRemote(config *pgconn.Config) bool {
	remote := func(host string) bool {
		return !strings.HasPrefix(host, "/") && host != "localhost" && !net.ParseIP(host).IsLoopback()
	}

	return remote(config.Host) ||
		slices.ContainsFunc(config.Fallbacks, func(fallback *pgconn.FallbackConfig) bool { return remote(fallback.Host) })
}

func withSetting(url, setting string) string {
	switch {
	case !strings.HasPrefix(url, "postgres://") && !strings.HasPrefix(url, "postgresql://"):
		return url + " " + setting
	case strings.Contains(url, "?"):
		return strings.TrimSuffix(strings.Replace(url, "?", "?"+setting+"&", 1), "&")
	default:
		return url + "?" + setting
	}
}

// rereadFiles gives each new connection the certificates and the password file as they are now, or as they were at
// the start if they cannot be read.
func rereadFiles(url string) func(context.Context, *pgx.ConnConfig) error {
	return func(_ context.Context, config *pgx.ConnConfig) error {
		if fresh, err := parseURL(url); err == nil {
			// pgx ties a client certificate to the whole of this, so it cannot be taken field by field.
			fresh.ConnConfig.OnNotice, fresh.ConnConfig.ConnectTimeout = config.OnNotice, config.ConnectTimeout
			config.Config = fresh.ConnConfig.Config
		}

		return nil
	}
}

// explainTLS says which setting decides, since the URL may not mention it.
func explainTLS(err error) error {
	if failed, ok := errors.AsType[*pgconn.ConnectError](err); ok && strings.Contains(failed.Error(), "tls") {
		return fmt.Errorf("%w; see sslmode and sslrootcert in the database URL: another machine is verified by default", err)
	}

	return err
}
