//go:build failpoints

package main

import (
	"bufio"
	"fmt"
	"os"
	"sync/atomic"

	"github.com/decklog/decklog/events/failpoint"
)

// The fault suite arms a point by writing its name to standard input. The first goroutine to reach it prints the
// name and waits for another line, so that the suite can signal the process just there. Then it goes on, or
// panics if the line is "panic".
func init() { //nolint:gochecknoinits // Nothing outside this file may know of it.
	var (
		armed   atomic.Pointer[failpoint.Point]
		verdict = make(chan string)
	)
	failpoint.Hook = func(reached failpoint.Point) {
		if point := armed.Load(); point != nil && *point == reached && armed.CompareAndSwap(point, nil) {
			fmt.Fprintln(os.Stdout, reached)
			if <-verdict == "panic" {
				panic("failpoint " + reached)
			}
		}
	}
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			armed.Store(new(failpoint.Point(lines.Text())))
			lines.Scan()
			verdict <- lines.Text()
		}
	}()
}
