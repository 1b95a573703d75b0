package log

import (
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
)

// ErrUnknownEncoding means that a newer decklog wrote to the log. A reader stops there; it never skips.
var ErrUnknownEncoding = errors.New("the log holds a body encoding that this version does not know; upgrade decklog")

// The names in the encoding column. They are part of the stored format: add to them, never change one.
const (
	// encodingSnappy is the JSON in Snappy's block format.
	encodingSnappy = "snappy"
	// encodingSealed is that block, sealed under its own row of data_keys and bound to the event by [bodyContext].
	encodingSealed = "snappy+sealed"
)

func (l *Log) encode(event *events.Event) (encoding string, stored, dataKey []byte) {
	stored = s2.EncodeSnappy(nil, event.Body)
	if event.Sealed {
		stored, dataKey = l.key.SealForGood(stored, bodyContext(event))

		return encodingSealed, stored, dataKey
	}

	return encodingSnappy, stored, nil
}

// decode fills in the event's Body and Sealed.
func (l *Log) decode(event *events.Event, encoding string, stored, dataKey []byte) error {
	var err error

	switch encoding {
	case encodingSnappy:
	case encodingSealed:
		event.Sealed = true
		stored, err = l.key.OpenForGood(stored, dataKey, bodyContext(event))
	default:
		err = fmt.Errorf("%w: %q", ErrUnknownEncoding, encoding)
	}

	if err == nil {
		event.Body, err = s2.Decode(nil, stored)
	}

	if err != nil {
		return fmt.Errorf("read the body of event %d: %w", event.Position, err)
	}

	return nil
}

func bodyContext(event *events.Event) []byte {
	return fmt.Appendf(nil, "body\x00%d\x00%s\x00%s\x00%s\x00%s",
		event.Position, event.Resource, event.Namespace, event.Name, event.UID)
}
