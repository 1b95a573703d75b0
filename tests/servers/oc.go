package servers

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const commandTimeout = 2 * time.Minute

// OC runs the real oc as one user, in one project. Its methods split a command line at spaces.
type OC struct {
	tb               testing.TB
	program, project string
	environment      []string
}

// OCFor returns an oc with a home directory of its own, which inherits nothing that could lead it to another cluster.
func OCFor(tb testing.TB, user *Endpoint, project string) *OC {
	tb.Helper()
	program, err := Tool("oc")
	Must(tb, err)
	return &OC{tb, program, project, []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + tb.TempDir(), "KUBECONFIG=" + user.Kubeconfig,
	}}
}

func (c *OC) command(line string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(c.tb.Context(), commandTimeout)
	c.tb.Cleanup(cancel)
	//nolint:gosec // The test's own command.
	command := exec.CommandContext(ctx, c.program, strings.Fields(line+" --namespace="+c.project)...)
	command.Env = c.environment
	return command
}

// Run returns all that a command printed, which must succeed and print some texts in that order.
func (c *OC) Run(line string, texts ...string) string {
	c.tb.Helper()
	output, err := c.command(line).CombinedOutput()
	if err != nil {
		c.tb.Fatalf("oc %s: %v\n%s", line, err, output)
	}
	Says(c.tb, string(output), texts...)
	return string(output)
}

// Fails is [OC.Run] for a command that must exit with status 1.
func (c *OC) Fails(line string, texts ...string) {
	c.tb.Helper()
	Says(c.tb, Fails(c.tb, c.command(line)), texts...)
}

// Fails returns all that a command printed, which must exit with status 1.
func Fails(tb testing.TB, command *exec.Cmd) string {
	tb.Helper()
	output, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != 1 {
		tb.Fatalf("%s: got %v, want exit status 1\n%s", command, err, output)
	}
	return string(output)
}

// Follow returns once a command has printed a line. The function returned waits for the command to succeed.
func (c *OC) Follow(line, cue string) (end func()) {
	c.tb.Helper()
	command := c.command(line)
	output, err := command.StdoutPipe()
	Must(c.tb, err)
	command.Stderr = command.Stdout
	Must(c.tb, command.Start())

	var seen strings.Builder
	for lines := bufio.NewScanner(io.TeeReader(output, &seen)); lines.Text() != cue; {
		if !lines.Scan() {
			c.tb.Fatalf("oc %s ended (%v) without the line %q:\n%s", line, command.Wait(), cue, &seen)
		}
	}
	ended := make(chan error, 1)
	go func() {
		_, _ = io.Copy(&seen, output) // Wait has the verdict
		ended <- command.Wait()
	}()
	return func() {
		c.tb.Helper()
		if err := <-ended; err != nil {
			c.tb.Fatalf("oc %s: %v\n%s", line, err, &seen)
		}
	}
}

// Says ends the test unless an output has some texts, in that order.
func Says(tb testing.TB, output string, texts ...string) {
	tb.Helper()
	for rest, i := output, 0; i < len(texts); i++ {
		var found bool
		if _, rest, found = strings.Cut(rest, texts[i]); !found {
			tb.Fatalf("want %q in that order, and %q is missing from:\n%s", texts, texts[i], output)
		}
	}
}
