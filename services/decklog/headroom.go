package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets the heap double between collections. A small state is then collected many times a second, and a large one takes
// twice the memory that it needs, though it is mostly bytes that cost a collection nothing.
const (
	leastHeadroom   = 128 << 20
	headroomPercent = 25
	// Go scales its least heap, of 4 MiB, by the percentage too.
	mostPercent = 100 * leastHeadroom / (4 << 20)
)

// keepHeadroom has the heap of a service grow by the larger of the two between collections, unless GOGC says otherwise.
func keepHeadroom() {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(struct{}{})
	}
}

func adjustHeadroom(none struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)

	percent := min(100*leastHeadroom/max(live[0].Value.Uint64(), 1), mostPercent)
	debug.SetGCPercent(max(int(percent), headroomPercent))

	// This is garbage at once, so the next collection calls again.
	runtime.AddCleanup(new(*int), adjustHeadroom, none)
}
