package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"syscall"
)

// account is who Postgres runs as. Postgres refuses to run as root, so root
// borrows an unprivileged account; anyone else runs it as themselves.
type account struct {
	// credential is nil unless the account is borrowed.
	credential *syscall.Credential
}

// chooseAccount prefers whoever owns the data in dir, so that the choice stays
// the same when accounts are added to the machine later.
func chooseAccount(dir string) (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	if !rootSupported {
		return account{}, errors.New("on this system the private Postgres cannot be started by root; " +
			"run as an ordinary user, or pass --database-url")
	}
	if info, err := os.Stat(dir); err == nil {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
			return account{&syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}, nil
		}
	}
	for _, name := range []string{"postgres", "nobody"} {
		if found, err := user.Lookup(name); err == nil {
			return borrow(found)
		}
	}
	return account{}, errors.New("root needs an account named postgres or nobody to run Postgres as; " +
		"add one with: useradd --system postgres")
}

func borrow(found *user.User) (account, error) {
	uid, uidErr := strconv.ParseUint(found.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(found.Gid, 10, 32)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return account{}, fmt.Errorf("read the account %s: %w", found.Username, err)
	}
	return account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, nil
}

func (a account) borrowed() bool {
	return a.credential != nil
}

// adopt hands the account a directory that root owns: a new one, or a copy
// that root restored. The directory itself goes last, so an interrupted
// hand-over is taken up again.
func (a account) adopt(dir string) error {
	if !a.borrowed() {
		return nil
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return fmt.Errorf("open the Postgres directory: %w", err)
	}
	defer root.Close()
	info, err := root.Stat(".")
	if err != nil {
		return fmt.Errorf("read the owner of %s: %w", dir, err)
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid == a.credential.Uid {
		return nil
	}
	uid, gid := int(a.credential.Uid), int(a.credential.Gid)
	err = fs.WalkDir(root.FS(), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		return root.Lchown(filepath.FromSlash(name), uid, gid)
	})
	if err == nil {
		err = root.Chown(".", uid, gid)
	}
	if err != nil {
		return fmt.Errorf("give %s to user %d: %w", dir, uid, err)
	}
	return nil
}
