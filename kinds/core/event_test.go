package core_test

import (
	"testing"
	"time"

	"github.com/decklog/decklog/events"
)

func TestAnEventGoesAnHourAfterItsLastWrite(t *testing.T) {
	world, key := newWorld(t), events.Key{Resource: "events", Namespace: "default", Name: "a"}
	began := time.Now().Truncate(time.Second)

	world.Now = began
	world.Must(world.Create("events", "default", "{metadata: {name: a}, count: 1, lastTimestamp: '2999-01-01T00:00:00Z'}"))

	world.Now = began.Add(40 * time.Minute)
	world.Must(world.Patch(key, `{"count":2}`))

	world.Now = began.Add(99 * time.Minute)
	if due := world.Do(events.Command{Action: events.Collect, Target: key}).Due; !due.Equal(began.Add(100 * time.Minute)) {
		t.Fatalf("it is due at %s, and was created at %s", due, began)
	}

	world.Now = began.Add(100 * time.Minute)
	if world.Collect(); world.Get(key) != nil {
		t.Error("it is still there")
	}
}
