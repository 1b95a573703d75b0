//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/decklog/decklog/services/servicetest/relay"
	"github.com/decklog/decklog/tests/servers"
)

// role is a command of decklog that runs a service.
type role string

const (
	gateway    role = "gateway"
	handler    role = "handler"
	projector  role = "projector"
	controller role = "controller"

	copiesOfEach = 2
)

var roles = []role{handler, gateway, projector, controller}

// service is one decklog process, with a link of its own to each server.
type service struct {
	member

	cluster            *cluster
	role               role
	toPostgres, toNATS links
	// api is nil unless this is a gateway.
	api *servers.Endpoint

	// orders and reached are the two ends of services/decklog/failpoints.go.
	orders  io.Writer
	reached chan struct{}
}

func (c *cluster) addService(ctx context.Context, as role, number int) (*service, error) {
	s := &service{cluster: c, role: as}
	if err := c.enrol(ctx, &s.member, string(as), number); err != nil {
		return nil, err
	}
	for _, server := range c.database.servers {
		added, err := relay.Open(ctx, "tcp", server.address)
		if err != nil {
			return nil, err
		}
		s.toPostgres = append(s.toPostgres, added)
	}
	for _, server := range c.nodes {
		added, err := relay.Open(ctx, "tcp", server.address)
		if err != nil {
			return nil, err
		}
		s.toNATS = append(s.toNATS, added)
	}
	c.services = append(c.services, s)
	return s, nil
}

// start returns once the service is ready.
func (s *service) start(ctx context.Context) error {
	listen := "--health-listen"
	if s.role == gateway {
		listen = "--listen"
	}
	command := s.cluster.decklog(ctx, s.toPostgres.addresses(), string(s.role), listen, s.address)
	command.Env = append(command.Env, "DECKLOG_NATS_URL=nats://"+strings.Join(s.toNATS.addresses(), ",nats://"))

	orders, ordersErr := command.StdinPipe()
	reports, stdout, reportsErr := os.Pipe()
	if err := errors.Join(ordersErr, reportsErr); err != nil {
		return fmt.Errorf("start %s: %w", s.name, err)
	}
	defer stdout.Close()

	reached := make(chan struct{}, 1)
	command.Stdout, s.orders, s.reached = stdout, orders, reached
	go func() {
		defer reports.Close()
		for lines := bufio.NewScanner(reports); lines.Scan(); {
			reached <- struct{}{}
		}
	}()
	return s.launch(ctx, command, s.ready)
}

func (s *service) ready(ctx context.Context) error {
	if s.api != nil {
		return s.api.Answers(ctx, "/readyz")
	}
	_, err := get(ctx, "http://"+s.address+"/readyz")
	return err
}

// order names the failpoint to stop at, and after that says how to go on.
func (s *service) order(line string) {
	_, _ = fmt.Fprintln(s.orders, line) // A process that has died is noticed by whoever waits for it.
}
