package traffic

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"
	"unique"

	"github.com/tidwall/gjson"
)

// callTimeout is shorter than a gateway waits for a handler, so clients also give up on writes that then take effect.
const callTimeout = 8 * time.Second

// manner is what shapes a request without changing what its reply must be.
type manner struct {
	token string
	// pageSize makes a list take several requests, each to another gateway.
	pageSize   int
	foreground bool
	// keyed gives a write an Idempotency-Key, under which it is sent again if its outcome is unknown. With
	// insist, it is sent again in any case.
	keyed, insist bool
}

// begin puts a call on record, and starts its clock.
func (t *Traffic) begin(call *Call) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	call.ID, call.Start, call.Outcome = len(t.history.Calls), time.Since(t.history.Began), Unknown
	t.history.Calls = append(t.history.Calls, call)
}

// do makes a call and records it. It fills in the unique value or note of a write, and returns the reply's body.
func (t *Traffic) do(ctx context.Context, call *Call, how manner) gjson.Result {
	t.begin(call)
	switch id := strconv.Itoa(call.ID); {
	case call.Verb == Patch:
		call.Sent.Note = id
	case call.Key.Resource == Secrets && (call.Verb == Create || call.Verb == Update):
		call.Sent.Value = t.history.Canary + id
	case call.Verb == Create || call.Verb == Update:
		call.Sent.Value = id
	}
	sent := requestFor(call, how)
	if call.Verb.Writes() {
		sent.reason, sent.keyed = t.history.Reason(call), how.keyed
	}

	body := t.exchange(ctx, call, sent)
	if sent.keyed && (call.Outcome == Unknown || how.insist && call.SawState()) {
		// Any other answer to the repeat says nothing of the first.
		sent.gateway = (sent.gateway + 1) % len(t.client.Gateways)
		repeat := &Call{}
		if again := t.exchange(ctx, repeat, sent); repeat.SawState() {
			call.Outcome, call.Code, call.Repeated, body = repeat.Outcome, repeat.Code, true, again
		}
	}
	if call.Outcome == Acknowledged {
		call.read(body)
	}
	for call.Outcome == Acknowledged && body.Get("metadata.continue").Str != "" {
		query := selector(call.Sent.Colour)
		query.Set("limit", strconv.Itoa(how.pageSize))
		query.Set("continue", body.Get("metadata.continue").Str)
		sent.gateway, sent.path = (sent.gateway+1)%len(t.client.Gateways), call.Key.Path()+"?"+query.Encode()
		body = t.exchange(ctx, call, sent)
		call.readItems(body)
	}
	if call.Outcome != Unknown {
		call.End = time.Since(t.history.Began)
	}
	if call.Outcome == Acknowledged && call.Verb.Writes() {
		t.acknowledged(call)
	}
	return body
}

func (t *Traffic) exchange(ctx context.Context, call *Call, sent request) gjson.Result {
	// A call that is under way when the run stops is seen through.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()

	// net/http sends a keyed write again by itself if its connection dies, so a failed dial may not be the first try.
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})

	answer, err := t.client.send(ctx, sent)
	failed, _ := errors.AsType[*net.OpError](err)
	switch call.Code = answer.code; {
	case answer.code/100 == 2:
		call.Outcome = Acknowledged
	case answer.code/100 == 4, answer.retryable, failed != nil && failed.Op == "dial" && !connected.Load():
		call.Outcome = Refused
	default:
		call.Outcome = Unknown
	}
	return gjson.ParseBytes(answer.body)
}

func selector(colour string) url.Values {
	if colour == "" {
		return url.Values{}
	}
	return url.Values{"labelSelector": {"colour=" + colour}}
}

func requestFor(call *Call, how manner) request {
	sent := request{gateway: call.Gateway, method: http.MethodGet, path: call.Key.Path(), token: how.token}
	switch call.Verb {
	case Get:
	case List:
		query := selector(call.Sent.Colour)
		if call.At != 0 {
			query.Set("resourceVersion", strconv.FormatInt(call.At, 10))
			query.Set("resourceVersionMatch", "Exact")
		}
		if how.pageSize != 0 {
			query.Set("limit", strconv.Itoa(how.pageSize))
		}
		sent.path += "?" + query.Encode()
	case Create:
		sent.method, sent.path, sent.body = http.MethodPost, call.Key.Collection().Path(), manifest(call)
	case Update:
		sent.method, sent.body = http.MethodPut, manifest(call)
	case Patch:
		sent.method = http.MethodPatch
		sent.body = fmt.Appendf(nil, `{"metadata":{"labels":{"colour":%q}},"data":{"note":%q}}`, call.Sent.Colour, call.Sent.Note)
	case Delete, Revoke:
		sent.method = http.MethodDelete
		if call.At != 0 {
			sent.body = fmt.Appendf(nil, `{"preconditions":{"resourceVersion":"%d"}}`, call.At)
		} else if how.foreground {
			sent.body = []byte(`{"propagationPolicy":"Foreground"}`)
		}
	case Clear:
		sent.method, sent.path = http.MethodDelete, sent.path+"?"+selector(call.Sent.Colour).Encode()
	case Restore:
		sent.method = http.MethodPost
		sent.path = fmt.Sprintf("/history/v1/restore?kind=%s&namespace=%s&at=%d&prune=true",
			call.Key.Resource, call.Key.Namespace, call.At)
	case Mint:
		sent.method, sent.path, sent.body = http.MethodPost, "/login/v1/tokens", []byte(`{}`)
	}
	return sent
}

// read takes from an acknowledgement what it says of the state.
func (c *Call) read(body gjson.Result) {
	switch c.Verb {
	case Get, Create, Update, Patch:
		object := ParseObject(c.Key.Resource, body)
		c.Version, c.Objects = object.Version, []unique.Handle[Object]{unique.Make(object)}
	case List:
		c.Version = body.Get("metadata.resourceVersion").Int()
		c.readItems(body)
	case Restore:
		c.Version = body.Get("position").Int()
	case Mint:
		c.Key.Name = body.Get("name").Str
	case Delete, Revoke, Clear:
	}
}

func (c *Call) readItems(list gjson.Result) {
	for _, item := range list.Get("items").Array() {
		c.Objects = append(c.Objects, unique.Make(ParseObject(c.Key.Resource, item)))
	}
}
