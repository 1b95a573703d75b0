package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
)

const (
	oldestMajor = 15
	// anyMajor is what a directory with no data yet asks for.
	anyMajor = 0
)

// ErrNoPostgres means that no suitable Postgres is installed, and that none
// could be downloaded.
var ErrNoPostgres = errors.New("no usable Postgres")

// packagedDirectories are where packages put the server without adding it to PATH.
var packagedDirectories = []string{
	"/usr/lib/postgresql/*/bin",       // Debian and Ubuntu
	"/usr/pgsql-*/bin",                // the Postgres project's RPMs
	"/usr/libexec/postgresql*",        // Alpine
	"/opt/homebrew/opt/postgres*/bin", // Homebrew on Apple silicon
	"/usr/local/opt/postgres*/bin",    // Homebrew on Intel
	"/home/linuxbrew/.linuxbrew/opt/postgres*/bin",
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// installation is a directory whose postgres and initdb the account can run.
type installation struct {
	bin   string
	major int
}

func (i installation) program(name string) string {
	return filepath.Join(i.bin, name)
}

// searchPath lists the directories that may hold Postgres, PATH first.
func searchPath() []string {
	dirs := filepath.SplitList(os.Getenv("PATH"))
	for _, pattern := range packagedDirectories {
		matches, _ := filepath.Glob(pattern) // fails only on a malformed pattern
		slices.Reverse(matches)              // newest first
		dirs = append(dirs, matches...)
	}
	return dirs
}

// finder chooses the Postgres to run.
type finder struct {
	account account
	dirs    []string
	source  downloadSource
}

// find returns the first installation of the given major version, or else
// downloads one. Data can only be read by the major version that wrote it.
func (f finder) find(ctx context.Context, major int) (installation, error) {
	for _, dir := range f.dirs {
		found, err := inspect(ctx, f.account, dir)
		switch {
		case ctx.Err() != nil:
			return installation{}, fmt.Errorf("look for Postgres: %w", ctx.Err())
		case errors.Is(err, os.ErrNotExist):
		case err != nil:
			slog.Warn("passing over a Postgres that does not run", "error", err)
		case found.major == major, major == anyMajor && found.major >= oldestMajor:
			return found, nil
		}
	}

	found, err := f.source.download(ctx, f.account, major)
	if err == nil {
		return found, nil
	}
	need := fmt.Sprintf("version %d or later is not installed", oldestMajor)
	if major != anyMajor {
		need = fmt.Sprintf("the existing data, which is untouched, needs version %d, and that is not installed", major)
	}
	return installation{}, fmt.Errorf("%w: %s. Downloading it failed: %w\nInstall it with:\n\n    %s",
		ErrNoPostgres, need, err, installCommand(major))
}

// inspect runs the server in dir as the account, which proves at once that the
// account can reach it and that its libraries are present.
func inspect(ctx context.Context, as account, dir string) (installation, error) {
	if !filepath.IsAbs(dir) {
		return installation{}, os.ErrNotExist
	}
	server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
	if err != nil {
		return installation{}, fmt.Errorf("look in %s: %w", dir, os.ErrNotExist)
	}
	found := installation{bin: filepath.Dir(server)}
	if _, err := os.Stat(found.program("initdb")); err != nil {
		return installation{}, fmt.Errorf("look for initdb: %w", err)
	}
	printed, err := output(as.command(ctx, found.program("postgres"), "--version"))
	if err != nil {
		return installation{}, err
	}
	match := versionLine.FindStringSubmatch(printed)
	if match == nil {
		return installation{}, fmt.Errorf("%s gives its version as %q", server, printed)
	}
	if found.major, err = strconv.Atoi(match[1]); err != nil {
		return installation{}, fmt.Errorf("read the version of %s: %w", server, err)
	}
	return found, nil
}

// installCommand is the one line that installs Postgres on this machine.
func installCommand(major int) string {
	has := func(program string) bool {
		_, err := exec.LookPath(program)
		return err == nil
	}
	versioned := func(separator string) string {
		if major == anyMajor {
			return "postgresql"
		}
		return "postgresql" + separator + strconv.Itoa(major)
	}
	sudo := "sudo "
	if os.Geteuid() == 0 {
		sudo = ""
	}
	switch {
	case runtime.GOOS == "darwin":
		return "brew install postgresql@" + strconv.Itoa(cmp.Or(major, downloadedMajor))
	case has("dnf"):
		return sudo + "dnf install " + versioned("") + "-server"
	case has("apk"):
		return sudo + "apk add " + versioned("")
	default:
		return sudo + "apt-get install " + versioned("-")
	}
}
