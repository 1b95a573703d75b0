package local

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// inheritedDirectory names, inside a child, the first file that it inherits.
// The path leads straight to the directory without passing through its
// parents, so an unprivileged Postgres can work below a closed /root.
const inheritedDirectory = "/proc/self/fd/3"

// rootSupported says whether inheritedDirectory works on this system.
const rootSupported = true

// stopWithParent has the kernel ask the child for a fast shutdown when the
// thread that started it ends.
func stopWithParent(attributes *syscall.SysProcAttr) {
	attributes.Pdeathsig = syscall.SIGINT
}

// shortAlias names dir by an open descriptor, which leaves nothing to clean up
// after a crash.
func shortAlias(dir string) (string, func() error, error) {
	handle, err := os.Open(filepath.Clean(dir))
	if err != nil {
		return "", nil, fmt.Errorf("open the directory: %w", err)
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), handle.Fd()), handle.Close, nil
}
