package main

import (
	"context"
	"encoding/hex"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	otlp "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	tracev1 "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

// collector keeps the spans that are exported to it.
type collector struct {
	otlp.UnimplementedTraceServiceServer

	url string

	mutex    sync.Mutex
	received tracev1.TracesData
}

func startCollector(t *testing.T) *collector {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	c, server := &collector{url: "http://" + listener.Addr().String()}, grpc.NewServer()
	otlp.RegisterTraceServiceServer(server, c)
	go func() { _ = server.Serve(listener) }() // It ends with the test.
	t.Cleanup(server.Stop)
	return c
}

func (c *collector) Export(_ context.Context, batch *otlp.ExportTraceServiceRequest) (*otlp.ExportTraceServiceResponse, error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.received.ResourceSpans = append(c.received.ResourceSpans, batch.GetResourceSpans()...)
	return &otlp.ExportTraceServiceResponse{}, nil
}

// outline describes each span of a trace as "PARENT > SERVICE: NAME [COMMAND]". A parent from outside is shown by its id.
func (c *collector) outline(trace string) (lines []string) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	names, services := map[string]string{}, map[*tracev1.Span]string{}
	for _, process := range c.received.GetResourceSpans() {
		for _, span := range process.GetScopeSpans()[0].GetSpans() {
			if hex.EncodeToString(span.GetTraceId()) != trace {
				continue
			}
			names[string(span.GetSpanId())] = span.GetName()
			for _, attribute := range process.GetResource().GetAttributes() {
				if attribute.GetKey() == "service.name" {
					services[span] = attribute.GetValue().GetStringValue()
				}
			}
		}
	}
	for span, service := range services {
		parent, known := names[string(span.GetParentSpanId())]
		if !known {
			parent = hex.EncodeToString(span.GetParentSpanId())
		}
		words := []string{parent, ">", service + ":", span.GetName()}
		for _, attribute := range span.GetAttributes() {
			if attribute.GetKey() == "decklog.command" {
				words = append(words, attribute.GetValue().GetStringValue())
			}
		}
		lines = append(lines, strings.Join(words, " "))
	}
	slices.Sort(lines)
	// A decision that has gone stale is made again.
	return slices.Compact(lines)
}

func TestATraceCrossesTheBusAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	const kept, dropped, caller = "11111111111111111111111111111111", "22222222222222222222222222222222", "00000000000000aa"
	spans := startCollector(t)
	site := newSite(t, "DECKLOG_OTLP_ENDPOINT="+spans.url, "DECKLOG_LOG_LEVEL=debug")
	handler := site.start(t, "handler")
	gateway, client := site.gateway(t)

	post := func(path, body, parent string) (command string) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, client.server+path, strings.NewReader(body))
		check(t, err)
		request.Header = http.Header{"Traceparent": {parent}, "Tracestate": {"a=hunter2"}, "Baggage": {"b=hunter2"}}
		response, err := client.client.Do(request)
		check(t, err)
		check(t, response.Body.Close())
		return response.Header.Get("Decklog-Command")
	}
	const secrets, secret = "/api/v1/namespaces/default/secrets?c=hunter2", `{"metadata":{"name":"hunter2"},"stringData":{"d":"hunter2"}}`
	command := post(secrets, secret, "00-"+kept+"-"+caller+"-01")
	post(secrets, secret, "00-"+dropped+"-"+caller+"-00")
	post(secrets, secret, "hunter2")
	post("/oapi/v1/namespaces/hunter2/buildconfigs/hunter2/webhooks/hunter2/generic", "", "")
	post("/hunter2", "", "")

	handler.await("command=" + command + ".* trace=" + kept)
	gateway.stop()
	handler.stop()

	want := []string{
		caller + " > decklog-gateway: kubernetes post",
		"kubernetes post > decklog-gateway: submit " + command,
		"submit > decklog-handler: commit " + command,
		"submit > decklog-handler: decide " + command,
	}
	if diff := cmp.Diff(want, spans.outline(kept)); diff != "" {
		t.Errorf("spans (-want +got):\n%s", diff)
	}
	if got := spans.outline(dropped); len(got) > 0 {
		t.Errorf("a trace that the client did not sample has %q", got)
	}

	all, err := proto.Marshal(&spans.received)
	check(t, err)
	for text, wanted := range map[string]bool{"openshift post": true, "refused": true, "hunter2": false, "sha256~": false, "readyz": false} {
		if strings.Contains(string(all), text) != wanted {
			t.Errorf("is %q in some span? want %t", text, wanted)
		}
	}
}

func TestACollectorThatNeverAnswersHoldsNothingUp(t *testing.T) {
	t.Parallel()
	silent, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	defer silent.Close()

	up, client := newSite(t).up(t, "--otlp-endpoint=http://"+silent.Addr().String())
	check(t, client.create(t.Context(), "unheard"))
	up.stop()
	up.await("the last spans were not exported")
}
