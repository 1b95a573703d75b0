package main

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/decklog/decklog/services/decklog/local/localtest"
)

const (
	// asDecklog makes the test binary behave as the real one.
	asDecklog = "RUN_AS_DECKLOG"
	// patience is reached only by a test that is failing.
	patience = 90 * time.Second
)

func TestMain(m *testing.M) {
	// An agent gives its renderers no environment.
	if os.Getenv(asDecklog) != "" || len(os.Args) > 1 && os.Args[1] == "agent" {
		main()
		return
	}
	localtest.Main(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// transcript collects what a process prints, and wakes whoever waits for more.
type transcript struct {
	mutex sync.Mutex
	text  bytes.Buffer
	grown chan struct{}
}

func (r *transcript) Write(chunk []byte) (int, error) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	select {
	case r.grown <- struct{}{}:
	default:
	}
	return r.text.Write(chunk)
}

func (r *transcript) String() string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.text.String()
}

// process is a decklog that runs in a process of its own.
type process struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr transcript
	exited         chan struct{}
}

// environment is a list of NAME=value, on top of one that has no decklog
// settings and no kubeconfig.
type environment []string

func (e environment) start(t *testing.T, args ...string) *process {
	t.Helper()
	return e.startWith(t, nil, args...)
}

func (e environment) startWith(t *testing.T, stdin io.Reader, args ...string) *process {
	t.Helper()
	binary, err := os.Executable()
	check(t, err)
	grown := make(chan struct{}, 1)
	p := &process{t: t, exited: make(chan struct{}), stdout: transcript{grown: grown}, stderr: transcript{grown: grown}}

	p.cmd = exec.CommandContext(context.WithoutCancel(t.Context()), binary, args...)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = stdin, &p.stdout, &p.stderr
	p.cmd.Env = slices.Concat(slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "DECKLOG_") && !strings.HasPrefix(entry, "DECKLOG_POSTGRES_MIRROR=")
	}), []string{asDecklog + "=1", "KUBECONFIG=" + os.DevNull, "DECKLOG_LISTEN=127.0.0.1:0"}, e)
	check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // The exit code tells the same.
		close(p.exited)
	}()

	t.Cleanup(func() {
		p.signal(syscall.SIGTERM)
		p.wait()
		if t.Failed() || strings.Contains(p.stderr.String(), "DATA RACE") {
			t.Errorf("decklog %s printed:\n%s", strings.Join(args, " "), &p.stderr)
		}
	})
	return p
}

// run expects success, and returns the standard output.
func (e environment) run(t *testing.T, args ...string) string {
	t.Helper()
	p := e.start(t, args...)
	if code := p.wait(); code != 0 {
		t.Fatalf("decklog %s exited with %d", strings.Join(args, " "), code)
	}
	return p.stdout.String()
}

// refuse expects failure with a complaint, and returns the process.
func (e environment) refuse(t *testing.T, complaint string, args ...string) *process {
	t.Helper()
	p := e.start(t, args...)
	if code := p.wait(); code != 1 || !strings.Contains(p.stderr.String(), complaint) {
		t.Errorf("decklog %s exited with %d; want 1 and %q", strings.Join(args, " "), code, complaint)
	}
	return p
}

func (e environment) with(entries ...string) environment {
	return slices.Concat(e, entries)
}

// await returns the last group of pattern, once the process has printed a match.
func (p *process) await(pattern string) string {
	p.t.Helper()
	expression, deadline := regexp.MustCompile(pattern), time.After(patience)
	for exited := false; ; {
		if match := expression.FindStringSubmatch(p.stdout.String() + p.stderr.String()); match != nil {
			return match[len(match)-1]
		}
		if exited {
			p.t.Fatalf("decklog exited without printing %q", pattern)
		}
		select {
		case <-p.stdout.grown:
		case <-p.exited:
			exited = true
		case <-deadline:
			p.t.Fatalf("decklog has not printed %q", pattern)
		}
	}
}

func (p *process) signal(signal syscall.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Error(err)
	}
}

func (p *process) wait() int {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		// This makes it print its stacks.
		p.signal(syscall.SIGQUIT)
		<-p.exited
		p.t.Error("decklog did not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}

// stop expects a clean drain.
func (p *process) stop() {
	p.t.Helper()
	p.signal(syscall.SIGTERM)
	if code := p.wait(); code != 0 {
		p.t.Errorf("after SIGTERM decklog exited with %d", code)
	}
}

// eventually polls for a state of which another process gives no signal.
func eventually(t *testing.T, attempt func() error) {
	t.Helper()
	deadline := time.After(patience)
	for err := attempt(); err != nil; err = attempt() {
		select {
		case <-deadline:
			t.Fatal(err)
		case <-time.After(readinessPoll):
		}
	}
}
