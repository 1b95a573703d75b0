package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/prometheus/procfs"
)

func (t *target) memory(ctx context.Context) (float64, error) {
	if err := t.stock(ctx, t.objects); err != nil {
		return 0, err
	}
	return megabytesOf(t.processIDs)
}

// megabytesOf sums the proportional set size. Unlike resident size, that counts once the buffers that Postgres's
// processes share.
func megabytesOf(roots []int) (float64, error) {
	return sumOverTrees(roots, func(process procfs.Proc) (float64, error) {
		mappings, err := process.ProcSMapsRollup()
		return float64(mappings.Pss) / 1e6, err
	})
}

// cost is the processor time of some operations. Other load on the machine changes that far less than a clock.
type cost struct {
	seconds    float64
	operations int
}

func (c cost) plus(more cost) cost {
	return cost{seconds: c.seconds + more.seconds, operations: c.operations + more.operations}
}

// String is a clause of a line of progress, or nothing if no operation was timed.
func (c cost) String() string {
	if c.operations == 0 {
		return ""
	}
	return microseconds.format(c.seconds*1e6/float64(c.operations)) + " of CPU each, "
}

// costOf is what some processes spend during a job, which returns how many operations it made.
func costOf(roots []int, job func() (int, error)) (cost, error) {
	before, err := processorSecondsOf(roots)
	if err != nil {
		return cost{}, err
	}
	operations, jobErr := job()
	after, err := processorSecondsOf(roots)
	return cost{seconds: after - before, operations: operations}, errors.Join(jobErr, err)
}

// processorSecondsOf includes the descendants that have ended.
func processorSecondsOf(roots []int) (float64, error) {
	const ticksPerSecond = 100
	return sumOverTrees(roots, func(process procfs.Proc) (float64, error) {
		status, err := process.Stat()
		return status.CPUTime() + float64(status.CUTime+status.CSTime)/ticksPerSecond, err
	})
}

// sumOverTrees adds up a figure of some processes and all their descendants.
func sumOverTrees(roots []int, figureOf func(procfs.Proc) (float64, error)) (float64, error) {
	children, err := childrenByParent()
	if err != nil {
		return 0, err
	}
	var sum float64
	for pending := slices.Clone(roots); len(pending) > 0; pending = pending[1:] {
		id, figure := pending[0], 0.0
		pending = append(pending, children[id]...)
		process, err := procfs.NewProc(id)
		if err == nil {
			figure, err = figureOf(process)
		}
		if ended(err) && !slices.Contains(roots, id) {
			continue // workers come and go
		}
		if err != nil {
			return 0, fmt.Errorf("measure process %d: %w", id, err)
		}
		sum += figure
	}
	return sum, nil
}

func childrenByParent() (map[int][]int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes (the benchmark needs Linux): %w", err)
	}
	children := map[int][]int{}
	for _, process := range processes {
		status, err := process.Stat()
		if ended(err) {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("find the parent of process %d: %w", process.PID, err)
		}
		children[status.PPID] = append(children[status.PPID], process.PID)
	}
	return children, nil
}

func ended(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}
