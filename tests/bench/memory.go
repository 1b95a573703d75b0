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

// memory sums the proportional set size over the server's processes and all their descendants.
// Unlike resident size, that counts once the buffers that Postgres's processes share.
func (t *target) memory(ctx context.Context) (float64, error) {
	if _, err := t.storeApplications(ctx); err != nil {
		return 0, err
	}
	children, err := childrenByParent()
	if err != nil {
		return 0, err
	}
	var bytes uint64
	for pending := slices.Clone(t.processIDs); len(pending) > 0; pending = pending[1:] {
		id := pending[0]
		pending = append(pending, children[id]...)
		size, err := proportionalSize(id)
		if ended(err) && !slices.Contains(t.processIDs, id) {
			continue // Postgres's workers come and go
		}
		if err != nil {
			return 0, err
		}
		bytes += size
	}
	return float64(bytes) / 1e6, nil
}

func childrenByParent() (map[int][]int, error) {
	processes, err := procfs.AllProcs()
	if err != nil {
		return nil, fmt.Errorf("list processes (this row needs Linux): %w", err)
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

func proportionalSize(id int) (uint64, error) {
	process, err := procfs.NewProc(id)
	if err != nil {
		return 0, fmt.Errorf("find process %d: %w", id, err)
	}
	mappings, err := process.ProcSMapsRollup()
	if err != nil {
		return 0, fmt.Errorf("read the memory of process %d: %w", id, err)
	}
	return mappings.Pss, nil
}

func ended(err error) bool {
	return errors.Is(err, os.ErrNotExist) || errors.Is(err, syscall.ESRCH)
}
