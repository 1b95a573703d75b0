package render

import (
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/services/agent/source"
	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

const (
	workerArgument = "be-a-worker"
	// secret must never be in an error.
	secret = "hunter2-s3cret"
)

type files = map[string]string

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == workerArgument {
		if Work(context.Background(), os.Stdin, os.Stdout) != nil {
			os.Exit(1)
		}

		return
	}

	m.Run()
}

// bench is a Renderer, a repository, and an application to render from it.
type bench struct {
	*Renderer
	Request

	t       *testing.T
	git     *sourcetest.Git
	commit  string
	refused map[string]bool
}

func newBench(t *testing.T, content files, plugins ...Plugin) *bench {
	t.Helper()
	t.Parallel()

	fetcher, err := source.NewFetcher(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}

	b := &bench{t: t, git: sourcetest.NewGit(t), refused: map[string]bool{}}
	b.commit = b.git.Commit(content)
	b.Renderer = New(Config{Fetcher: fetcher, Plugins: plugins, Worker: []string{os.Args[0], workerArgument}})
	b.Request = Request{
		Application: &message.Application{
			Metadata: metav1.ObjectMeta{Name: "shop", Namespace: "team"},
			Spec:     message.ApplicationSpec{Project: "sales", Destination: message.Destination{Namespace: "prod"}},
		},
		Instance: "team_shop", KubeVersion: "v1.33.4-gke.1", APIVersions: []string{"example.com/v1"},
		Access: func(url string) (source.Access, error) {
			if b.refused[url] {
				return source.Access{}, fmt.Errorf("%s is not permitted", url)
			}

			return source.Access{Repository: message.Repository{Repo: url, InsecureOCIForceHTTP: true}}, nil
		},
	}

	t.Cleanup(func() {
		b.Close()

		if err := fetcher.Close(); err != nil {
			t.Error(err)
		}
	})

	return b
}

// try renders sources that are written in YAML. One with no repoURL is in the bench's repository.
func (b *bench) try(sources ...string) (*Result, error) {
	b.t.Helper()
	b.Sources, b.NotBefore = nil, time.Now()

	for _, text := range sources {
		parsed, err := document.ParseYAML([]byte("{" + text + "}"))
		if err != nil {
			b.t.Fatal(err)
		}

		one, err := decodeTree[message.Source](document.Merge(document.Tree{"repoURL": b.git.URL}, parsed.Value))
		if err != nil {
			b.t.Fatal(err)
		}

		b.Sources = append(b.Sources, *one)
	}

	return b.Render(b.t.Context(), &b.Request)
}

// get returns what a gjson path finds in the array of manifests.
func (b *bench) get(path string, sources ...string) string {
	b.t.Helper()

	result, err := b.try(sources...)
	if err != nil {
		b.t.Errorf("%s: %v", sources, err)

		return ""
	}

	objects := []document.Tree{}
	for _, object := range result.Objects {
		objects = append(objects, object.Object)
	}

	encoded, err := document.Encode(objects)
	if err != nil {
		b.t.Fatal(err)
	}

	return gjson.GetBytes(encoded, path).String()
}

func (b *bench) expect(path, want string, sources ...string) {
	b.t.Helper()

	if diff := cmp.Diff(want, b.get(path, sources...)); diff != "" {
		b.t.Errorf("%s of %s (-want +got):\n%s", path, sources, diff)
	}
}

func (b *bench) expectNames(want string, sources ...string) {
	b.t.Helper()
	b.expect("#.metadata.name", `["`+strings.Join(strings.Fields(want), `","`)+`"]`, sources...)
}

// expectError wants the parts of a message, which | separates, and neither a secret nor a path of the agent's.
func (b *bench) expectError(parts string, sources ...string) {
	b.t.Helper()

	_, err := b.try(sources...)
	if err == nil {
		b.t.Errorf("%s rendered, want an error with %q", sources, parts)

		return
	}

	for part := range strings.SplitSeq(parts, "|") {
		if !strings.Contains(err.Error(), part) {
			b.t.Errorf("%s: the error lacks %q: %v", sources, part, err)
		}
	}

	if strings.Contains(err.Error(), secret[:7]) || strings.Contains(err.Error(), "/"+b.t.Name()) {
		b.t.Errorf("%s: the error says too much: %v", sources, err)
	}

	b.t.Log(err)
}

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func asUTF16(text string, order binary.AppendByteOrder) string {
	var encoded []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		encoded = order.AppendUint16(encoded, unit)
	}

	return string(encoded)
}

// savings are the ways in which editors save a text.
var savings = map[string]func(string) string{
	"clean":   func(text string) string { return text },
	"bom":     func(text string) string { return "\uFEFF" + text },
	"crlf":    func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
	"utf16be": func(text string) string { return asUTF16(text, binary.BigEndian) },
	"windows": func(text string) string { return asUTF16(strings.ReplaceAll(text, "\n", "\r\n"), binary.LittleEndian) },
}

// expectAnySaving renders files in each of those ways.
func expectAnySaving(t *testing.T, content files, path, want string) {
	t.Helper()

	all := files{}

	for way, save := range savings {
		for name, text := range content {
			all[way+"/"+name] = save(text)
		}
	}

	b := newBench(t, all)
	for way := range savings {
		b.expect(path, want, "path: "+way)
	}
}

// privateFile makes a file of the agent's, which no source may read.
func privateFile(t *testing.T, name, text string) string {
	t.Helper()

	dir, err := os.MkdirTemp("", "private") //nolint:usetesting // expectError looks for the test's name in paths
	if err == nil {
		err = os.WriteFile(dir+"/"+name, []byte(text), 0o600)
	}

	if err != nil {
		t.Fatal(err)
	}

	t.Cleanup(func() { _ = os.RemoveAll(dir) })

	return dir + "/" + name
}

const upward = "../../../../../../../../../../.."
