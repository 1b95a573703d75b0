package uplink

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/document"
)

const (
	// requestTimeout gives up a request whose connection has silently died.
	requestTimeout = 2 * time.Minute
	maxReplyBytes  = 1 << 20
	// maxRequests fills a handler's batches, fits one connection, and is far below anyone's share of a gateway.
	maxRequests = 64
)

// Report has the gateway send the action [argocd.Reported], and returns once [Link.View] shows the result. Refusals are
// API errors. A report that had to be sent again, and had taken effect the first time, may be refused as a conflict.
func (l *Link) Report(ctx context.Context, application events.Key, report *argocd.Report) error {
	body, err := document.Encode(report)
	if err != nil {
		return fmt.Errorf("encode the report: %w", err)
	}

	if len(body) > document.MaxBytes {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the report takes %d bytes", len(body)))
	}

	return l.report(ctx, applicationPath(application), body)
}

func applicationPath(application events.Key) string {
	return "/applications/" + url.PathEscape(application.Namespace) + "/" + url.PathEscape(application.Name)
}

func (l *Link) report(ctx context.Context, about string, body []byte) error {
	receipt, err := l.post(ctx, about+"/reports", body)
	if err != nil {
		return err
	}

	for shown := l.view.Load(); shown.position < receipt.Position; shown = l.view.Load() {
		select {
		case <-shown.superseded:
		case <-ctx.Done():
			return ctx.Err()
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}

	return nil
}

// Record keeps a sync's masked manifests for good, and returns their digest as "sha256:HEX".
func (l *Link) Record(ctx context.Context, application events.Key, uid string, manifests []byte) (string, error) {
	if len(manifests) > link.MaxManifestBytes {
		return "", apierrors.NewRequestEntityTooLargeError(
			fmt.Sprintf("the manifests take %d bytes, and those of a sync may take %d", len(manifests), link.MaxManifestBytes))
	}

	receipt, err := l.post(ctx, applicationPath(application)+"/manifests?uid="+url.QueryEscape(uid), manifests)

	return receipt.Digest, err
}

// post tries again for as long as the tenure lasts, unless the request itself is refused. Each is safe to repeat.
func (l *Link) post(ctx context.Context, path string, body []byte) (receipt link.Receipt, err error) {
	request := Request{Method: http.MethodPost, Path: path, Body: body, Read: func(reply io.Reader) error {
		return json.UnmarshalRead(io.LimitReader(reply, maxReplyBytes), &receipt)
	}}

	err = l.repeat(ctx, l.ctx, &request)

	return receipt, err
}

// Request is one that is safe to repeat. Its path is below the link's own.
type Request struct {
	Method, Path string
	Body         []byte
	// Read, if it is set, is given each successful reply, until it returns nil or an API error. It may change the path.
	Read func(io.Reader) error
}

// Do sends a request until a gateway has served or refused it, or ctx has ended. It can outlast the tenure.
func (l *Link) Do(ctx context.Context, request *Request) error { return l.repeat(ctx, ctx, request) }

// repeat begins no further attempt once patience has ended.
func (l *Link) repeat(ctx, patience context.Context, request *Request) error {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		err := l.attempt(ctx, request)
		if err == nil || !isPassing(err) {
			return err
		}

		repeats.Inc()

		select {
		case <-time.After(spread(wait)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-patience.Done():
			return errors.Join(patience.Err(), err)
		}
	}
}

func (l *Link) attempt(ctx context.Context, wanted *Request) error {
	time.Sleep(time.Until(l.pace.departure(time.Now())))

	select {
	case l.places <- struct{}{}:
		defer func() { <-l.places }()
	case <-ctx.Done():
		return ctx.Err()
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	request, err := http.NewRequestWithContext(ctx, wanted.Method, l.base+wanted.Path, bytes.NewReader(wanted.Body))
	if err != nil {
		return err
	}

	request.Header.Set("Content-Type", document.JSON)
	request.Header.Set(link.HolderHeader, l.holder)

	response, err := l.requests.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()

	switch {
	case response.StatusCode != http.StatusOK:
		return refusalIn(response)
	case wanted.Read == nil:
		return nil
	default:
		return wanted.Read(response.Body)
	}
}

// isPassing reports whether a failure says nothing about the request: no gateway answered, or it could not serve just now.
func isPassing(err error) bool {
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return true
	}

	code := refusal.ErrStatus.Code

	return code == http.StatusTooManyRequests || code >= http.StatusBadGateway
}

// refusalIn returns the Status in a response, or makes one of whatever a proxy has sent.
func refusalIn(response *http.Response) error {
	var refusal apierrors.StatusError

	if json.UnmarshalRead(io.LimitReader(response.Body, maxReplyBytes), &refusal.ErrStatus) != nil ||
		refusal.ErrStatus.Code == 0 {
		return apierrors.NewGenericServerResponse(response.StatusCode, "", schema.GroupResource{}, "", response.Status, 0, true)
	}

	return &refusal
}
