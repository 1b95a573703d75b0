package credentials

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"
)

// writeOnce creates the file unless it exists. A link, unlike a rename, fails
// when its target exists, so of several racing writers exactly one wins.
func (d Dir) writeOnce(name string, mode fs.FileMode, generate func() ([]byte, error)) error {
	if d.has(name) {
		return nil
	}
	content, err := generate()
	if err != nil {
		return fmt.Errorf("generate %s: %w", name, err)
	}
	if err := d.write(name, mode, content, os.Link); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// replace sets the content of a file. It writes nothing when the
// content is the same, so an up-to-date directory may be read-only.
func (d Dir) replace(name string, mode fs.FileMode, content []byte) error {
	if current, err := os.ReadFile(d.Path(name)); err == nil && bytes.Equal(current, content) {
		return nil
	}
	return d.write(name, mode, content, os.Rename)
}

// write makes content durable under a temporary name, and then publishes it.
func (d Dir) write(name string, mode fs.FileMode, content []byte, publish func(from, to string) error) error {
	draft, err := os.CreateTemp(string(d), "."+name+".")
	if err != nil {
		return fmt.Errorf("write %s: %w", d.Path(name), err)
	}
	defer os.Remove(draft.Name())

	_, err = draft.Write(content)
	err = errors.Join(err, draft.Chmod(mode), d.handBack(draft), draft.Sync(), draft.Close())
	if err == nil {
		err = publish(draft.Name(), d.Path(name))
	}
	if err == nil {
		err = d.sync()
	}
	if err != nil {
		return fmt.Errorf("write %s: %w", d.Path(name), err)
	}
	return nil
}

// handBack gives what root writes to the owner of the sealing key. Otherwise a command under sudo would leave
// files that the server's own account cannot read.
func (d Dir) handBack(draft *os.File) error {
	var key syscall.Stat_t
	if os.Geteuid() == 0 && syscall.Stat(d.Path(sealKeyFile), &key) == nil {
		return draft.Chown(int(key.Uid), int(key.Gid))
	}
	return nil
}

// exclusively runs a change of several steps while no other process does.
func (d Dir) exclusively(change func() error) error {
	handle, err := os.Open(string(d))
	if err != nil {
		return fmt.Errorf("open the data directory: %w", err)
	}
	defer handle.Close()
	if err := syscall.Flock(int(handle.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock the data directory: %w", err)
	}
	return change()
}

func (d Dir) sync() error {
	handle, err := os.Open(string(d))
	if err != nil {
		return fmt.Errorf("sync the directory: %w", err)
	}
	return errors.Join(handle.Sync(), handle.Close())
}

func (d Dir) has(name string) bool {
	_, err := os.Lstat(d.Path(name))
	return err == nil
}
