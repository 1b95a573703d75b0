package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

const (
	loneWrites = 500
	// plenty is more writes than either server makes in the time of a load.
	plenty = 30_000

	deploymentsPath = "/apis/apps/v1/namespaces/default/deployments"
)

func (t *target) createRate(ctx context.Context) (float64, error) {
	t.applications = t.objects
	return rate(t.drive(ctx, applicationCreates(0, t.objects)))
}

func applicationCreates(first, end int) load {
	return creates(end-first, func(i int) servers.Request {
		return post(applicationsPath, application(applicationName(first+i), first+i, "v1.0.0"))
	}).showing(func(i int) string { return applicationName(first + i) })
}

// changes gives each request a revision to write, which its reply must show.
func (t *target) changes(count int, request func(i int, revision string) servers.Request) load {
	revision := t.revisions()
	return load{
		count: count, want: http.StatusOK, shows: revision, clients: clients,
		request: func(i int) servers.Request { return request(i, revision(i)) },
	}
}

// timed ends a load of writes after the usual time, so that the slower server does not set the length of a run.
func (t *target) timed(l load) load {
	l.stopAfter = t.duration
	return l
}

// patches goes round the first objects of a collection of Applications.
func (t *target) patches(collection string, objects, count int) load {
	return t.changes(count, func(i int, revision string) servers.Request {
		return mergePatch(collection+"/"+applicationName(i%objects),
			fmt.Sprintf(`{"spec":{"source":{"targetRevision":%q}}}`, revision))
	})
}

func (t *target) patchRate(ctx context.Context) (float64, error) { return rate(t.patchEach(ctx)) }

func (t *target) patchTail(ctx context.Context) (float64, error) {
	measured, err := t.patchEach(ctx)
	if err != nil {
		return 0, err
	}
	return measured.percentile(99), nil
}

func (t *target) patchEach(ctx context.Context) (timing, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return timing{}, err
	}
	return t.once(ctx, "patches", t.patches(applicationsPath, t.objects, t.objects))
}

func (t *target) loneWriteMedian(ctx context.Context) (float64, error) {
	lone := t.patches(applicationsPath, t.objects, min(loneWrites, t.objects))
	lone.clients = 1
	return medianLatency(t.onApplications(ctx, lone))
}

func (t *target) mergePatches() load { return t.timed(t.patches(applicationsPath, t.objects, plenty)) }

func (t *target) hotPatches() load { return t.timed(t.patches(applicationsPath, 1, plenty)) }

func (t *target) jsonPatches() load {
	return t.timed(t.changes(plenty, func(i int, revision string) servers.Request {
		return patch("json-patch+json", applicationPath(i%t.objects),
			fmt.Sprintf(`[{"op":"replace","path":"/spec/source/targetRevision","value":%q}]`, revision))
	}))
}

// applies sends whole Applications with a new revision, as a deployment pipeline does.
func (t *target) applies() load {
	return t.changes(t.objects/4, func(i int, revision string) servers.Request {
		return apply(applicationPath(i), application(applicationName(i), i, revision))
	})
}

func apply(path string, body []byte) servers.Request {
	return patch("apply-patch+yaml", path+"?fieldManager=pipeline&force=true", string(body))
}

// putRate replaces each Application once, since a PUT has to name the version that it replaces.
func (t *target) putRate(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	list, err := t.endpoint.Expect(ctx, http.StatusOK, get(applicationsPath))
	if err != nil {
		return 0, err
	}
	versions := gjson.GetBytes(list, "items.#.metadata.resourceVersion").Array()
	return rate(t.drive(ctx, t.timed(t.changes(len(versions), func(i int, revision string) servers.Request {
		body := withMetadata(application(applicationName(i), i, revision), `"resourceVersion":`+versions[i].Raw)
		return servers.Request{Method: http.MethodPut, Path: applicationPath(i), Body: body}
	}))))
}

// strategicPatchRate does as `kubectl set image`, on Deployments, since a custom kind takes no such patch.
func (t *target) strategicPatchRate(ctx context.Context) (float64, error) {
	count := t.objects / 10
	stored := creates(count, func(i int) servers.Request { return post(deploymentsPath, deployment(i)) })
	if _, err := stored.drive(ctx, t.endpoint); err != nil {
		return 0, err
	}
	return rate(t.drive(ctx, t.timed(t.changes(plenty, func(i int, revision string) servers.Request {
		return patch("strategic-merge-patch+json", deploymentsPath+"/"+applicationName(i%count), fmt.Sprintf(
			`{"spec":{"template":{"spec":{"containers":[{"name":"web","image":"registry.example/web:%s"}]}}}}`, revision))
	}))))
}

func (t *target) deletes() load {
	return t.timed(load{
		count: t.objects, want: http.StatusOK, shows: applicationName, clients: clients,
		request: func(i int) servers.Request {
			return servers.Request{Method: http.MethodDelete, Path: applicationPath(i)}
		},
	})
}
