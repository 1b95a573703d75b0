package check

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/jackc/pgx/v5"
)

// telltale is a piece of a secret, in some encoding, that is too long to turn up by chance.
type telltale [16]byte

// shortestSecret leaves a telltale's worth of base64, wherever the secret begins in the encoded text.
const shortestSecret = 16

// detector looks for thousands of secrets in one pass.
type detector struct {
	// telltales gives a description, which does not hold the secret.
	telltales map[telltale]string
	// places has each place that was searched, with the description of a secret that is there, if any.
	places map[string]string
}

func (d *detector) learn(description, secret string) error {
	// The names of tokens begin in the same way, and are no secret.
	secret = strings.TrimPrefix(secret, "sha256~")
	if len(secret) < shortestSecret {
		return fmt.Errorf("%s is too short to search for: it must have %d bytes", description, shortestSecret)
	}
	d.telltales[telltale([]byte(secret))] = description
	d.telltales[telltale(hex.AppendEncode(nil, []byte(secret)))] = description + ", in hex"
	for skip := range 3 {
		d.telltales[telltale(base64.StdEncoding.AppendEncode(nil, []byte(secret[skip:])))] = description + ", in base64"
	}
	return nil
}

func newDetector(secrets map[string][]string) (*detector, error) {
	d := &detector{telltales: map[telltale]string{}, places: map[string]string{}}
	for description, values := range secrets {
		for _, secret := range values {
			if err := d.learn(description, secret); err != nil {
				return nil, err
			}
		}
	}
	return d, nil
}

// search is a writer that looks through all that one place holds.
type search struct {
	*detector

	place string
	// window begins with the end of the write before, since a secret may straddle two.
	window []byte
}

func (d *detector) in(place string) *search {
	d.places[place] += ""
	return &search{detector: d, place: place}
}

func (s *search) Write(data []byte) (int, error) {
	s.window = append(s.window, data...)
	rest := s.window
	for ; len(rest) >= len(telltale{}); rest = rest[1:] {
		if description, found := s.telltales[telltale(rest)]; found {
			s.places[s.place] = description
		}
	}
	s.window = append(s.window[:0], rest...)
	return len(data), nil
}

// searchBody is for what compression could hide from a search of the table.
func (d *detector) searchBody(event *entry, body []byte) {
	_, _ = d.in("the bodies of " + event.key.Resource).Write(body) // never fails
}

const selectTables = `select format('%I.%I', schemaname, relname) from pg_stat_user_tables`

func (d *detector) searchTables(ctx context.Context, database *pgx.Conn) error {
	rows, _ := database.Query(ctx, selectTables)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	if err != nil {
		return fmt.Errorf("list the tables: %w", err)
	}
	for _, table := range tables {
		if _, err := database.PgConn().CopyTo(ctx, d.in("table "+table), "copy "+table+" to stdout (format binary)"); err != nil {
			return fmt.Errorf("search %s: %w", table, err)
		}
	}
	return nil
}

func (d *detector) searchFiles(root string) error {
	return filepath.WalkDir(root, func(path string, file fs.DirEntry, err error) error {
		if err == nil && file.Type().IsRegular() {
			err = d.searchFile(path)
		}
		// NATS removes files as it runs.
		if path != root && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
}

func (d *detector) searchFile(path string) error {
	file, err := os.Open(filepath.Clean(path))
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = io.Copy(d.in(path), file)
	return err
}

func secretless(e *Evidence, r *Result) {
	for place, secret := range e.detector.places {
		r.expectf(secret == "", "found in %s: %s", place, secret)
	}
}
