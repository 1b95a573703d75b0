// Package backup writes a whole database to one file, and loads such a file into an empty one.
//
// A file is the line "decklog backup v1", a line with its [Header] as JSON, and then each table of the header in
// turn. A table is what COPY gives in its binary format, cut into frames, and then an empty frame. A frame is its
// length in 4 bytes, big-endian, and then a Snappy block of up to 1 MiB, sealed. The associated data is "backup", the
// SHA-256 of the header's line in hexadecimal and the frame's number from 0 in decimal, joined by NUL bytes. So
// nothing can be altered, moved or cut off unnoticed, and without the key only the header can be read.
package backup

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/s2"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/seal"
)

const (
	magic      = "decklog backup v1\n"
	frameBytes = 1 << 20
)

// ErrDamaged means that a file is not as it was written.
var ErrDamaged = errors.New("the backup is damaged")

// Header is what a backup says of itself. Nothing vouches for it until a frame has been opened.
type Header struct {
	ID      string    `json:"id"`
	Time    time.Time `json:"time"`
	Version string    `json:"version"`
	Schema  int       `json:"schema"`
	// Position is that of the last event.
	Position events.Position `json:"position"`
	// Keys are the fingerprints of the sealing keys that it needs: several only during a rotation. The first seals the file.
	Keys   []string `json:"keys"`
	Tables []Table  `json:"tables"`
	// Files are those of the data directory that travel with the backup, in the clear.
	Files map[string][]byte `json:"files,omitempty"`
}

// Needs names the keys for a person.
func (h *Header) Needs() string {
	return fmt.Sprintf("a seal.key with the fingerprint %q", strings.Join(h.Keys, " and "))
}

func (h *Header) requireKeys(key *seal.Key) error {
	if slices.ContainsFunc(h.Keys, func(needed string) bool { return key.Only(needed) == nil }) {
		return fmt.Errorf("the backup needs %s, and this one has %s; if a rotation has retired that key, "+
			"put the line of its retired-FINGERPRINT.key first in seal.key", h.Needs(), strings.Join(key.Fingerprints(), " and "))
	}

	return nil
}

// Table names a table and the order of its columns.
type Table struct {
	Name    string   `json:"name"`
	Columns []string `json:"columns"`
}

// sequence gives each frame of a file its associated data.
type sequence struct {
	header [sha256.Size]byte
	frames int
}

func (s *sequence) next() []byte {
	s.frames++

	return fmt.Appendf(nil, "backup\x00%x\x00%d", s.header, s.frames-1)
}

// frameWriter writes what it is given as frames.
type frameWriter struct {
	sequence

	out io.Writer
	key *seal.Key
}

func newFrameWriter(out io.Writer, key *seal.Key, header *Header) (*frameWriter, error) {
	line, err := json.Marshal(header)
	if err != nil {
		return nil, fmt.Errorf("encode the header: %w", err)
	}

	line = append(line, '\n')
	_, err = out.Write(append([]byte(magic), line...))

	return &frameWriter{sequence: sequence{header: sha256.Sum256(line)}, out: out, key: key}, err
}

func (w *frameWriter) Write(data []byte) (written int, err error) {
	for part := range slices.Chunk(data, frameBytes) {
		if err := w.frame(part); err != nil {
			return written, err
		}

		written += len(part)
	}

	return written, nil
}

func (w *frameWriter) frame(data []byte) error {
	sealed := w.key.Seal(s2.EncodeSnappy(nil, data), w.next())
	size := binary.BigEndian.AppendUint32(nil, uint32(len(sealed))) //nolint:gosec // a frame is small
	_, err := w.out.Write(append(size, sealed...))

	return err
}

// File is a backup whose header has been read. Its tables can be read once.
type File struct {
	Header
	sequence

	in *bufio.Reader
}

// Open reads the header of a backup.
func Open(in io.Reader) (*File, error) {
	file := &File{in: bufio.NewReaderSize(in, frameBytes)}

	if first, err := file.in.ReadSlice('\n'); string(first) != magic {
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
			return nil, err
		}

		return nil, errors.New("this is not a file that `decklog backup` wrote, or a later version did")
	}

	line, err := file.in.ReadSlice('\n')
	if err != nil || json.Unmarshal(line, &file.Header) != nil || len(file.Tables) == 0 {
		return nil, fmt.Errorf("%w: its header cannot be read", ErrDamaged)
	}

	file.header = sha256.Sum256(line)

	return file, nil
}

// Check reads the rest of the file, and returns nil if all of it is as it was written.
func (f *File) Check(key *seal.Key) error {
	if err := f.requireKeys(key); err != nil {
		return err
	}

	for range f.Tables {
		if err := f.copyTable(io.Discard, key); err != nil {
			return err
		}
	}

	if _, err := f.in.Peek(1); err == nil {
		return fmt.Errorf("%w: something follows its end", ErrDamaged)
	}

	return nil
}

// copyTable writes out the next table.
func (f *File) copyTable(out io.Writer, key *seal.Key) error {
	for {
		data, err := f.frame(key)
		if err != nil || len(data) == 0 {
			return err
		}

		if _, err := out.Write(data); err != nil {
			return err
		}
	}
}

func (f *File) frame(key *seal.Key) ([]byte, error) {
	var size uint32

	err := binary.Read(f.in, binary.BigEndian, &size)

	// A length that is too great is damage, and then what is read does not open.
	sealed := make([]byte, min(size, 2*frameBytes))
	if err == nil {
		_, err = io.ReadFull(f.in, sealed)
	}

	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, fmt.Errorf("%w: it has been cut short", ErrDamaged)
	} else if err != nil {
		return nil, err
	}

	block, err := key.Open(sealed, f.next())
	if size, _ := s2.DecodedLen(block); err != nil || size > frameBytes {
		return nil, fmt.Errorf("%w: part %d of it has been altered", ErrDamaged, f.frames)
	}

	return s2.Decode(nil, block)
}
