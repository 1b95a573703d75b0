package log

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

// ErrUnknownEncoding means that a newer decklog wrote to the log. A reader stops there; it never skips.
var ErrUnknownEncoding = errors.New("the log holds a body encoding that this version does not know; upgrade decklog")

// The names in the encoding column. They are part of the stored format: add to them, never change one.
const (
	// encodingSnappy is the JSON in Snappy's block format.
	encodingSnappy = "snappy"
	// encodingSealed is that block, sealed under its own row of data_keys and bound to the event by [bodyContext].
	encodingSealed = "snappy+sealed"
	// encodingErased is what is left of the first: its digest, then the position of the erasure in 8 bytes, big-endian.
	encodingErased = "erased"
	// encodingErasedSealed is the same for the second, since a leaf says whether its event was sealed.
	encodingErasedSealed = "erased+sealed"
)

func encode(key *seal.Key, event *events.Event) (encoding string, stored, dataKey []byte) {
	stored = s2.EncodeSnappy(nil, event.Body)
	if event.Sealed {
		stored, dataKey = key.SealForGood(stored, bodyContext(event))

		return encodingSealed, stored, dataKey
	}

	return encodingSnappy, stored, nil
}

func encodeErased(event *events.Event, digest [DigestSize]byte, by events.Position) (encoding string, stored []byte) {
	stored = binary.BigEndian.AppendUint64(digest[:], uint64(by)) //nolint:gosec // two's complement loses nothing
	if event.Sealed {
		return encodingErasedSealed, stored
	}

	return encodingErased, stored
}

func decodeErased(event *events.Event, stored []byte) error {
	if len(stored) == DigestSize+8 {
		event.Remnant = stored[:DigestSize]
		event.ErasedBy = events.Position(binary.BigEndian.Uint64(stored[DigestSize:])) //nolint:gosec // as it was encoded
	}

	if event.ErasedBy <= event.Position {
		return fmt.Errorf("the body of event %d is gone, and no later event is named as having erased it", event.Position)
	}

	return nil
}

// decode fills in the event's Sealed, and its Body or what is left of that.
func (l *Log) decode(event *events.Event, encoding string, stored, dataKey []byte) error {
	var err error

	switch encoding {
	case encodingSnappy:
	case encodingSealed:
		event.Sealed = true
		stored, err = l.key.OpenForGood(stored, dataKey, bodyContext(event))
	case encodingErased, encodingErasedSealed:
		event.Sealed = encoding == encodingErasedSealed

		return decodeErased(event, stored)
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
