package ledger

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
)

// Line is one line of an export: an event, and what it takes to recompute its leaf.
type Line struct {
	events.Event

	// An event has its salt and its object, or else, if it is sealed or erased, its digest alone.
	Salt   *Salt   `json:"salt,omitzero"`
	Digest *Digest `json:"digest,omitzero"`
	// Leaf is what the stored tree says of this position. It proves nothing, but tells which event is at fault.
	Leaf *StoredLeaf `json:"leaf,omitzero"`
	// Checkpoint covers the log up to and including this event.
	Checkpoint string `json:"checkpoint,omitzero"`
	// Object is the body with its resourceVersion. It is the line's last member, and is copied byte for byte.
	Object []byte `json:"-"`
}

// StoredLeaf is a leaf's place in the tree, and its hash.
type StoredLeaf struct {
	Index int64     `json:"index"`
	Hash  tlog.Hash `json:"hash"`
}

const (
	// No string can hold these, since a quote in a string is escaped.
	objectOpener   = `,"object":`
	metadataOpener = `"metadata":{`
)

func versionMember(position events.Position) string {
	return `"resourceVersion":"` + position.String() + `",`
}

// Export writes the events of a span as lines. The one that the head ends with carries its checkpoint. The head
// may be nil, so that a log whose ledger is lost can still be read, though not verified. It returns the latest
// erasure that a line names, without which the lines do not verify.
func (l *Ledger) Export(
	ctx context.Context, out *bufio.Writer, head *Head, span log.Span,
) (erasure events.Position, err error) {
	for {
		page, err := l.record.Page(ctx, span)
		if err != nil || len(page) == 0 {
			return erasure, err
		}

		span.After = page[len(page)-1].Position

		rows, err := l.readLeaves(ctx, selectByPosition, int64(page[0].Position), int64(span.After))
		if err != nil {
			return 0, err
		}

		stored := make(map[events.Position]*StoredLeaf, len(rows))

		for _, row := range rows {
			if len(row.Hashes) >= tlog.HashSize {
				stored[row.Position] = &StoredLeaf{Index: row.Leaf, Hash: tlog.Hash(row.Hashes)}
			}
		}

		for i := range page {
			if err := writeLine(out, head, &page[i], stored[page[i].Position]); err != nil {
				return 0, err
			}

			erasure = max(erasure, page[i].ErasedBy)
		}
	}
}

// Exportable returns an error for a body that decklog cannot have written, and that could pass for other lines.
func Exportable(event *events.Event) error {
	if event.ErasedBy == 0 && (!bytes.Contains(event.Body, []byte(metadataOpener)) || bytes.IndexByte(event.Body, '\n') >= 0) {
		return fmt.Errorf("the body of event %d is not an object on one line", event.Position)
	}

	return nil
}

func writeLine(out *bufio.Writer, head *Head, event *events.Event, leaf *StoredLeaf) error {
	if err := Exportable(event); err != nil {
		return err
	}

	line := Line{Event: *event, Leaf: leaf}

	if head != nil {
		if salt, digest := head.keys.commit(event); line.isOpaque() {
			line.Digest = &digest
		} else {
			line.Salt = &salt
		}

		if event.Position == head.Position {
			line.Checkpoint = head.Signed
		}
	}

	envelope, err := json.Marshal(&line)
	if err != nil {
		return fmt.Errorf("encode event %d: %w", event.Position, err)
	}

	out.Write(envelope[:len(envelope)-1])

	if !line.isOpaque() {
		before, after, _ := bytes.Cut(event.Body, []byte(metadataOpener))

		out.WriteString(objectOpener)
		out.Write(before)
		out.WriteString(metadataOpener + versionMember(event.Position))
		out.Write(after)
	}

	_, err = out.WriteString("}\n")

	return err
}

// parseLine refuses members that it does not know, because no hash would vouch for them. The object is not
// parsed: its hash does. The result points into text.
func parseLine(text []byte) (*Line, error) {
	var line Line

	if envelope, rest, found := bytes.Cut(text, []byte(objectOpener)); found {
		if line.Object, found = bytes.CutSuffix(rest, []byte("}")); !found {
			return nil, errors.New("it ends in the middle of the object")
		}

		text = slices.Concat(envelope, []byte("}"))
	}

	if err := json.Unmarshal(text, &line, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}

	opaque := line.isOpaque()
	if (line.Digest != nil) != opaque || (line.Salt != nil) == opaque || (line.Object != nil) == opaque {
		return nil, errors.New("an event has a salt and an object or, if it is sealed or erased, a digest alone")
	}

	return &line, nil
}

// isOpaque reports whether the line shows nothing of its body.
func (l *Line) isOpaque() bool { return l.Sealed || l.ErasedBy != 0 }

// hash recomputes the line's leaf.
func (l *Line) hash() tlog.Hash {
	if l.isOpaque() {
		return hashLeaf(&l.Event, *l.Digest)
	}

	before, rest, _ := bytes.Cut(l.Object, []byte(metadataOpener))

	after, found := bytes.CutPrefix(rest, []byte(versionMember(l.Position)))
	if !found {
		return tlog.Hash{} // that of no leaf
	}

	body := sha256.New()
	body.Write(before)
	body.Write([]byte(metadataOpener))
	body.Write(after)

	return hashLeaf(&l.Event, digestOf(*l.Salt, [sha256.Size]byte(body.Sum(nil))))
}
