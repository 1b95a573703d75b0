package render

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/redact"
)

const (
	toolJsonnet = "Jsonnet"
	// exitMemory is the status of a worker that has outgrown its limit.
	exitMemory = 71
)

// job is all that a worker is told.
type job struct {
	Tool   string
	Source *message.Source // its options
	Limits limits

	Root    string            // the repository's files
	Folder  string            // the source's, among those
	File    string            // for Jsonnet
	Lent    map[string]string // the files of other sources, by ref
	Fetched []fetched

	Environment     environment
	Name, Namespace string // the application's name, and its destination
	KubeVersion     string
	APIVersions     []string
}

type fetched struct {
	Remote remote
	Root   string
}

// reply has the manifests, or why there are none.
type reply struct {
	Manifests []byte
	Lacks     []remote
	Error     string
}

// Work is the main function of a worker: it answers each job from in on out. It returns as soon as in ends, even in
// the middle of a job, which is how a worker ends with its agent. It takes over the process.
func Work(ctx context.Context, in io.Reader, out io.Writer) error {
	os.Stdout = os.Stderr // what a library prints is not a reply
	http.DefaultTransport = noNetwork{}

	ended := make(chan error, 1)

	go func() { ended <- serve(ctx, jsontext.NewDecoder(in), out) }()

	select {
	case err := <-ended:
		return err
	case <-ctx.Done():
		return nil
	}
}

func serve(ctx context.Context, jobs *jsontext.Decoder, out io.Writer) error {
	for {
		var next job

		switch err := json.UnmarshalDecode(jobs, &next, document.Durations); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("reading a job: %w", err)
		}

		// The agent sends no other job until it has the reply, and only an agent that is gone fails to take it.
		go func() { _ = json.MarshalWrite(out, perform(ctx, &next)) }()
	}
}

// noNetwork is what Kustomize finds when it goes to download a file.
type noNetwork struct{}

var errDownload = errors.New("files are not downloaded: commit the file, or name its git repository as a base")

func (noNetwork) RoundTrip(*http.Request) (*http.Response, error) { return nil, errDownload }

// task is a job that is being done.
type task struct {
	*job

	files *tree
	out   output
	lacks []remote
	// skipHooks leaves out those of a chart.
	skipHooks bool
}

func perform(ctx context.Context, given *job) (answer *reply) {
	ctx, done := context.WithCancel(ctx)
	defer done()

	go watchMemory(ctx, given.Limits.Memory)

	// A panic's value may quote the input.
	defer func() {
		if recover() != nil {
			answer = &reply{Error: given.Tool + " crashed on this source's files"}
		}
	}()

	t := &task{job: given, out: output{limits: given.Limits}}

	switch err := t.run(ctx); {
	case len(t.lacks) > 0:
		return &reply{Lacks: t.lacks}
	case err != nil:
		return &reply{Error: redact.Shorten(err.Error(), maxMessage)}
	default:
		return &reply{Manifests: t.out.manifests}
	}
}

func (t *task) run(ctx context.Context) (err error) {
	if t.files, err = openTree(t.Root); err != nil {
		return err
	}
	defer t.files.Close()

	switch t.Tool {
	case TypeHelm:
		return t.helm(ctx)
	case TypeKustomize:
		return t.kustomize(ctx)
	case toolJsonnet:
		return t.jsonnet()
	default:
		return fmt.Errorf("the tool %q is unknown", t.Tool)
	}
}

// rootOf returns where a remote's files are, or else notes that they are lacking.
func (t *task) rootOf(wanted remote) (string, bool) {
	for _, one := range t.Fetched {
		if one.Remote == wanted {
			return one.Root, true
		}
	}

	t.lacks = append(t.lacks, wanted)

	return "", false
}

// watchMemory ends the process once it holds more than the limit. The collector works harder well before that, so
// that garbage does not count.
func watchMemory(ctx context.Context, limit int64) {
	debug.SetMemoryLimit(limit / 4 * 3)

	ticks := time.Tick(10 * time.Millisecond)
	samples := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}

	for {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if metrics.Read(samples); samples[0].Value.Uint64()-samples[1].Value.Uint64() > uint64(max(limit, 0)) {
				os.Exit(exitMemory)
			}
		}
	}
}
