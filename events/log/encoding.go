package log

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/delta"
	"github.com/decklog/decklog/events/seal"
)

// ErrUnknownEncoding means that a newer decklog wrote to the log. A reader stops there; it never skips.
var ErrUnknownEncoding = errors.New("the log holds a body encoding that this version does not know; upgrade decklog")

// The names in the encoding column. They are part of the stored format: add to them, never change one.
const (
	// encodingSnappy is the JSON in Snappy's block format.
	encodingSnappy = "snappy"
	// encodingDelta is how far back the base is, as an unsigned varint, and then a [delta.Delta].
	encodingDelta = "delta"
	// encodingErased is what is left of either: its digest, then the position of the erasure in 8 bytes, big-endian.
	encodingErased = "erased"
	// encodingExpired is the same, with the position of the event that outdated the body.
	encodingExpired = "expired"

	// sealedSuffix says that the bytes are sealed under their own row of data_keys, and bound to the event by
	// [bodyContext]. An erased body keeps it, since a leaf says whether its event was sealed.
	sealedSuffix = "+sealed"

	// hasBody is true of a row of events whose body has not been destroyed.
	hasBody = `split_part(encoding, '+', 1) in ('` + encodingSnappy + `', '` + encodingDelta + `')`
)

// sealedPadding keeps the length of a sealed delta from telling how much of a secret has stayed the same.
const sealedPadding = 64

func encode(key *seal.Key, event *events.Event) (encoding string, body, dataKey []byte) {
	if chain := event.Chain; chain == nil {
		encoding, body = encodingSnappy, s2.EncodeSnappy(nil, event.Body)
	} else {
		distance := uint64(int64(event.Position) - chain.Base) //nolint:gosec // a base is earlier
		encoding, body = encodingDelta, append(binary.AppendUvarint(nil, distance), chain.Delta...)

		if event.Sealed {
			body = append(body, make([]byte, sealedPadding-len(body)%sealedPadding)...)
		}
	}

	if event.Sealed {
		encoding += sealedSuffix
		body, dataKey = key.SealForGood(body, bodyContext(event))
	}

	return encoding, body, dataKey
}

// remnants holds, column by column, what is to take the place of some bodies.
type remnants struct {
	position []events.Position
	encoding []string
	body     [][]byte
}

func (r *remnants) add(event *events.Event, encoding string, digest [DigestSize]byte, by events.Position) {
	if event.Sealed {
		encoding += sealedSuffix
	}

	r.position, r.encoding = append(r.position, event.Position), append(r.encoding, encoding)
	r.body = append(r.body, binary.BigEndian.AppendUint64(digest[:], uint64(by))) //nolint:gosec // no bit is lost
}

func decodeRemnant(event *events.Event, body []byte) error {
	if len(body) == DigestSize+8 {
		event.Remnant = body[:DigestSize]
		event.ErasedBy = events.Position(binary.BigEndian.Uint64(body[DigestSize:])) //nolint:gosec // as it was encoded
	}

	// A deletion outdates its own body.
	if event.ErasedBy < event.Position || event.ErasedBy == event.Position && !event.Expired {
		return fmt.Errorf("the body of event %d is gone, and no later event is named as having erased it", event.Position)
	}

	return nil
}

func decodeDelta(event *events.Event, body []byte) (*delta.Chain, error) {
	distance, width := binary.Uvarint(body)

	base := int64(event.Position) - int64(distance) //nolint:gosec // it is checked next
	if width <= 0 || base <= 0 || base >= int64(event.Position) {
		return nil, delta.ErrBroken
	}

	return &delta.Chain{Base: base, Delta: body[width:]}, nil
}

// decode fills in the event's Sealed, and its Body, its Chain or what is left of those.
func (l *Log) decode(event *events.Event, encoding string, body, dataKey []byte) (err error) {
	var form string

	form, event.Sealed = strings.CutSuffix(encoding, sealedSuffix)
	event.Expired = encoding == encodingExpired

	switch {
	case form == encodingErased || event.Expired:
		return decodeRemnant(event, body)
	case form != encodingSnappy && form != encodingDelta:
		err = fmt.Errorf("%w: %q", ErrUnknownEncoding, encoding)
	case event.Sealed:
		body, err = l.key.OpenForGood(body, dataKey, bodyContext(event))
	}

	if err == nil && form == encodingSnappy {
		event.Body, err = s2.Decode(nil, body)
	} else if err == nil {
		event.Chain, err = decodeDelta(event, body)
	}

	return unreadable(event, err)
}

// unreadable returns nil for nil.
func unreadable(event *events.Event, err error) error {
	if err == nil {
		return nil
	}

	return fmt.Errorf("read the body of event %d: %w", event.Position, err)
}

func bodyContext(event *events.Event) []byte {
	return fmt.Appendf(nil, "body\x00%d\x00%s\x00%s\x00%s\x00%s",
		event.Position, event.Resource, event.Namespace, event.Name, event.UID)
}
