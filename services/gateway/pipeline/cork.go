package pipeline

import (
	"bufio"
	"context"
	"crypto/tls"
	"net"
	"sync"
)

// corkBytes is what one call to the kernel takes at most.
const corkBytes = 128 << 10

var corks = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, corkBytes) }}

// corkable is a socket that can gather writes. net/http hands TLS a reply in pieces, TLS makes a record of each 16 KiB, and
// each record would be a call to the kernel and a wake-up for the client.
type corkable struct {
	net.Conn

	// mutex is needed because TLS also writes when it reads, and when it closes.
	mutex    sync.Mutex
	gathered *bufio.Writer
}

func (c *corkable) Write(data []byte) (int, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()

	if c.gathered != nil {
		return c.gathered.Write(data)
	}

	return c.Conn.Write(data)
}

// gather sends together whatever write leads to. Without a socket, it only calls write.
func (c *corkable) gather(write func() error) error {
	if c == nil {
		return write()
	}

	c.mutex.Lock()
	c.gathered = corks.Get().(*bufio.Writer)
	c.gathered.Reset(c.Conn)
	c.mutex.Unlock()

	err := write()

	c.mutex.Lock()
	defer c.mutex.Unlock()

	if unsent := c.gathered.Flush(); unsent != nil {
		// TLS takes those records for sent, so no other may follow.
		_, err = c.Close(), unsent
	}

	c.gathered.Reset(nil)
	corks.Put(c.gathered)
	c.gathered = nil

	return err
}

type socketKey struct{}

// withSocket lets the requests of a connection find it, if it came through [LimitConnections].
func withSocket(ctx context.Context, connection net.Conn) context.Context {
	if secured, is := connection.(*tls.Conn); is {
		connection = secured.NetConn()
	}

	if held, is := connection.(*heldConnection); is {
		return context.WithValue(ctx, socketKey{}, &held.corkable)
	}

	return ctx
}
