package local

import (
	"errors"
	"testing"
)

func TestLockAdmitsOneHolderAtATime(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first, err := Lock(dir)
	check(t, err)
	if _, err := Lock(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("locking twice: got %v, want %v", err, ErrLocked)
	}
	check(t, first.Close())
	second, err := Lock(dir)
	check(t, err)
	check(t, second.Close())
}
