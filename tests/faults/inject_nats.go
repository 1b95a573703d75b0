//go:build linux

package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/decklog/decklog/services/servicetest/relay"
)

// pickNode returns the node to which a gateway or a handler is connected, since an idle one is hardly missed.
func (t *trial) pickNode() *node {
	client := t.pick([]role{gateway, handler}[t.random.IntN(2)])
	picked := t.nodes[max(0, slices.IndexFunc(client.toNATS, (*relay.Relay).IsInUse))]
	t.victim = picked.name
	return picked
}

func (t *trial) killNode(ctx context.Context) error {
	victim := t.pickNode()
	if err := t.measure(ctx, nil, surely(victim.Kill)); err != nil {
		return err
	}
	return victim.start(ctx)
}

// killLeader keeps the node down until the queue works without it.
func (t *trial) killLeader(ctx context.Context) error {
	victim, err := awaitQueue(ctx, t.nodes)
	if err != nil {
		return err
	}
	t.victim = victim.name
	if err := t.measure(ctx, nil, surely(victim.Kill)); err != nil {
		return err
	}
	survivors := slices.DeleteFunc(slices.Clone(t.nodes), func(n *node) bool { return n == victim })
	if _, err := awaitQueue(ctx, survivors); err != nil {
		return err
	}
	return victim.start(ctx)
}

// pauseNode is a machine that vanishes: no connection to it is closed.
func (t *trial) pauseNode(ctx context.Context) error {
	victim := t.pickNode()
	defer victim.Signal(syscall.SIGCONT)
	return t.measure(ctx, nil, surely(func() { victim.Signal(syscall.SIGSTOP) }))
}

func (t *trial) wipeNATS(ctx context.Context) error {
	return t.measure(ctx, nil, func() error {
		for _, n := range t.nodes {
			n.Kill()
			if err := os.RemoveAll(n.dir); err != nil {
				return fmt.Errorf("wipe %s: %w", n.name, err)
			}
		}
		for _, n := range t.nodes {
			if err := n.start(ctx); err != nil {
				return err
			}
		}
		return nil
	})
}
