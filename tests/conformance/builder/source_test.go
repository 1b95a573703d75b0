package builder

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	buildv1 "github.com/openshift/api/build/v1"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
	"github.com/decklog/decklog/tests/servers"
)

// assembling returns a Source build of an upload whose build.sh is this script.
func (s *scene) assembling(script string) *attempt {
	s.Helper()
	builder := s.open.Push(s, "base/s2i:1", servers.SourceBuilder())
	a := s.build(fmt.Sprintf(`{source: {binary: {}}, strategy: {sourceStrategy: {from: {name: %q}}}}`, builder))
	a.Binary = bytes.NewReader(sourcetest.Archive(s, map[string]string{"build.sh": script}))
	return a
}

func TestSourceIsAssembledByItsBuilderImage(t *testing.T) {
	s := newScene(t)
	builder := s.open.Push(t, "base/s2i:1", servers.SourceBuilder())
	git := sourcetest.NewGit(t)
	git.Commit(map[string]string{
		"index.html": "hello", "draft.txt": "no", ".s2iignore": "*.txt\n", ".s2i/environment": "# a=b\nCOLOUR=blue\nSIZE = small\n",
		"build.sh": "echo \"$(id -u) $COLOUR $SIZE $(wc -c < /tmp/keys/token)\" > said\ncat /tmp/keys/token\n" +
			"grep -E 'CapEff|NoNewPrivs' /proc/self/status > rights\n",
	})
	a := s.build(fmt.Sprintf(`
	source: {git: {uri: %q}, secrets: [{secret: {name: npm}, destinationDir: keys}]}
	strategy: {sourceStrategy: {from: {name: %q}, env: [{name: COLOUR, value: red}]}}
	postCommit: {args: [cat, /tmp/app/index.html]}`, git.URL, builder), secret("npm", "token", "npm-token\n"))

	image := s.succeeds(a)
	s.hasFiles(image, map[string]string{
		"/tmp/app/index.html": "hello", "/tmp/app/said": "1001 red small 10\n", "/tmp/app/draft.txt": absent, "/tmp/keys/token": "",
		"/tmp/app/rights": "CapEff:\t0000000000000000\nNoNewPrivs:\t1\n",
	})
	s.logged(a, "assembling\n***\n", "hook\nhello\n")
	if got := image.Config; got.User != "1001" || !slices.Equal(got.Cmd, []string{"/usr/libexec/s2i/run"}) ||
		!slices.Contains(got.Env, "SIZE=small") || len(got.ExposedPorts) != 1 ||
		got.Labels["io.openshift.build.image"] != builder || got.Labels["io.decklog.lease"] != "" {
		t.Errorf("the image's settings are %+v", got)
	}

	layers, err := s.open.Open(t, a.result.Image.DockerImageReference).Layers()
	must(t, err)
	for _, layer := range layers {
		content, err := layer.Uncompressed()
		must(t, err)
		if all, _ := io.ReadAll(content); bytes.Contains(all, []byte("npm-token")) {
			t.Error("a layer holds the Secret")
		}
	}
}

func TestScriptsComeFromTheStrategyThenTheSourceThenTheImage(t *testing.T) {
	s := newScene(t)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/s2i/assemble" {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, "#!/bin/sh\necho strategy > /tmp/by\n")
	}))
	defer web.Close()
	withScripts := func(url string) *attempt {
		a := s.assembling("")
		a.Build.Spec.Strategy.SourceStrategy.Scripts = url
		a.Binary = bytes.NewReader(sourcetest.Archive(t, map[string]string{
			".s2i/bin/assemble": "#!/bin/sh\necho source > /tmp/by\n", ".s2i/bin/run": "#!/bin/sh\n",
		}))
		return a
	}

	s.hasFiles(s.succeeds(withScripts("")), map[string]string{"/tmp/by": "source\n"})
	image := s.succeeds(withScripts(fromAfar(web.URL) + "/s2i"))
	s.hasFiles(image, map[string]string{"/tmp/by": "strategy\n", image.Config.Cmd[0]: "#!/bin/sh\n"})
	s.fails(withScripts(web.URL+"/s2i"), buildv1.StatusReasonGenericBuildFailed, "the builder's own machine")
	s.fails(withScripts("file:///etc"), buildv1.StatusReasonGenericBuildFailed, "must begin with image://")
	s.fails(s.assembling("exit 4"), buildv1.StatusReasonGenericBuildFailed, "assemble: exit status 4")

	asRoot := s.assembling("")
	asRoot.Build.Spec.Strategy.SourceStrategy.From.Name = s.base
	s.fails(asRoot, buildv1.StatusReasonGenericBuildFailed, `its user is "root"`)
}

func TestFilesThatWereSavedOnWindowsAreRead(t *testing.T) {
	s := newScene(t)
	a := s.assembling("")
	a.Binary = bytes.NewReader(sourcetest.Archive(t, map[string]string{
		".s2i/environment":  "\uFEFFCOLOUR=blue\r\nSIZE=small\r\n",
		".s2i/bin/assemble": "\uFEFF#!/bin/sh\r\necho $COLOUR $SIZE > /tmp/said\r\n",
	}))
	s.hasFiles(s.succeeds(a), map[string]string{"/tmp/said": "blue small\n"})

	text := "\uFEFFFROM " + s.base + "\r\nARG TARGETOS\r\nRUN echo $TARGETOS \\\r\n  > /said\r\n"
	wide, err := binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(text)))
	must(t, err)
	for _, saved := range []string{text, string(wide)} {
		a = s.build("source: {binary: {asFile: Dockerfile}}")
		a.Binary = strings.NewReader(saved)
		s.hasFiles(s.succeeds(a), map[string]string{"/said": "linux\n"})
	}
}

func TestAnIncrementalBuildGetsTheLastImagesArtifacts(t *testing.T) {
	s := newScene(t)
	next := func() *attempt {
		a := s.assembling("")
		a.Build.Spec.Strategy.SourceStrategy.Incremental = new(true)
		a.Binary = bytes.NewReader(sourcetest.Archive(t, map[string]string{
			"build.sh":                "cp /tmp/artifacts/tally . || true\necho I >> tally\n",
			".s2i/bin/save-artifacts": "#!/bin/sh\ntar -C /tmp/app -c tally\n",
		}))
		return a
	}
	s.hasFiles(s.succeeds(next()), map[string]string{"/tmp/app/tally": "I\n"})
	s.hasFiles(s.succeeds(next()), map[string]string{"/tmp/app/tally": "I\nI\n"})
}
