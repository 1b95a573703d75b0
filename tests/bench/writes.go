package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/decklog/decklog/tests/servers"
)

const (
	loneWrites = 500
	// hotPatches is how many distinct patches the hot object's load cycles through. Far more than
	// there are clients, so that none finds its own value still in place and changes nothing.
	hotPatches = 10_000
)

func (t *target) createRate(ctx context.Context) (float64, error) {
	return rate(t.storeApplications(ctx))
}

func (t *target) patchRate(ctx context.Context) (float64, error) {
	return rate(t.patchEach(ctx))
}

func (t *target) patchTail(ctx context.Context) (float64, error) {
	measured, err := t.patchEach(ctx)
	if err != nil {
		return 0, err
	}
	return measured.percentile(99), nil
}

func (t *target) patchEach(ctx context.Context) (timing, error) {
	if _, err := t.storeApplications(ctx); err != nil {
		return timing{}, err
	}
	return t.once(ctx, "patches", t.patches(t.objects))
}

// applyRate applies whole Applications with a new revision, as a deployment pipeline does.
func (t *target) applyRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, load{
		count: t.objects / 4, want: http.StatusOK, clients: clients,
		request: func(i int) servers.Request {
			return servers.Request{
				Method:      http.MethodPatch,
				Path:        applicationsPath + "/" + applicationName(i) + "?fieldManager=pipeline&force=true",
				ContentType: "application/apply-patch+yaml",
				Body:        application(applicationName(i), i, t.newRevision()),
			}
		},
	}))
}

func (t *target) loneWriteMedian(ctx context.Context) (float64, error) {
	lone := t.patches(min(loneWrites, t.objects))
	lone.clients = 1
	measured, err := t.onApplications(ctx, lone)
	if err != nil {
		return 0, err
	}
	return measured.percentile(50), nil
}

func (t *target) hotPatchRate(ctx context.Context) (float64, error) {
	return rate(t.onApplications(ctx, load{
		count: hotPatches, want: http.StatusOK, clients: clients, repeatFor: t.duration,
		request: func(int) servers.Request { return t.patch(0) },
	}))
}

func (t *target) configMapCreateRate(ctx context.Context) (float64, error) {
	return t.protobufCreateRate(ctx, "configmaps", configMap)
}

func (t *target) secretCreateRate(ctx context.Context) (float64, error) {
	return t.protobufCreateRate(ctx, "secrets", secret)
}

// protobufCreateRate negotiates as client-go's typed clients do: the reply may be protobuf or JSON.
func (t *target) protobufCreateRate(ctx context.Context, resource string, build func(int) ([]byte, error)) (float64, error) {
	const protobuf = "application/vnd.kubernetes.protobuf"
	bodies := make([][]byte, t.objects/2)
	for i := range bodies {
		var err error
		if bodies[i], err = build(i); err != nil {
			return 0, err
		}
	}
	return rate(creates(len(bodies), func(i int) servers.Request {
		request := post("/api/v1/namespaces/default/"+resource, bodies[i])
		request.ContentType, request.Accept = protobuf, protobuf+", application/json"
		return request
	}).drive(ctx, t.endpoint))
}

func (t *target) largeCreateRate(ctx context.Context) (float64, error) {
	return rate(t.storeLargeApplications(ctx))
}

// storeLargeApplications uses another namespace, to stay out of the lists that other rows count.
func (t *target) storeLargeApplications(ctx context.Context) (timing, error) {
	return t.once(ctx, "large applications", creates(t.largeObjects(), func(i int) servers.Request {
		return post(largeApplicationsPath, largeApplication(i))
	}))
}

func (t *target) largeObjects() int {
	return t.objects / 40
}

// patches changes each of the first count Applications once.
func (t *target) patches(count int) load {
	return load{count: count, request: t.patch, want: http.StatusOK, clients: clients}
}

func (t *target) patch(i int) servers.Request {
	return servers.Request{
		Method:      http.MethodPatch,
		Path:        applicationsPath + "/" + applicationName(i),
		ContentType: "application/merge-patch+json",
		Body:        fmt.Appendf(nil, `{"spec":{"source":{"targetRevision":%q}}}`, t.newRevision()),
	}
}

// newRevision never repeats itself, so that no write is a no-op.
func (t *target) newRevision() string {
	t.revisions++
	return fmt.Sprintf("v1.1.%d", t.revisions)
}
