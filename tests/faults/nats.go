//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const natsNodes = 3

// Without no_advertise, clients would learn the nodes' own addresses and go round their links.
const natsConfig = `
server_name: %s
listen: %q
http: %q
max_payload: 8MB
jetstream { max_memory_store: 512MB, store_dir: %q }
cluster { name: faults, listen: %q, routes: [%s], no_advertise: true }
`

// node is one server of the JetStream cluster.
type node struct {
	member

	binary, dir    string
	monitor, route string
}

func (c *cluster) startNATS(ctx context.Context) (err error) {
	var routes []string
	for i := range natsNodes {
		n := &node{binary: c.options.nats}
		if err := c.enrol(ctx, &n.member, "nats", i); err != nil {
			return err
		}
		if n.monitor, err = c.nextAddress(ctx); err != nil {
			return err
		}
		if n.route, err = c.nextAddress(ctx); err != nil {
			return err
		}
		n.dir = filepath.Join(c.dir, n.name)
		c.nodes, routes = append(c.nodes, n), append(routes, `"nats://`+n.route+`"`)
	}
	for _, n := range c.nodes {
		config := fmt.Sprintf(natsConfig, n.name, n.address, n.monitor, n.dir, n.route, strings.Join(routes, ", "))
		if err := os.WriteFile(n.dir+".conf", []byte(config), 0o600); err != nil {
			return fmt.Errorf("configure %s: %w", n.name, err)
		}
		if err := n.start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) start(ctx context.Context) error {
	return n.launch(ctx, child(ctx, n.binary, "--config", n.dir+".conf"), func(ctx context.Context) error {
		_, err := get(ctx, "http://"+n.monitor+"/healthz?js-enabled-only=true")
		return err
	})
}

// raftGroup is a stream's or a consumer's copies, as NATS reports them. Only the leader knows how the others stand.
type raftGroup struct {
	Leader   string    `json:"leader"`
	Replicas []replica `json:"replicas"`
}

type replica struct {
	Current bool `json:"current"`
}

func (g raftGroup) isLedBy(n *node, followers int) bool {
	return g.Leader == n.name && len(slices.DeleteFunc(g.Replicas, func(r replica) bool { return !r.Current })) >= followers
}

// leads reports whether the node leads the command stream, and its consumer, with so many followers up to date.
func (n *node) leads(ctx context.Context, followers int) (stream, consumer bool, err error) {
	var report struct {
		Accounts []struct {
			Streams []struct {
				Cluster   raftGroup `json:"cluster"`
				Consumers []struct {
					Cluster raftGroup `json:"cluster"`
				} `json:"consumer_detail"`
			} `json:"stream_detail"`
		} `json:"account_details"`
	}
	body, err := get(ctx, "http://"+n.monitor+"/jsz?consumers=true")
	if err == nil {
		err = json.Unmarshal(body, &report)
	}
	for _, account := range report.Accounts {
		for _, found := range account.Streams {
			stream = found.Cluster.isLedBy(n, followers)
			consumer = len(found.Consumers) > 0 && found.Consumers[0].Cluster.isLedBy(n, followers)
		}
	}
	return stream, consumer, err
}

// awaitQueue returns the leader of the command stream, once it and its consumer are whole on the given nodes.
func awaitQueue(ctx context.Context, nodes []*node) (leader *node, err error) {
	err = nodes[0].Await(ctx, func(ctx context.Context) error {
		consumed := false
		leader = nil
		for _, n := range nodes {
			stream, consumer, err := n.leads(ctx, len(nodes)-1)
			if err != nil {
				return err
			}
			if consumed = consumed || consumer; stream {
				leader = n
			}
		}
		if leader == nil || !consumed {
			return errors.New("the command stream or its consumer lacks a leader or a replica")
		}
		return nil
	})
	return leader, err
}
