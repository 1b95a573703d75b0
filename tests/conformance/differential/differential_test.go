package differential

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/decklog/decklog/tests/servers"
)

const (
	defaultSeed          = 1
	defaultEpisodes      = 10
	operationsPerEpisode = 40
)

func TestSameReplies(t *testing.T) {
	t.Parallel()
	seed, episodes := setting(t, "CONFORMANCE_SEED", defaultSeed), setting(t, "CONFORMANCE_EPISODES", defaultEpisodes)
	t.Logf("CONFORMANCE_SEED=%d", seed)
	oracle, subject := startServers(t)
	t.Run("OpenAPI", func(t *testing.T) { requiresNoMore(t, oracle, subject) })
	for _, k := range loadKinds(t) {
		t.Run(k.Kind, func(t *testing.T) {
			t.Parallel()
			for number := range episodes {
				t.Run(strconv.FormatUint(number, 10), func(t *testing.T) {
					t.Parallel()
					namespace := fmt.Sprintf("%s-%d", strings.ToLower(k.Kind), number)
					stream := fnv.New64()
					_, _ = stream.Write([]byte(namespace)) // a hash never fails
					g := generator{t: t, random: rand.New(rand.NewPCG(seed, stream.Sum64())), kind: k, names: []string{"a", "b", "c"}}
					operations := g.episode(operationsPerEpisode)
					compare(t, k, operations, newSide(t, oracle, k, namespace), newSide(t, subject, k, namespace))
				})
			}
		})
	}
}

// compare goes on after a difference in a reply, but not after one in what is stored, which would echo through the rest.
func compare(t *testing.T, k kind, operations []operation, oracle, subject *side) {
	t.Helper()
	var writes []string
	codes := map[int]int{}
	defer func() { t.Logf("the peer's replies by code: %v", codes) }()
	for i, op := range operations {
		if isAvoided(op, k, oracle.stored[op.name] != nil) {
			continue
		}
		want, theirs := oracle.perform(op)
		got, ours := subject.perform(op)
		codes[want.Code]++
		wantStored, gotStored := oracle.observe(), subject.observe()
		excuseReply(&want, &got, wantStored[op.name] != nil)
		for name := range wantStored {
			excuseObject(wantStored[name], gotStored[name])
		}
		replyDiff := cmp.Diff(want, got)
		if refusedMoreClearly(want, got) {
			replyDiff = ""
		}
		storedDiff := cmp.Diff(wantStored, gotStored)

		heading := fmt.Sprintf("operation %d: %s\npeer:    %s\ndecklog: %s", i, ours, summary(theirs.reply), summary(ours.reply))
		if replyDiff != "" {
			t.Errorf("%s\nthe replies differ (-peer +decklog):\n%s", heading, replyDiff)
		} else if storedDiff != "" {
			t.Errorf("%s\nthe stored objects differ (-peer +decklog):\n%s", heading, storedDiff)
		}
		if storedDiff != "" {
			t.Fatalf("stopping: the servers now hold different objects. Earlier writes:\n%s", strings.Join(writes, "\n"))
		}
		if op.method != http.MethodGet && got.Code < http.StatusMultipleChoices && !op.query.Has("dryRun") {
			writes = append(writes, fmt.Sprintf("%d: %s", i, ours))
		}
	}
}

// summary quotes an error in full, since the diff leaves out its wording.
func summary(reply servers.Reply) string {
	if reply.Code < http.StatusBadRequest {
		return strconv.Itoa(reply.Code)
	}
	return fmt.Sprintf("%d %s", reply.Code, strings.TrimSpace(string(reply.Body)))
}

func startServers(t *testing.T) (*servers.Endpoint, *servers.Endpoint) {
	t.Helper()
	peer, err := servers.StartPeer(t.Context())
	if errors.Is(err, servers.ErrNoReference) {
		t.Skip("not comparing decklog with kube-apiserver:", err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, peer.Stop()) })
	subject, stop, err := servers.StartSubject(t.Context())
	must(t, err)
	t.Cleanup(func() { must(t, stop()) })

	definition, err := os.ReadFile("testdata/widget-crd.yaml")
	must(t, err)
	for _, server := range []*servers.Endpoint{peer.Endpoint, subject} {
		_, err := server.Expect(t.Context(), http.StatusCreated, servers.Request{
			Method: http.MethodPost, Path: "/apis/apiextensions.k8s.io/v1/customresourcedefinitions",
			ContentType: yamlType, Body: definition,
		})
		must(t, err)
		// kube-apiserver serves a new kind a moment after it answers, and gives no signal when.
		served := func(ctx context.Context) (bool, error) {
			reply, err := server.Do(ctx, servers.Request{Method: http.MethodGet, Path: "/apis/differential.example/v1/widgets"})
			return reply.Code == http.StatusOK, err
		}
		must(t, wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, served))
	}
	return peer.Endpoint, subject
}

func setting(t *testing.T, variable string, fallback uint64) uint64 {
	t.Helper()
	text := os.Getenv(variable)
	if text == "" {
		return fallback
	}
	if text == "random" && variable == "CONFORMANCE_SEED" {
		return uint64(rand.Uint32())
	}
	value, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", variable, err)
	}
	return value
}

var must = servers.Must
