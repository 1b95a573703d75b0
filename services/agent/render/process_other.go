//go:build !linux

package render

import "syscall"

// ownGroup keeps a child from the terminal's signals, and lets it be killed with its children.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// limitMemory has no equivalent here.
func limitMemory(int, int64) {}
