package state

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
)

// loadReadModel returns the state as of the read model's checkpoint. Without a sound read model it returns the
// empty state, from which the log alone leads to the same place.
func loadReadModel(ctx context.Context, record *log.Log, registry *kinds.Registry) (*Snapshot, error) {
	var (
		checkpoint events.Position
		checksum   int64
		positions  []events.Position
	)

	err := record.Pool().QueryRow(ctx, selectReadModel).Scan(&checkpoint, &checksum, &positions)
	if err != nil && !errors.Is(err, pgx.ErrNoRows) {
		return nil, log.Failure("read the read model", err)
	}

	checksum -= checkpointDigest(checkpoint)

	for _, position := range positions {
		checksum -= digest(position)
	}

	if checksum != 0 {
		slog.WarnContext(ctx, "the read model is damaged, so the whole log is replayed instead; run `decklog rebuild`")
	}

	snapshot := Empty()
	if checksum != 0 || checkpoint == 0 {
		return snapshot, nil
	}

	last, err := record.Page(ctx, log.Span{After: checkpoint - 1, Through: checkpoint})
	if err != nil {
		return nil, err
	}

	// Replaying instead would let the log grow past the checkpoint, and then these rows would be believed.
	if len(last) == 0 {
		return nil, fmt.Errorf("%w %d, which the read model reflects; "+
			"restore the whole database, or run `decklog rebuild` to go on without it", ErrTruncated, checkpoint)
	}

	snapshot.Mark, snapshot.time = log.Mark{Position: checkpoint, Command: last[0].Command}, last[0].Time

	return snapshot, snapshot.load(ctx, record, registry, positions)
}

// load puts in the objects that some events left. Their keys differ, so pages are read and decoded side by side.
func (s *Snapshot) load(ctx context.Context, record *log.Log, registry *kinds.Registry, positions []events.Position) error {
	var putting sync.Mutex

	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(loadingReaders)

	for page := range slices.Chunk(positions, recordsPerRead) {
		readers.Go(func() error {
			objects, err := readAll(ctx, record, registry, page)

			putting.Lock()
			defer putting.Unlock()

			for _, object := range objects {
				s.put(object.Key, object)
			}

			return err
		})
	}

	return readers.Wait()
}

func readAll(
	ctx context.Context, record *log.Log, registry *kinds.Registry, positions []events.Position,
) (objects []*kinds.Record, err error) {
	for len(objects) < len(positions) {
		found, err := record.At(ctx, positions[len(objects):]...)
		if err != nil {
			return nil, err
		}

		for i := range found {
			object, err := recordOrGap(registry, &found[i])
			if err != nil {
				return nil, err
			}

			objects = append(objects, object)
		}
	}

	return objects, nil
}

const (
	recordsPerRead = 500
	loadingReaders = 3
)

// readSome returns the objects that the events at the first of some positions left: as many as make up a page.
// It stops before one that has been erased, which is an error only when it comes first.
func readSome(
	ctx context.Context, record *log.Log, registry *kinds.Registry, positions []events.Position,
) ([]*kinds.Record, error) {
	found, err := record.At(ctx, positions[:min(len(positions), recordsPerRead)]...)
	if err != nil {
		return nil, err
	}

	if erased := slices.IndexFunc(found, func(event events.Event) bool { return event.ErasedBy != 0 }); erased > 0 {
		found = found[:erased]
	}

	objects := make([]*kinds.Record, len(found))
	for i := range found {
		if objects[i], err = registry.Record(&found[i]); err != nil {
			return nil, err
		}
	}

	return objects, nil
}
