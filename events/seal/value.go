package seal

import (
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// Commands quote what users sent, valid text or not, and their deadlines need more than whole seconds.
var (
	encoder = must(cbor.EncOptions{Time: cbor.TimeRFC3339Nano}.EncMode())
	decoder = must(cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid}.DecMode())
)

func must[Mode any](mode Mode, err error) Mode {
	if err != nil {
		panic(err)
	}

	return mode
}

// Marshal encodes value as CBOR and seals it.
func Marshal[T any](key *Key, value T, context []byte) ([]byte, error) {
	plaintext, err := encoder.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encode %T: %w", value, err)
	}

	return key.Seal(plaintext, context), nil
}

// Unmarshal reverses [Marshal].
func Unmarshal[T any](key *Key, sealed, context []byte) (T, error) {
	var value T

	plaintext, err := key.Open(sealed, context)
	if err != nil {
		return value, err
	}

	if err := decoder.Unmarshal(plaintext, &value); err != nil {
		return value, fmt.Errorf("decode %T: %w", value, err)
	}

	return value, nil
}
