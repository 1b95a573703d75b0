package check

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/decklog/decklog/tests/faults/traffic"
)

const kubeconfigFormat = `{"apiVersion":"v1","kind":"Config","current-context":"site",
	"contexts":[{"name":"site","context":{"cluster":"site","user":"site"}}],
	"clusters":[{"name":"site","cluster":{"server":%q,"certificate-authority":%q}}],
	"users":[{"name":"site","user":{"token":%q}}]}`

// runVerify returns what `decklog verify` objects to, given the last of the checkpoints.
func runVerify(ctx context.Context, site Site, checkpoints []string) (objection string, err error) {
	authority, err := filepath.Abs(site.CAFile)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp("", "decklog-verify-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)

	arguments := []string{"verify"}
	files := map[string]string{"kubeconfig": fmt.Sprintf(kubeconfigFormat, site.Gateways[0], authority, site.Token)}
	if len(checkpoints) > 0 {
		files["checkpoint"] = checkpoints[len(checkpoints)-1]
	}
	for flag, content := range files {
		arguments = append(arguments, "--"+flag, filepath.Join(dir, flag))
		if err := os.WriteFile(filepath.Join(dir, flag), []byte(content), 0o600); err != nil {
			return "", err
		}
	}
	output, err := exec.CommandContext(ctx, site.Binary, arguments...).CombinedOutput() //nolint:gosec // the one under test
	if _, failed := errors.AsType[*exec.ExitError](err); failed {
		return fmt.Sprintf("%v: %.2000s", err, output), nil
	}
	return "", err
}

func verified(e *Evidence, r *Result) { r.expectf(e.objection == "", "%s", e.objection) }

// treeHead is a checkpoint less its signature.
type treeHead struct {
	tlog.Tree

	origin string
}

func parseCheckpoint(signed string) (head treeHead, err error) {
	lines := strings.SplitN(signed, "\n", 4)
	if len(lines) < 4 {
		return head, fmt.Errorf("%q is no checkpoint", signed)
	}
	head.origin = lines[0]
	if head.N, err = strconv.ParseInt(lines[1], 10, 64); err == nil {
		head.Hash, err = tlog.ParseHash(lines[2])
	}
	return head, err
}

// proveCheckpoints returns, for each distinct checkpoint, why the ledger cannot be shown to extend it, or nil. A proof
// takes one request, where `decklog verify` would read the whole log for each.
func proveCheckpoints(ctx context.Context, client *traffic.Client, checkpoints []string) (failures []error) {
	signed, err := client.Read(ctx, 0, traffic.LedgerPath+"/checkpoint")
	if err != nil {
		return []error{err}
	}
	final, err := parseCheckpoint(string(signed))
	if err != nil {
		return []error{err}
	}
	for _, kept := range slices.Compact(slices.Clone(checkpoints)) {
		failures = append(failures, prove(ctx, client, final, kept))
	}
	return failures
}

func prove(ctx context.Context, client *traffic.Client, final treeHead, signed string) error {
	kept, err := parseCheckpoint(signed)
	if err != nil {
		return err
	}
	if kept.origin != final.origin {
		return fmt.Errorf("the ledger was %s, and is now %s", kept.origin, final.origin)
	}
	body, err := client.Read(ctx, 0, fmt.Sprintf("%s/consistency?from=%d&size=%d", traffic.LedgerPath, kept.N, final.N))
	if err != nil {
		return err
	}
	var proof struct {
		Hashes tlog.TreeProof `json:"hashes"`
	}
	if err = json.Unmarshal(body, &proof); err == nil {
		err = tlog.CheckTree(proof.Hashes, final.N, final.Hash, kept.N, kept.Hash)
	}
	if err != nil {
		return fmt.Errorf("the tree of %d events does not extend that of %d: %w", final.N, kept.N, err)
	}
	return nil
}

func extended(e *Evidence, r *Result) {
	for _, failure := range e.proofs {
		r.expectf(failure == nil, "%v", failure)
	}
}
