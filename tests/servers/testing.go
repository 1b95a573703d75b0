package servers

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"strings"
	"testing"
	"time"
)

// RunWithSubject is the TestMain of a package whose tests share the server that [StartSubject] starts.
func RunWithSubject(m *testing.M, subject **Endpoint) {
	endpoint, stop, err := StartSubject(context.Background())
	if err != nil {
		log.Fatalln("start the server:", err)
	}
	*subject = endpoint
	code := m.Run()
	if err := stop(); err != nil {
		log.Fatalln("stop the server:", err)
	}
	os.Exit(code)
}

// DecklogFor returns a decklog of the test's own, which must stop cleanly when the test ends.
func DecklogFor(tb testing.TB, flags ...string) *Decklog {
	tb.Helper()
	decklog, err := StartDecklog(tb.Context(), flags...)
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, decklog.Stop()) })
	return decklog
}

// KubernetesFor is [DecklogFor] for a kube-apiserver.
func KubernetesFor(tb testing.TB) *Peer {
	tb.Helper()
	cluster, err := StartKubernetes(tb.Context())
	Must(tb, err)
	tb.Cleanup(func() { Must(tb, cluster.Stop()) })
	return cluster
}

// AgentFor returns an agent that is killed when the test ends, if it still runs. It must not have panicked.
func AgentFor(tb testing.TB, gateway *Endpoint, flags ...string) *Agent {
	tb.Helper()
	return clientFor(tb, "agent", gateway, flags)
}

// BuilderFor is [AgentFor] for a builder on the engine of [EngineFor].
func BuilderFor(tb testing.TB, gateway *Endpoint, flags ...string) *Agent {
	tb.Helper()
	return clientFor(tb, "builder", gateway, append([]string{"--engine", EngineFor(tb).Host}, flags...))
}

func clientFor(tb testing.TB, command string, gateway *Endpoint, flags []string) *Agent {
	tb.Helper()
	agent, err := startClient(tb.Context(), command, gateway, flags)
	Must(tb, err)
	tb.Cleanup(func() {
		log := agent.LogTail()
		if strings.Contains(log, "panic") {
			tb.Errorf("the %s has panicked", command)
		}
		if tb.Failed() {
			tb.Logf("the log of the %s with %q ends:\n%s", command, flags, log)
		}
		agent.Kill()
		_ = agent.Stop() // which complains of the kill, and deletes the files
	})
	return agent
}

// ReferenceFor finds something in the reference folder, or skips the test and says what is not checked.
func ReferenceFor(tb testing.TB, name, purpose string) string {
	tb.Helper()
	path, err := Reference(name)
	if errors.Is(err, ErrNoReference) {
		tb.Skipf("not checking %s: %v", purpose, err)
	}
	Must(tb, err)
	return path
}

// DecodeReference returns the content of the JSON file that [ReferenceFor] finds.
func DecodeReference[Content any](tb testing.TB, name, purpose string) (content Content) {
	tb.Helper()
	text, err := os.ReadFile(ReferenceFor(tb, name, purpose))
	Must(tb, err)
	Must(tb, json.Unmarshal(text, &content))
	return content
}

// Bounded returns a function whose contexts end with the test, or when a wait has lasted too long.
func Bounded(patience time.Duration) func(testing.TB) context.Context {
	return func(tb testing.TB) context.Context {
		tb.Helper()
		ctx, cancel := context.WithTimeout(tb.Context(), patience)
		tb.Cleanup(cancel)
		return ctx
	}
}

// Must ends the test if there is an error.
func Must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
