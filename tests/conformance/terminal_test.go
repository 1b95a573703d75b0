package conformance

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/tests/servers"
)

// terminal runs one real client against the subject, in a namespace and a home directory of its own.
type terminal struct {
	t           *testing.T
	program     string
	namespace   string
	environment []string
	input       string
}

func newTerminal(t *testing.T, tool string) terminal {
	t.Helper()
	c := openTerminal(t, tool, subject.Kubeconfig)
	c.namespace = createNamespace(t, subject, uniqueName())
	return c
}

// openTerminal leaves the namespace to the kubeconfig, which need not exist yet.
func openTerminal(t *testing.T, tool, kubeconfig string) terminal {
	t.Helper()
	// Nothing else is inherited, so a developer's own cluster and preferences stay out of reach.
	environment := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "KUBECONFIG=" + kubeconfig}
	return terminal{t: t, environment: environment}.using(tool)
}

// asMember switches to an ordinary user, who has a role in this terminal's namespace.
func (c terminal) asMember(role string) terminal {
	c.t.Helper()
	member, err := subject.Member(bounded(c.t), c.t.TempDir(), role, c.namespace)
	must(c.t, err)
	c.environment = slices.Concat(c.environment, []string{"KUBECONFIG=" + member.Kubeconfig}) // the last value counts
	return c
}

// using switches to another client in the same namespace.
func (c terminal) using(tool string) terminal {
	c.t.Helper()
	program, err := servers.Tool(tool)
	must(c.t, err)
	c.program = program
	return c
}

// clusterWide names no namespace, which kubectl delete would warn about for a kind that has none.
func (c terminal) clusterWide() terminal {
	c.namespace = ""
	return c
}

// feeding sets the standard input.
func (c terminal) feeding(input string) terminal {
	c.input = input
	return c
}

// command splits line at spaces. Arguments that contain spaces or quotes go in more.
func (c terminal) command(line string, more ...string) *exec.Cmd {
	args := slices.Concat(strings.Fields(line), more)
	if c.namespace != "" {
		args = append(args, "--namespace="+c.namespace)
	}
	command := exec.CommandContext(bounded(c.t), c.program, args...)
	command.Env, command.Stdin = c.environment, strings.NewReader(c.input)
	return command
}

// run returns the output of a command that must succeed. Clients survive many faults of a
// server by falling back and grumbling, so anything on standard error is a failure too.
func (c terminal) run(line string, more ...string) string {
	c.t.Helper()
	var complaints bytes.Buffer
	command := c.command(line, more...)
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		c.t.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	if complaints.Len() > 0 {
		c.t.Errorf("%s succeeded, but complained:\n%s", command, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// fails returns all that a command printed, which must exit with status 1.
func (c terminal) fails(line string, more ...string) string {
	c.t.Helper()
	return servers.Fails(c.t, c.command(line, more...))
}

// prints requires a command to succeed with exactly this output.
func (c terminal) prints(want, line string, more ...string) {
	c.t.Helper()
	same(c.t, line, c.run(line, more...), want)
}

// shows requires a JSONPath of the target to have this value.
func (c terminal) shows(want, target, jsonPath string) {
	c.t.Helper()
	same(c.t, target+" "+jsonPath, c.run("get --show-managed-fields "+target, "--output=jsonpath="+jsonPath), want)
}

// follow starts a command that keeps running. The function returned reads on to the next line that contains a text.
func (c terminal) follow(line string) func(wanted string) string {
	c.t.Helper()
	command := c.command(line)
	output, err := command.StdoutPipe()
	must(c.t, err)
	command.Stderr = command.Stdout
	must(c.t, command.Start())
	c.t.Cleanup(func() { _ = command.Wait() }) // the end of the test has killed it by then
	var seen bytes.Buffer
	lines := bufio.NewScanner(io.TeeReader(output, &seen))
	return func(wanted string) string {
		c.t.Helper()
		for lines.Scan() {
			if strings.Contains(lines.Text(), wanted) {
				return lines.Text()
			}
		}
		c.t.Fatalf("%s never printed %q:\n%s", command, wanted, &seen)
		return ""
	}
}

// defineGadgets installs the test CRD in a group of this terminal's own, and returns that group.
func (c terminal) defineGadgets() string {
	c.t.Helper()
	group := c.namespace + ".example"
	c.feeding(fixture(c.t, "gadget-crd.yaml", "GROUP", group)).run("apply -f -")
	if servers.SubjectIsPeer() { // decklog has established a CRD by the time it answers
		awaitDiscovery(c.t, group)
	}
	c.run("wait --for=condition=Established crd/gadgets." + group)
	return group
}

// awaitDiscovery polls, because discovery cannot be watched.
func awaitDiscovery(t *testing.T, group string) {
	t.Helper()
	must(t, wait.PollUntilContextCancel(bounded(t), 100*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		index, err := subject.Expect(ctx, http.StatusOK, get("/openapi/v3"))
		if err != nil {
			return false, err
		}
		groups, err := subject.Expect(ctx, http.StatusOK, get("/apis"))
		return bytes.Contains(index, []byte(group)) && bytes.Contains(groups, []byte(group)), err
	}))
}
