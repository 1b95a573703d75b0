package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/tests/servers"
)

const (
	// maxEventBytes must hold one event, managedFields included.
	maxEventBytes = 16 << 10
	// typeWithin is how far into an event its type ends, in any encoding and dialect.
	typeWithin = len(`{"result":{"type":"MODIFIED"`)
	// lengthBytes come before each event in protobuf.
	lengthBytes = 4
	// maxResumes turns a server that only ever hangs up into an error.
	maxResumes = 1000
)

// watcher counts events without decoding them.
type watcher struct {
	interest

	endpoint *servers.Endpoint
	from     string
	// asked is when the request left, after the handshake.
	asked     time.Time
	events    *bufio.Reader
	protobuf  bool
	lastEvent []byte
}

// watchFrom returns a watcher whose connection ends with ctx.
func watchFrom(ctx context.Context, endpoint *servers.Endpoint, wanted interest, version string) (*watcher, error) {
	w := &watcher{interest: wanted, endpoint: endpoint, from: version}
	return w, w.resume(ctx)
}

func (w *watcher) resume(ctx context.Context) error {
	version, err := w.lastVersion()
	if err != nil {
		return err
	}
	return w.connect(ctx, "&resourceVersion="+version)
}

func (w *watcher) connect(ctx context.Context, query string) error {
	client, err := dial(ctx, w.endpoint)
	if err != nil {
		return err
	}
	request := get(w.path("&watch=true" + query))
	if w.stream != "" {
		request.Path = w.stream + query
	}
	request.Accept, w.asked = w.accept, time.Now()
	header, body, err := client.open(encode(w.endpoint, request), http.StatusOK)
	if err != nil {
		return err
	}
	w.events = bufio.NewReaderSize(body, maxEventBytes)
	w.protobuf = strings.HasPrefix(header.Get("Content-Type"), runtime.ContentTypeProtobuf)
	return nil
}

// receive reads the modifications that are due.
func (w *watcher) receive(ctx context.Context) error {
	for received, resumes := 0, 0; received < w.due; {
		err := w.expect("MODIFIED")
		if err == nil {
			received++
		} else if errors.Is(err, io.EOF) && resumes < maxResumes {
			// kube-apiserver hangs up on a watcher that falls behind. An informer would resume.
			err = w.resume(ctx)
			resumes++
		}
		if err != nil {
			return fmt.Errorf("after %d of %d events: %w", received, w.due, err)
		}
	}
	return nil
}

func (w *watcher) expect(eventType string) error {
	event, err := w.next()
	if err != nil {
		return fmt.Errorf("watch: %w", err)
	}
	if !bytes.Contains(event[:min(len(event), typeWithin)], []byte(eventType)) {
		return fmt.Errorf("watch: got %.300q, want %s", event, eventType)
	}
	w.lastEvent = append(w.lastEvent[:0], event...)
	return nil
}

// next returns an event that is valid until the next read.
func (w *watcher) next() ([]byte, error) {
	if !w.protobuf {
		return w.events.ReadSlice('\n')
	}
	frame, err := w.events.Peek(lengthBytes)
	if err == nil {
		frame, err = w.events.Peek(lengthBytes + int(binary.BigEndian.Uint32(frame)))
	}
	if err != nil {
		return nil, err
	}
	_, err = w.events.Discard(len(frame))
	return frame[lengthBytes:], err
}

func (w *watcher) lastVersion() (string, error) {
	switch {
	case w.lastEvent == nil:
		return w.from, nil
	case w.protobuf:
		return versionInProtobuf(w.lastEvent)
	case w.stream != "":
		return gjson.GetBytes(w.lastEvent, "result.application.metadata.resourceVersion").Str, nil
	default:
		return gjson.GetBytes(w.lastEvent, "object.metadata.resourceVersion").Str, nil
	}
}
