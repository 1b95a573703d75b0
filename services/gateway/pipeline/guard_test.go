package pipeline

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/services/gateway/pipeline/share"
)

// dialGuarded returns a connection to a server of one route, which takes no token.
func dialGuarded(t *testing.T, handle echo.HandlerFunc) net.Conn {
	t.Helper()

	router := echo.New()
	router.Any("/", handle, ForStrangers)

	server := httptest.NewUnstartedServer(router)
	Guard(server.Config, Patience)
	server.Start()
	t.Cleanup(server.Close)

	return dial(t, server.Listener)
}

func dial(t *testing.T, listener net.Listener) net.Conn {
	t.Helper()

	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}

	_ = connection.SetDeadline(time.Now().Add(Patience))

	t.Cleanup(func() { _ = connection.Close() })

	return connection
}

func TestABodyThatNeverComesIsAnswered(t *testing.T) {
	t.Parallel()

	for want, handle := range map[string]echo.HandlerFunc{
		"unwanted": func(c echo.Context) error { return c.String(http.StatusForbidden, "unwanted") },
		"too slowly": func(c echo.Context) error {
			body, err := OpenBody(c, 50*time.Millisecond)
			if err == nil {
				_, err = io.ReadAll(body)
			}

			return c.String(http.StatusBadRequest, fmt.Sprint(err))
		},
	} {
		connection := dialGuarded(t, handle)
		fmt.Fprint(connection, "POST / HTTP/1.1\r\nHost: decklog\r\nContent-Length: 100\r\n\r\n{")

		if got, err := io.ReadAll(bufio.NewReader(connection)); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %q and %v, want %q and a closed connection", got, err, want)
		}
	}
}

func TestConnectionsBeyondANetworksShareAreClosed(t *testing.T) {
	t.Parallel()

	inner, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer inner.Close()

	listener, accepted := &limitedListener{inner, share.NewPool(4)}, make(chan net.Conn, 5)

	go func() {
		defer close(accepted)

		for connection, err := listener.Accept(); err == nil; connection, err = listener.Accept() {
			accepted <- connection
		}
	}()

	for range 3 {
		dial(t, listener)
	}

	if _, err := dial(t, listener).Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Fatalf("the fourth connection: got %v, want it closed", err)
	}

	for range 3 {
		_ = (<-accepted).Close()
	}

	if later := dial(t, listener); (<-accepted).RemoteAddr().String() != later.LocalAddr().String() {
		t.Error("closing made no room for a later connection")
	}
}

func TestMoreNamesAreNoLargerShare(t *testing.T) {
	t.Parallel()

	for actor, want := range map[events.Actor]string{
		{Name: "member"}:                        "member",
		{Name: "member", Impersonator: "admin"}: "admin",
		{Name: "system:serviceaccount:shop:a"}:  "system:serviceaccount:shop",
	} {
		if got := holderOf(actor); got != want {
			t.Errorf("%+v: got %q, want %q", actor, got, want)
		}
	}
}

func TestRefusedClientsAreAskedBackOneAfterAnother(t *testing.T) {
	t.Parallel()

	var clients backoff

	now := time.Now()

	for i := 1; i <= 20_000; i++ {
		if got, want := clients.book(now), min(time.Duration(i)*comebackInterval, maxBackoff); got != want {
			t.Fatalf("client %d is to wait %s, want %s", i, got, want)
		}
	}

	if got := clients.book(now.Add(maxBackoff)); got != comebackInterval {
		t.Errorf("once the others have been, a client is to wait %s", got)
	}
}
