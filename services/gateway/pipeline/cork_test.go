package pipeline

import (
	"errors"
	"net"
	"slices"
	"testing"
)

// wire notes what a socket is asked to do.
type wire struct {
	net.Conn

	writes []string
	broken error
	closed bool
}

func (w *wire) Write(data []byte) (int, error) {
	w.writes = append(w.writes, string(data))

	return len(data), w.broken
}

func (w *wire) Close() error {
	w.closed = true

	return nil
}

func writeTwice(socket *corkable) func() error {
	return func() error {
		_, first := socket.Write([]byte("head"))
		_, second := socket.Write([]byte("body"))

		return errors.Join(first, second)
	}
}

func TestGatheredWritesLeaveAsOne(t *testing.T) {
	below := &wire{}
	socket := &corkable{Conn: below}

	if err := errors.Join(socket.gather(writeTwice(socket)), writeTwice(socket)()); err != nil {
		t.Fatal(err)
	}

	if want := []string{"headbody", "head", "body"}; !slices.Equal(below.writes, want) {
		t.Errorf("the socket was given %q, want %q", below.writes, want)
	}
}

func TestASocketThatLosesGatheredWritesIsClosed(t *testing.T) {
	below := &wire{broken: errors.New("the deadline has passed")}
	socket := &corkable{Conn: below}

	if err := socket.gather(writeTwice(socket)); !errors.Is(err, below.broken) || !below.closed {
		t.Errorf("got %v, and closed is %t", err, below.closed)
	}
}
