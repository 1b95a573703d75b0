//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/tests/servers"
)

const (
	probesPath = "/api/v1/namespaces/probes/configmaps"
	// Several writes go to each gateway, so that some are likely to take whichever way is broken.
	probesPerGateway = 4
	retryPause       = 50 * time.Millisecond
)

// prober makes the suite's own writes, apart from the traffic. Each creates an object of a new name.
type prober struct {
	sent atomic.Int64

	mutex        sync.Mutex
	acknowledged []string
}

func (p *prober) prepare(ctx context.Context, api *servers.Endpoint) error {
	_, err := api.Expect(ctx, http.StatusCreated, servers.Request{
		Method: http.MethodPost, Path: "/api/v1/namespaces", Body: []byte(`{"metadata":{"name":"probes"}}`),
	})
	if err == nil {
		_, err = api.Expect(ctx, http.StatusCreated, servers.Request{
			Method: http.MethodPost, Path: probesPath, Body: []byte(`{"metadata":{"name":"flood"}}`),
		})
	}
	return err
}

// write stores a value, which needs no escaping.
func (p *prober) write(ctx context.Context, api *servers.Endpoint, value string) error {
	name := fmt.Sprint("probe-", p.sent.Add(1))
	_, err := api.Expect(ctx, http.StatusCreated, servers.Request{
		Method: http.MethodPost, Path: probesPath,
		Body: fmt.Appendf(nil, `{"metadata":{"name":%q},"data":{"value":%q}}`, name, value),
	})
	if err == nil {
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.acknowledged = append(p.acknowledged, name)
	}
	return err
}

// writeThrough returns once each of several clients has had a write acknowledged by each gateway. They wait as long
// as a gateway keeps them waiting, and try again after any failure.
func (p *prober) writeThrough(ctx context.Context, gateways []*service) error {
	var clients errgroup.Group
	for i := range probesPerGateway * len(gateways) {
		clients.Go(func() error {
			for {
				err := p.write(ctx, gateways[i%len(gateways)].api, "")
				if err == nil {
					return nil
				}
				if pause(ctx, retryPause) != nil {
					return fmt.Errorf("writes did not resume: %w", err)
				}
			}
		})
	}
	return clients.Wait()
}

// provoke gives every service work until ctx ends: it creates objects whose owner is gone.
func (p *prober) provoke(ctx context.Context, api *servers.Endpoint) {
	const orphan = `{"metadata":{"generateName":"orphan-","ownerReferences":[
		{"apiVersion":"v1","kind":"ConfigMap","name":"gone","uid":"00000000-0000-4000-8000-000000000000"}]}}`

	for pause(ctx, retryPause) == nil {
		_, _ = api.Do(ctx, servers.Request{Method: http.MethodPost, Path: probesPath, Body: []byte(orphan)})
	}
}

// audit waits until the controllers have collected every orphan, and counts the acknowledged writes that are missing.
func (p *prober) audit(ctx context.Context, api *servers.Endpoint) (lost int, err error) {
	var list corev1.ConfigMapList
	body, err := api.Expect(ctx, http.StatusOK, servers.Request{Method: http.MethodGet, Path: probesPath})
	if err == nil {
		err = json.Unmarshal(body, &list)
	}
	if err != nil {
		return 0, err
	}
	stored := map[string]bool{}
	for i := range list.Items {
		if stored[list.Items[i].Name] = true; len(list.Items[i].OwnerReferences) == 0 {
			continue
		}
		if pause(ctx, time.Second) != nil {
			return 0, fmt.Errorf("no controller has collected %s, whose owner is gone", list.Items[i].Name)
		}
		return p.audit(ctx, api)
	}
	for _, name := range p.acknowledged {
		if !stored[name] {
			lost++
		}
	}
	return lost, nil
}

// pause sleeps, unless ctx ends first.
func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
