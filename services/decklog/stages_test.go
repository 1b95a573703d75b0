package main

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStagesDrainInOrder(t *testing.T) {
	t.Parallel()
	broken := errors.New("broken")
	for name, test := range map[string]struct {
		trigger func(ctx context.Context, signal func()) error
		want    error
	}{
		"on a signal": {func(ctx context.Context, signal func()) error {
			signal()
			<-ctx.Done()
			return nil
		}, nil},
		"when a service fails": {func(context.Context, func()) error { return broken }, broken},
		"when a service quits": {func(context.Context, func()) error { return nil }, errQuit},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ctx, signal := context.WithCancel(t.Context())
			defer signal()

			var drained []string
			lastContext := make(chan context.Context, 1)
			first := service{"first", func(ctx context.Context) error {
				<-ctx.Done()
				if (<-lastContext).Err() != nil {
					t.Error("the last stage was stopped before the first had drained")
				}
				drained = append(drained, "first")
				return nil
			}}
			last := service{"last", func(ctx context.Context) error {
				lastContext <- ctx
				<-ctx.Done()
				drained = append(drained, "last")
				return nil
			}}
			trigger := service{"trigger", func(ctx context.Context) error { return test.trigger(ctx, signal) }}

			if err := runStages(ctx, stage{first}, stage{trigger}, stage{last}); !errors.Is(err, test.want) {
				t.Errorf("got %v, want %v", err, test.want)
			}
			if diff := cmp.Diff([]string{"first", "last"}, drained); diff != "" {
				t.Errorf("order (-want +got):\n%s", diff)
			}
		})
	}
}
