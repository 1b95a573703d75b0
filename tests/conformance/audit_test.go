package conformance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/tests/servers"
)

// step is a command of a manual's console blocks, and lines that it prints, in that order.
type step struct {
	command string
	prints  []string
}

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	// incidental are times, and the positions that begin a line or name an event.
	incidental = regexp.MustCompile(`(?m)\d{4}-\d\d-\d\dT[\d:]+Z|^\d+ |event \d+`)
)

func stepsOf(manual string) (steps []step) {
	for _, block := range consoleBlock.FindAllStringSubmatch(manual, -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				steps = append(steps, step{command: command})
			} else if last := &steps[len(steps)-1]; strings.HasPrefix(line, "> ") {
				last.command += line[len("> "):]
			} else {
				last.prints = append(last.prints, incidental.ReplaceAllString(line, "…"))
			}
		}
	}
	return steps
}

func TestTheIncidentInTheManualHappensAsWritten(t *testing.T) {
	t.Parallel()
	beyondPeer(t)
	manual, err := os.ReadFile("../../docs/audit.md")
	must(t, err)
	server := servers.DecklogFor(t)

	const separator = "-- the next step --\n"
	steps, script := stepsOf(string(manual)), strings.Builder{}
	for _, step := range steps {
		script.WriteString(step.command + "printf '%s' '" + separator + "'\n")
	}

	kubectl := openTerminal(t, "kubectl", server.Kubeconfig)
	path := strings.Join([]string{filepath.Dir(server.Binary), filepath.Dir(kubectl.program), os.Getenv("PATH")}, ":")
	shell := exec.CommandContext(bounded(t), "bash", "-euo", "pipefail", "-c", script.String())
	shell.Dir, shell.Env = t.TempDir(), slices.Concat(kubectl.environment, []string{"PATH=" + path})
	output, err := shell.CombinedOutput()

	printed := strings.Split(incidental.ReplaceAllString(string(output), "…"), separator)
	if err != nil || len(steps) < 20 || len(printed) != len(steps)+1 {
		t.Fatalf("step %d of %d gave %v:\n%s", len(printed), len(steps), err, output)
	}
	for i, step := range steps {
		rest := printed[i]
		for _, line := range step.prints {
			var found bool
			if _, rest, found = strings.Cut(rest, line); !found {
				t.Errorf("%sprinted\n%swithout\n%s", step.command, printed[i], line)
				break
			}
		}
	}
}
