package uplink

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/coder/websocket"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds/argocd/link"
)

const (
	// The wait between attempts doubles from the first to the last, which is short enough to find a gateway within a tenure.
	firstRetry, lastRetry = 50 * time.Millisecond, time.Second
	// refusedRetry is the wait after the token was refused.
	refusedRetry = 3 * time.Second
	// maxMessageBytes has room for the largest question, or object.
	maxMessageBytes = 2 * link.MaxQuestionBytes
)

// line is one connection.
type line struct {
	*Link

	socket *websocket.Conn
	mirror mirror
	// prompt asks for a claim before the next heartbeat.
	prompt chan struct{}
	// answered means that a claim has had its verdict.
	answered bool
	// asked has the function that cancels each question under way, by id.
	asked sync.Map
}

func (l *Link) keepDialling(ctx context.Context) {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		answered, err := l.dial(ctx)

		select {
		case <-l.resigning:
			return
		case <-ctx.Done():
			return
		default:
			l.observe(ctx, err)
		}

		if answered {
			wait = firstRetry
		}

		if apierrors.IsUnauthorized(err) || apierrors.IsForbidden(err) {
			if wait = refusedRetry; l.lapse != nil {
				l.end(err)
			}
		}

		select {
		case <-time.After(spread(wait)):
		case <-l.resigning:
			return
		case <-ctx.Done():
			return
		}
	}
}

func spread(wait time.Duration) time.Duration {
	return wait/2 + rand.N(wait) //nolint:gosec // it only keeps agents out of step
}

// dial returns once the line has ended.
func (l *Link) dial(ctx context.Context) (answered bool, err error) {
	var claiming sync.WaitGroup

	defer claiming.Wait()

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	opening, opened := context.WithTimeout(ctx, link.Tenure)
	defer opened()

	//nolint:bodyclose // the socket owns it
	socket, response, err := websocket.Dial(opening, l.base+"/line", &websocket.DialOptions{
		HTTPClient: l.lines, Subprotocols: []string{link.Protocol}, HTTPHeader: http.Header{link.HolderHeader: {l.holder}},
	})
	if err != nil && response != nil && response.StatusCode >= http.StatusBadRequest {
		return false, refusalIn(response)
	} else if err != nil {
		return false, err
	}
	defer socket.CloseNow() //nolint:errcheck // it is closed either way

	socket.SetReadLimit(maxMessageBytes)
	l.connected.Inc()

	defer l.connected.Dec()

	open := &line{Link: l, socket: socket, prompt: make(chan struct{}, 1)}

	claiming.Go(func() { open.keepClaiming(ctx) })
	err = open.listen(ctx)

	return open.answered, err
}

func (l *line) send(ctx context.Context, message link.Up) error {
	return l.socket.Write(ctx, websocket.MessageBinary, link.Encode(message))
}

// keepClaiming ends by releasing the lease, upon which the gateway hangs up.
func (l *line) keepClaiming(ctx context.Context) {
	for heartbeats := time.Tick(link.Heartbeat); l.send(ctx, link.Up{Claim: max(time.Since(l.epoch), 1)}) == nil; {
		select {
		case <-heartbeats:
		case <-l.prompt:
		case <-l.resigning:
			_ = l.send(ctx, link.Up{Release: true}) // the lease runs out otherwise

			return
		case <-ctx.Done():
			return
		}
	}
}

func (l *line) listen(ctx context.Context) error {
	for {
		waiting, cancel := context.WithTimeout(ctx, link.Silence)
		_, data, err := l.socket.Read(waiting)

		cancel()

		if err != nil {
			return fmt.Errorf("the line has ended: %w", err)
		}

		message, err := link.Decode[link.Down](data)
		if err != nil {
			return errors.New("the gateway has sent something that cannot be read")
		}

		if message.Farewell != nil {
			return &apierrors.StatusError{ErrStatus: *message.Farewell}
		}

		l.receive(ctx, &message)
	}
}

func (l *line) receive(ctx context.Context, message *link.Down) {
	switch {
	case message.Verdict != nil && message.Verdict.Claim == 0:
		select {
		case l.prompt <- struct{}{}:
		default:
		}
	case message.Verdict != nil:
		if !l.answered && !message.Verdict.Granted {
			slog.InfoContext(ctx, "another agent holds the lease; this one stands by")
		}

		l.answered = true
		l.observe(ctx, nil)
		l.judge(message.Verdict)
	case message.Update != nil:
		if next, changed := l.mirror.apply(message.Update, l.view.Load()); next != nil {
			l.show(next, changed)
		}
	case message.Asked != nil:
		l.ask(ctx, message.Asked)
	default:
		if cancel, found := l.asked.Load(message.Withdrawn); found {
			cancel.(context.CancelFunc)()
		}
	}
}
