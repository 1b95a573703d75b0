package conformance

import (
	"os/exec"
	"regexp"
	"testing"

	"github.com/decklog/decklog/tests/servers"
)

func TestReferenceScript(t *testing.T) {
	t.Parallel()
	script := servers.ReferenceFor(t, "kubernetes/kube_conformance.py", "the cases of the reference script")
	output, err := exec.CommandContext(t.Context(), "python3", script,
		"--server", subject.URL, "--token="+subject.Token, "--ca", subject.CAFile).CombinedOutput()
	if err != nil || !regexp.MustCompile(`(?m)^[1-9]\d* passed, 0 failed$`).Match(output) {
		t.Fatalf("kube_conformance.py: %v\n%s", err, output)
	}
	t.Logf("%s", output)
}
