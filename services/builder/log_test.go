package builder

import (
	"bytes"
	"context"
	"testing"

	"github.com/decklog/decklog/kinds"
)

func TestALogIsCutAtTheSizeOfAnArtifactAndKeepsItsEnding(t *testing.T) {
	t.Parallel()

	var uploaded []byte

	log := openLog(t.Context(), func(_ context.Context, offset int64, text []byte) error {
		if offset != int64(len(uploaded)) || len(text) > maxPieceBytes {
			t.Errorf("%d bytes came for the offset %d, after %d", len(text), offset, len(uploaded))
		}

		uploaded = append(uploaded, text...)

		return nil
	})

	for range 70 {
		_, _ = log.Write(bytes.Repeat([]byte("x"), 1<<20))
	}

	_, _ = log.Write([]byte("\nthe cause\n"))
	log.close()

	if len(uploaded) != kinds.MaxLogBytes || !bytes.HasSuffix(uploaded, []byte(cutNotice)) || log.ending() != "the cause\n" {
		t.Errorf("%d bytes were uploaded, and the ending is %.100q", len(uploaded), log.ending())
	}
}
