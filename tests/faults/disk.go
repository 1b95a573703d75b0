//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const (
	// insideVariable marks the copy of this program that has a mount namespace of its own.
	insideVariable = "DECKLOG_FAULTS_MOUNTS"
	capSysAdmin    = 21
	// diskBytes is a ceiling, not an allocation.
	diskBytes = 4 << 30
)

// canMount reports whether this process has mounts that no other sees.
func canMount() bool { return os.Getenv(insideVariable) != "" }

// startInNamespace starts this program again, with a mount namespace of its own. Anyone but root needs a user
// namespace for that, which not every system allows.
func startInNamespace(ctx context.Context) (*exec.Cmd, error) {
	inner := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...) //nolint:gosec // This very program.
	inner.Cancel = func() error { return inner.Process.Signal(syscall.SIGTERM) }
	inner.Env = append(os.Environ(), insideVariable+"=own")
	inner.Stdout, inner.Stderr = os.Stdout, os.Stderr
	inner.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGTERM}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		inner.SysProcAttr.Cloneflags = syscall.CLONE_NEWUSER
		inner.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		inner.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
		inner.SysProcAttr.AmbientCaps = []uintptr{capSysAdmin}
	}
	return inner, inner.Start()
}

// disk is a directory. Where this process can mount, it is a file system of its own, in memory.
type disk string

func (d disk) create() error {
	if err := os.Mkdir(string(d), 0o700); err != nil || !canMount() {
		return err
	}
	return d.mount(0, diskBytes)
}

func (d disk) mount(flags uintptr, size uint64) error {
	if err := syscall.Mount("tmpfs", string(d), "tmpfs", flags, fmt.Sprintf("mode=0700,size=%d", size)); err != nil {
		return fmt.Errorf("mount %d bytes on %s: %w", size, d, err)
	}
	return nil
}

func (d disk) ballast() string { return filepath.Join(string(d), "ballast") }

// fill shrinks the disk to little more than it holds, and uses up the rest.
func (d disk) fill() error {
	// The margin allows for a new segment of the write-ahead log between the two calls.
	const margin = 16 << 20

	var usage syscall.Statfs_t
	if err := syscall.Statfs(string(d), &usage); err != nil {
		return fmt.Errorf("measure %s: %w", d, err)
	}
	used := (usage.Blocks - usage.Bfree) * uint64(usage.Bsize) //nolint:gosec // A size is not negative.
	if err := d.mount(syscall.MS_REMOUNT, used+margin); err != nil {
		return err
	}
	ballast, err := os.Create(d.ballast())
	if err != nil {
		return fmt.Errorf("fill %s: %w", d, err)
	}
	defer ballast.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		return fmt.Errorf("fill %s: %w", d, err)
	}
	return nil
}

func (d disk) free() error {
	return errors.Join(d.mount(syscall.MS_REMOUNT, diskBytes), os.Remove(d.ballast()))
}

func (d disk) discard() {
	if canMount() {
		_ = syscall.Unmount(string(d), syscall.MNT_DETACH) // At the latest it goes with the namespace.
	}
}
