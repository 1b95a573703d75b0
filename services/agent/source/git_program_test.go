package source

import (
	"io"
	"net/http"
	"net/http/cgi"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

var gitEnvironment = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_HTTP_EXPORT_ALL=1"}

type countingWriter struct {
	io.Writer

	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.count.Add(int64(len(p)))

	return w.Writer.Write(p)
}

type countingResponse struct {
	http.ResponseWriter

	body io.Writer
}

func (w countingResponse) Write(p []byte) (int, error) { return w.body.Write(p) }

// The git program sends what sourcetest does not: side bands, acknowledgements, deltas and thin packs.
func TestTheGitProgramServesWhatIsNew(t *testing.T) {
	program, err := exec.LookPath("git")
	if err != nil {
		t.Skip("git is not installed")
	}

	for _, transport := range []string{"http", "ssh"} {
		t.Run(transport, func(t *testing.T) {
			var sent atomic.Int64

			dir, f := t.TempDir(), newFetcher(t)
			access := serveWithGit(t, program, dir, transport, &sent)

			git := func(args ...string) string {
				command := exec.CommandContext(t.Context(), program, append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.com"}, args...)...)
				command.Dir, command.Env = dir, gitEnvironment
				said, err := command.Output()
				check(t, err)

				return strings.TrimSpace(string(said))
			}

			var noise strings.Builder
			for i := range 2000 {
				noise.WriteString(digestOf(strconv.Itoa(i)) + "\n")
			}

			version := func(n int) files {
				return files{"kept": strings.ToUpper(noise.String()), "changed": noise.String() + strconv.Itoa(n)}
			}
			commit := func(n int) string {
				for name, content := range version(n) {
					check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
				}

				git("add", ".")
				git("commit", "-m", "Change")

				return git("rev-parse", "HEAD")
			}

			git("init", "-b", "main")
			says(t, failure(t, f, access, whole, ""), "the repository is empty")

			first, second := commit(1), commit(2)
			commit(3)
			git("tag", "-a", "-m", "Release", "v1.0.0")
			holds(t, f, access, whole, "1.x", version(3))

			for n := 4; n < 7; n++ {
				commit(n)
				sent.Store(0)
				holds(t, f, access, whole, "", version(n))

				if sent.Load() > 5000 {
					t.Errorf("a change of one line cost %d bytes", sent.Load())
				}
			}

			holds(t, f, access, whole, second, version(2))
			holds(t, f, access, whole, first[:7], version(1))

			passed := commit(7)
			commit(8)
			holds(t, f, access, whole, passed[:7], version(7))
			is(t, failure(t, f, access, whole, strings.Repeat("1", 40)), ErrNotFound)
		})
	}
}

func serveWithGit(t *testing.T, program, dir, transport string, sent *atomic.Int64) Access {
	t.Helper()

	if transport == "http" {
		backend := &cgi.Handler{Path: program, Args: []string{"http-backend"}, Env: append(gitEnvironment, "GIT_PROJECT_ROOT="+dir), Stderr: io.Discard}

		return at(serve(t, func(w http.ResponseWriter, r *http.Request) {
			backend.ServeHTTP(countingResponse{w, countingWriter{w, sent}}, r)
		}) + "/.git")
	}

	return overSSH(sourcetest.NewSSH(t, func(_ string, in io.Reader, out, complaints io.Writer) error {
		command := exec.CommandContext(t.Context(), program, "upload-pack", dir)
		command.Env, command.Stdout, command.Stderr = gitEnvironment, countingWriter{out, sent}, complaints

		// With Stdin, Run would wait for the client to stop writing, where sshd does not.
		input, err := command.StdinPipe()
		if err != nil {
			return err
		}

		go func() {
			_, _ = io.Copy(input, in)
			input.Close()
		}()

		return command.Run()
	}))
}
