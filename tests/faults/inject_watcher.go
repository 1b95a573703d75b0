//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/servers"
)

const (
	// Together these outgrow the sockets' buffers, and the changes that a gateway keeps in memory.
	floodWrites = 28
	floodBytes  = 900_000

	floodPath = probesPath + "/flood"
)

// stallWatcher leaves a watch unread through a flood of changes. It must hold up no write, and then get them all.
func (t *trial) stallWatcher(ctx context.Context) error {
	api := t.pick(gateway).api
	defer t.clients.StallWatcher()()

	seen, err := flood(ctx, api, "")
	if err != nil {
		return err
	}
	stream, err := watchFlood(ctx, api, seen)
	if err != nil {
		return err
	}
	defer stream.Body.Close()

	owed := make([]string, floodWrites)
	for i := range owed {
		if owed[i], err = flood(ctx, api, fmt.Sprint(i, strings.Repeat("x", floodBytes))); err != nil {
			return err
		}
	}
	if err := t.measure(ctx, nil, surely(func() {})); err != nil {
		return err
	}
	if _, err := flood(ctx, api, "drained"); err != nil {
		return err
	}
	return catchUp(ctx, api, json.NewDecoder(stream.Body), seen, owed)
}

// catchUp reads the versions that a watch owes. A gateway may have given up on its reader, who then resumes.
func catchUp(ctx context.Context, api *servers.Endpoint, events *json.Decoder, seen string, owed []string) error {
	for _, version := range owed {
		var event json.RawMessage
		if events.Decode(&event) != nil {
			resumed, err := watchFlood(ctx, api, seen)
			if err != nil {
				return err
			}
			defer resumed.Body.Close()
			events = json.NewDecoder(resumed.Body)
			if err := events.Decode(&event); err != nil {
				return fmt.Errorf("resume the watch from %s: %w", seen, err)
			}
		}
		if seen = gjson.GetBytes(event, "object.metadata.resourceVersion").Str; seen != version {
			return fmt.Errorf("G5: the watch that had stalled gave version %q where %s was due", seen, version)
		}
	}
	return nil
}

// flood sets one object's value, which needs no escaping, and returns its version.
func flood(ctx context.Context, api *servers.Endpoint, value string) (string, error) {
	body, err := api.Expect(ctx, http.StatusOK, servers.Request{
		Method: http.MethodPut, Path: floodPath, Body: []byte(`{"metadata":{"name":"flood"},"data":{"value":"` + value + `"}}`),
	})
	if err != nil {
		return "", err
	}
	return gjson.GetBytes(body, "metadata.resourceVersion").Str, nil
}

func watchFlood(ctx context.Context, api *servers.Endpoint, after string) (*http.Response, error) {
	return api.Open(ctx, servers.Request{
		Method: http.MethodGet, Path: probesPath + "?watch=true&fieldSelector=metadata.name=flood&resourceVersion=" + after,
	})
}
