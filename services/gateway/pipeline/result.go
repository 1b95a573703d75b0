package pipeline

import (
	"context"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// Result is a command's outcome, with the objects that it refers to.
type Result struct {
	events.Outcome

	// Records has one without a key if the reply is an answer rather than an object.
	Records []*kinds.Record
}

func (c *Call) records(
	ctx context.Context, kind *kinds.Kind, outcome *events.Outcome, dryRun bool,
) ([]*kinds.Record, error) {
	if outcome.Preview != nil {
		record, err := c.unstored(ctx, outcome, dryRun)

		return []*kinds.Record{record}, err
	}

	records := make([]*kinds.Record, len(outcome.Objects))

	for i, version := range outcome.Objects {
		record, err := c.Store.Version(ctx, version)
		if erased := events.AsErased(err); erased != nil {
			record, err = c.successor(ctx, kind, erased)
		}

		if err != nil {
			return nil, err
		}

		records[i] = kind.Current(record)
	}

	return records, nil
}

// successor stands in for a version that was replaced and erased before the reply could show it. The write has
// succeeded, so it is answered with what a get would now give the caller.
func (c *Call) successor(ctx context.Context, kind *kinds.Kind, erased *events.ErasedError) (*kinds.Record, error) {
	snapshot, err := c.Store.Including(ctx, erased.By)
	if err != nil {
		return nil, err
	}

	subject, err := c.Identify(snapshot)
	if err != nil {
		return nil, err
	}

	live := snapshot.Get(erased.Key)
	if live == nil || live.UID != erased.UID || live.Key.Resource != kind.Resource() ||
		!rbac.Allows(kinds.ReadAs(subject, snapshot), kind.Access("get", live.Key, "")) {
		return nil, erased
	}

	c.Warn("the version that this write made has since been erased, so a later one is shown")

	return live, nil
}

// unstored returns the reply of a command whose result is in no event. A virtual object is read as the command
// left it, since only then does it have its version.
func (c *Call) unstored(ctx context.Context, outcome *events.Outcome, dryRun bool) (*kinds.Record, error) {
	preview := &kinds.Record{JSON: outcome.Preview}
	if len(outcome.Objects) == 0 {
		return preview, nil
	}

	if preview.Key = outcome.Objects[0].Key; dryRun || outcome.Removed {
		return preview, nil
	}

	snapshot, err := c.Store.Including(ctx, outcome.Through)
	if err != nil {
		return nil, err
	}

	kind := c.Store.Registry().Must(preview.Key.Resource)

	past, err := c.Store.Past(ctx, snapshot, outcome.Through, kind.Sources("")...)
	if err != nil {
		return nil, err
	}

	if record := kind.View(kinds.ReadAs(c.subject, past)).Get(preview.Key); record != nil {
		return record, past.Err()
	}

	return preview, past.Err()
}
