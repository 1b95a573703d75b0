package agents

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/coder/websocket"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events/lease"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

var (
	errExpired  = apierrors.NewUnauthorized("the token has expired")
	errNoHolder = apierrors.NewBadRequest("the header " + link.HolderHeader + " must hold 16 to 64 letters and digits")
	// errHungUpOn ends a line with no farewell, since nobody is left to hear one.
	errHungUpOn = errors.New("the agent has hung up")

	holderName = regexp.MustCompile(`^[A-Za-z0-9]{16,64}$`)
)

// line is the connection of one agent or builder.
type line struct {
	*Switchboard

	audience audience
	lease    lease.Lease
	socket   *websocket.Conn
	// claims holds the latest claim that has no verdict yet.
	claims chan link.Up
	// granted is closed at the first claim that is. Until then the agent stands by, and is sent nothing else.
	granted chan struct{}
	relay   relay
}

// admit returns the lease that a call is about, if the caller may serve that namespace.
func admit(call *pipeline.Call) (lease.Lease, error) {
	wanted := lease.Lease{Namespace: call.Segment("control"), Holder: call.Request().Header.Get(link.HolderHeader)}

	return wanted, cmp.Or(mayServe(call.Reader(), wanted.Namespace), checkCaller(call, wanted.Holder))
}

func checkCaller(call *pipeline.Call, holder string) error {
	switch {
	case call.Travels():
		return apierrors.NewBadRequest("the link works in the present: take /at/ and its moment off the address")
	case !holderName.MatchString(holder):
		return errNoHolder
	default:
		return nil
	}
}

func mayServe(reader kinds.Reader, namespace string) error {
	if err := argocd.AuthorizeAgent(reader, namespace); err != nil {
		return err
	}

	if argocd.ControlNamespace(reader, namespace) != namespace {
		return apierrors.NewBadRequest(fmt.Sprintf("%.64q is no control namespace: that is %s, or one with the label %s=true",
			namespace, argocd.Namespace, argocd.ControlLabel))
	}

	return nil
}

// connect keeps a line open until either end stops, or the caller's right to it does. The lease outlasts it, so that the
// agent can go on through another gateway.
func (s *Switchboard) connect(call *pipeline.Call, wanted lease.Lease, to audience, stopping <-chan struct{}) error {
	if err := call.BeginWatch(); err != nil {
		return err
	}

	socket, err := websocket.Accept(call.Response().Writer, call.Request(),
		&websocket.AcceptOptions{Subprotocols: []string{link.Protocol}})
	if err != nil {
		return nil // Accept has answered
	}
	defer socket.CloseNow() //nolint:errcheck // it is closed either way

	call.Rest()
	socket.SetReadLimit(2 * link.PartBytes)

	wanted.Line = rand.Text()
	l := &line{
		Switchboard: s, audience: to, lease: wanted, socket: socket, claims: make(chan link.Up, 1), granted: make(chan struct{}),
	}

	l.serve(context.WithoutCancel(call.Request().Context()), call, stopping)

	return nil
}

func (l *line) serve(outer context.Context, call *pipeline.Call, stopping <-chan struct{}) {
	var listening sync.WaitGroup

	permit := call.PermitWhile(l.audience.allow)
	defer permit.Close()

	connected, hangUp := context.WithCancel(outer)
	group, ctx := errgroup.WithContext(connected)

	l.relay.open(ctx, l)
	defer l.relay.close()

	// A read whose context ends closes the socket, so this one must outlast the farewell.
	listening.Go(func() {
		defer hangUp()

		l.listen(connected)
	})
	group.Go(func() error { return l.judgeClaims(ctx) })
	group.Go(func() error { return l.feed(ctx, permit, stopping) })

	if err := group.Wait(); connected.Err() == nil && !errors.Is(err, errHungUpOn) {
		_ = l.send(connected, link.Down{Farewell: new(pipeline.Status(outer, err))}) // the line ends either way
	}

	hangUp()
	listening.Wait()
}

// send goes on when ctx ends, since a write that is cut short closes the socket.
func (l *line) send(ctx context.Context, message link.Down) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.Silence)
	defer cancel()

	if l.socket.Write(ctx, websocket.MessageBinary, link.Encode(message)) != nil {
		return errHungUpOn
	}

	return nil
}

func (l *line) listen(ctx context.Context) {
	for {
		waiting, cancel := context.WithTimeout(ctx, link.Silence)
		_, data, err := l.socket.Read(waiting)

		cancel()

		if err != nil {
			return
		}

		switch message, err := link.Decode[link.Up](data); {
		case err != nil:
			return
		case message.Answer != nil:
			l.relay.pass(message.Answer)
		default:
			select {
			case <-l.claims:
			default:
			}

			l.claims <- message
		}
	}
}

// judgeClaims answers each claim, until the agent releases the lease.
func (l *line) judgeClaims(ctx context.Context) error {
	const claimsPerHeartbeat = 10

	grant := sync.OnceFunc(func() {
		slog.InfoContext(ctx, "a lease is held", "lease", l.lease.Namespace)
		close(l.granted)
	})

	for pace := time.Tick(link.Heartbeat / claimsPerHeartbeat); ; <-pace {
		var message link.Up

		// An agent that stands by is told to claim as soon as the lease is free, by a verdict on no claim.
		select {
		case message = <-l.claims:
		case <-l.Changed():
			if !l.Serves(l.lease.Namespace) {
				_ = l.send(ctx, link.Down{Verdict: &link.Verdict{}}) // listen notices a broken line
			}

			continue
		case <-ctx.Done():
			return ctx.Err()
		}

		if message.Release {
			return l.release(ctx)
		}

		granted, err := l.claim(ctx)
		if err != nil {
			return err
		}

		if err := l.send(ctx, link.Down{Verdict: &link.Verdict{Claim: message.Claim, Granted: granted}}); err != nil {
			return err
		}

		if granted {
			grant()
		}
	}
}

func (l *line) claim(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, link.Term)
	defer cancel()

	granted, err := l.leases.Claim(ctx, l.lease, l.audience.term())
	if granted && l.roster.Load().leases[l.lease.Namespace].Line != l.lease.Line {
		l.announce(ctx)
	}

	return granted, err
}

func (l *line) release(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), link.Term)
	defer cancel()

	if err := l.leases.Release(ctx, l.lease); err != nil {
		return err
	}

	l.announce(ctx)

	return errHungUpOn
}
