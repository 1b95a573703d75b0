package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
)

// service runs until its context ends, drains, and returns nil.
type service struct {
	name string
	run  func(context.Context) error
}

// stage is a set of services that drain together.
type stage []service

var errQuit = errors.New("stopped without being asked to")

// runStages runs every service until ctx ends or one of them returns. Then it
// drains the stages in order, so that each can still rely on those after it.
func runStages(ctx context.Context, stages ...stage) error {
	count := len(slices.Concat(stages...))
	results := make(chan error, count)
	drains := make([]func(), 0, len(stages))
	for _, services := range stages {
		drains = append(drains, services.start(context.WithoutCancel(ctx), results))
	}

	var failures []error
	select {
	case <-ctx.Done():
	case err := <-results:
		failures = append(failures, err)
	}
	slog.Info("draining")
	for _, drain := range drains {
		drain()
	}

	close(results)
	for err := range results {
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// start sends each service's failure, if it has one, to failures.
func (s stage) start(ctx context.Context, failures chan<- error) (drain func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	for _, member := range s {
		running.Go(func() {
			err := member.run(ctx)
			if err == nil && ctx.Err() == nil {
				err = errQuit
			}
			if err != nil {
				failures <- fmt.Errorf("%s: %w", member.name, err)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}
