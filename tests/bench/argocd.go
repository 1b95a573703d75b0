package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/tests/servers"
)

const applicationService = "/application.ApplicationService/"

// The numbers of the protobuf fields that the calls need.
const (
	queryName                         = 1
	listItems                         = 2
	applicationMetadata               = 1
	createApplication, createValidate = 1, 3
)

func (t *target) argoGetRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, t.gets(argoPath, t.objects)))
}

func (t *target) argoListMedian(ctx context.Context) (float64, error) {
	return t.applicationListMedian(ctx, get(argoPath), fullLists, listSize{items: t.objects})
}

// argoCreateRate turns off Argo CD's check of the repository, which the Kubernetes path does not make either.
func (t *target) argoCreateRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, load{
		count: t.objects, want: http.StatusOK, shows: applicationName, clients: clients,
		request: func(i int) servers.Request {
			return post(argoPath+"?validate=false", application("rest-"+applicationName(i), i, "v1.0.0"))
		},
	}))
}

// argoUpdates names no version, as that API allows.
func (t *target) argoUpdates() load {
	return t.timed(t.changes(t.objects, func(i int, revision string) servers.Request {
		return servers.Request{
			Method: http.MethodPut, Path: argoPath + "/" + applicationName(i) + "?validate=false",
			Body: application(applicationName(i), i, revision),
		}
	}))
}

func (t *target) argoDeliveryRate(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	audience := everyChange(get(applicationsPath))
	for i := range audience {
		audience[i].stream = "/api/v1/stream/applications?appNamespace=argocd"
	}
	return t.deliveryRateOf(ctx, t.patches(applicationsPath, t.objects, watchedPatches), audience)
}

func grpcGet(name string) servers.Request {
	return grpcCall(applicationService+"Get", appendField(nil, queryName, []byte(name)))
}

func (t *target) grpcGetRate(ctx context.Context) (float64, error) {
	gets := t.getsOf(t.objects, func(i int) servers.Request { return grpcGet(applicationName(i)) })
	return rate(t.onApplications(ctx, gets))
}

func (t *target) grpcListMedian(ctx context.Context) (float64, error) {
	return t.grpcList(ctx, fullLists, func(items [][]byte) error { return expectCount(len(items), t.objects) })
}

func (t *target) grpcList(ctx context.Context, repeats int, check func(items [][]byte) error) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	request := grpcCall(applicationService+"List", nil)
	return t.readMedian(ctx, read{request: request, http2: true, repeats: repeats, check: func(reply []byte) error {
		items, _, err := takeField(reply[min(len(reply), grpcPrefixBytes):], listItems)
		if err != nil {
			return err
		}
		return check(items)
	}})
}

// grpcCreateRate creates the stored Applications again under other names, so that it need not know their protobuf.
func (t *target) grpcCreateRate(ctx context.Context) (float64, error) {
	requests := make([]servers.Request, t.objects)
	_, err := t.grpcList(ctx, 1, func(items [][]byte) (err error) {
		for i := 0; i < len(requests) && err == nil; i++ {
			requests[i], err = grpcCreate("grpc-"+applicationName(i), items[i%len(items)])
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	created := creates(len(requests), func(i int) servers.Request { return requests[i] })
	return rate(t.drive(ctx, created.showing(applicationName)))
}

func grpcCreate(name string, stored []byte) (servers.Request, error) {
	found, rest, err := takeField(stored, applicationMetadata)
	var was metav1.ObjectMeta
	for _, part := range found {
		err = errors.Join(err, was.Unmarshal(part))
	}
	metadata, encodeErr := (&metav1.ObjectMeta{Name: name, Labels: was.Labels, Annotations: was.Annotations}).Marshal()

	request := appendField(nil, createApplication, appendField(rest, applicationMetadata, metadata))
	request = protowire.AppendVarint(protowire.AppendTag(request, createValidate, protowire.VarintType), 0)
	return grpcCall(applicationService+"Create", request), errors.Join(err, encodeErr)
}

func appendField(message []byte, number protowire.Number, value []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(message, number, protowire.BytesType), value)
}

// takeField returns the messages in one field of another, and that one without them.
func takeField(message []byte, wanted protowire.Number) (found [][]byte, rest []byte, err error) {
	for len(message) > 0 {
		number, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, nil, fmt.Errorf("decode the reply: %w", protowire.ParseError(size))
		}
		if number == wanted {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			found = append(found, value)
		} else {
			rest = append(rest, message[:size]...)
		}
		message = message[size:]
	}
	return found, rest, nil
}
