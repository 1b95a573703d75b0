//go:build !linux

package local

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Only Linux lets a child reach a directory whose parents are closed to it.
const (
	inheritedDirectory = ""
	rootSupported      = false
)

// stopWithParent has no equivalent here. A Postgres that outlives a killed
// decklog is stopped by the next start.
func stopWithParent(*syscall.SysProcAttr) {}

// shortAlias links to dir from a private directory in /tmp. TMPDIR will not
// do: on macOS it takes half of a socket address.
func shortAlias(dir string) (string, func() error, error) {
	parent, err := os.MkdirTemp("/tmp", "decklog-")
	if err != nil {
		return "", nil, fmt.Errorf("create a directory for the link: %w", err)
	}
	remove := func() error { return os.RemoveAll(parent) }
	alias := filepath.Join(parent, "postgres")
	if err := os.Symlink(dir, alias); err != nil {
		return "", nil, errors.Join(err, remove())
	}
	return alias, remove, nil
}
