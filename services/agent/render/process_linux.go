package render

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// ownGroup keeps a child from the terminal's signals, lets it be killed with its children, and ends it with the agent.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// limitMemory holds for a process, and for each that it starts from now on.
func limitMemory(pid int, bytes int64) {
	most := uint64(max(bytes, 0))

	// It fails only for a process that has ended, or is already held to less.
	_ = unix.Prlimit(pid, unix.RLIMIT_DATA, &unix.Rlimit{Cur: most, Max: most}, nil)
}
