package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"
)

const (
	maxLogBytes      = 8 << 20
	rotationInterval = 10 * time.Second
)

// keepRotating bounds a log until ctx ends.
func keepRotating(ctx context.Context, path string, interval time.Duration) {
	for failing := false; pause(ctx, interval) == nil; {
		err := rotate(path)
		if err != nil && !failing {
			slog.Warn("cannot rotate Postgres's log", "error", err)
		}
		failing = err != nil
	}
}

// rotate moves the end of a log that has grown too large to PATH.1. It empties the file in place, since every
// Postgres process holds it open for appending; a line that is written in that instant is lost. It does so even
// if the copy fails, which is most likely for want of space.
func rotate(path string) error {
	current, err := os.OpenFile(path, os.O_RDWR, 0) //nolint:gosec // It is in the data directory.
	if errors.Is(err, os.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("open the log: %w", err)
	}
	defer current.Close()

	size, err := current.Seek(0, io.SeekEnd)
	if err != nil || size <= maxLogBytes {
		return err
	}
	end, err := io.ReadAll(io.NewSectionReader(current, size-maxLogBytes, maxLogBytes))
	return errors.Join(err, current.Truncate(0), os.WriteFile(path+".1", end, 0o600))
}
