package servers

import "syscall"

// endWithParent keeps a test that panics or times out from leaving servers behind.
func endWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}

// killWithParent is for unshare, which ignores SIGTERM while it waits.
func killWithParent() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
