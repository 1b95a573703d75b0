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
	serverHeadroom, agentHeadroom = 128 << 20, 64 << 20
	headroomPercent               = 25
	// smallestHeap is Go's, which it scales by the percentage too.
	smallestHeap = 4 << 20
)

// keepHeadroom has the heap grow between collections by a quarter, or by some bytes if that is more, unless GOGC is set.
func keepHeadroom(bytes uint64) {
	if os.Getenv("GOGC") == "" {
		adjustHeadroom(bytes)
	}
}

func adjustHeadroom(bytes uint64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := max(100*bytes/max(live[0].Value.Uint64(), smallestHeap), headroomPercent)
	debug.SetGCPercent(int(percent)) //nolint:gosec // the divisor is in the millions

	// This is garbage at once, so the next collection calls again.
	runtime.AddCleanup(new(*int), adjustHeadroom, bytes)
}
