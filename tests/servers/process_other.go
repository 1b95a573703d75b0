//go:build !linux

package servers

import "syscall"

// endWithParent asks for nothing: only Linux can signal a child when its parent dies.
func endWithParent() *syscall.SysProcAttr {
	return nil
}

func killWithParent() *syscall.SysProcAttr {
	return nil
}
