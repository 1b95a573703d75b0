package source

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

var web = &message.Source{Chart: "web"}

func chart(version string) files { return files{"Chart.yaml": version, "templates/a.yaml": "a"} }

var chartVersions = []string{"1.2.0", "1.2.3+build", "1.10.0", "2.0.0-rc.1"}

func checkChartVersions(t *testing.T, f *Fetcher, access Access) {
	t.Helper()

	for revision, want := range map[string]string{
		"1.2.0": "1.2.0", "1.2": "1.2.3+build", "1.2.3+build": "1.2.3+build", "1.*": "1.10.0", "": "1.10.0", ">1.10.0-0": "2.0.0-rc.1",
	} {
		got, err := f.Resolve(t.Context(), access, web, revision, time.Time{})
		check(t, err)
		same(t, got, want)
		holds(t, f, access, web, revision, chart(want))
	}

	is(t, failure(t, f, access, web, "3.0.0"), ErrNotFound)
	is(t, failure(t, f, access, web, "3.x"), ErrNotFound)
	is(t, failure(t, f, access, &message.Source{Chart: "other"}, "1.2.0"), ErrNotFound)
}

func TestChartsComeFromAnIndex(t *testing.T) {
	charts, f := sourcetest.NewCharts(t, sourcetest.WithPassword("user", password)), newFetcher(t)
	for _, version := range chartVersions {
		charts.Add("web", version, chart(version))
	}

	access := signedIn(charts.URL + "/")
	access.Repository.Type = "helm"
	check(t, f.Check(t.Context(), access))
	checkChartVersions(t, f, access)
	same(t, charts.Downloads(), 4)

	listed, err := f.Charts(t.Context(), access)
	check(t, err)
	same(t, listed, map[string][]string{"web": {"2.0.0-rc.1", "1.10.0", "1.2.3+build", "1.2.0"}})

	charts.Add("web", "1.2.0", chart("again"))
	holds(t, f, access, web, "1.2.0", chart("again"))
	is(t, failure(t, f, at(charts.URL), web, "1.2.0"), ErrDenied)
}

func indexWith(t *testing.T, address, digest string) string {
	t.Helper()

	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"apiVersion": "v1", "entries": {"web": [{"version": "1.0.0", "urls": [%q], "digest": %q}]}}`, address, digest)
	})
}

func TestAChartOnAnotherServerGetsCredentialsOnlyIfTheyArePassed(t *testing.T) {
	charts, f := sourcetest.NewCharts(t, sourcetest.WithPassword("user", password)), newFetcher(t)
	registry := sourcetest.NewRegistry(t, sourcetest.WithPassword("user", password))
	charts.Add("web", "1.0.0", chart("1"))
	registry.PushChart("charts", "web", "1.0.0", chart("1"))

	passing := &message.Source{Chart: "web", Helm: &message.Helm{PassCredentials: true}}

	for _, address := range []string{charts.URL + "/web-1.0.0.tgz", registry.URL + "/charts/web:1.0.0"} {
		access := signedIn(indexWith(t, address, ""))
		access.Repository.InsecureOCIForceHTTP = true
		holds(t, f, access, passing, "1.0.0", chart("1"))
		is(t, failure(t, f, access, web, "1.0.0"), ErrDenied)
	}

	says(t, failure(t, f, signedIn(indexWith(t, charts.URL+"/web-1.0.0.tgz", digestOf("other"))), passing, ""), "does not have the digest")
	says(t, failure(t, f, at(indexWith(t, "file:///etc/passwd", "")), web, ""), "unsupported protocol scheme")
}

func TestChartsComeFromARegistry(t *testing.T) {
	registry, f := sourcetest.NewRegistry(t, sourcetest.WithTLS(), sourcetest.WithPassword("user", password)), newFetcher(t)
	for _, version := range chartVersions {
		registry.PushChart("charts", "web", version, chart(version))
	}

	for _, address := range []string{registry.Host + "/charts", registry.URL + "/charts"} {
		access := signedIn(address)
		access.Repository.Type, access.Authorities = "helm", map[string]string{"127.0.0.1": registry.Authority}
		check(t, f.Check(t.Context(), access))
		checkChartVersions(t, f, access)

		access.Repository.Password = "another"
		is(t, f.Check(t.Context(), access), ErrDenied)
	}
}

func TestArtifactsComeFromARegistry(t *testing.T) {
	registry, f := sourcetest.NewRegistry(t), newFetcher(t)
	first := registry.Push("team/app", "1.0.0", files{"./a.yaml": "1"})
	second := registry.Push("team/app", "1.1.0", files{"dir/a.yaml": "2"})
	latest := registry.Push("team/app", "latest", files{"a.yaml": "3"})
	packaged := registry.PushChart("team", "app", "0.1.0", chart("1"))

	access := at(registry.URL + "/team/app")
	says(t, f.Check(t.Context(), access), "HTTP response to HTTPS client")
	access.Repository.InsecureOCIForceHTTP = true

	for revision, want := range map[string]string{"1.0.0": first, first: first, "1.x": second, "": latest, "latest": latest} {
		got, err := f.Resolve(t.Context(), access, whole, revision, time.Time{})
		check(t, err)
		same(t, got, want)
	}

	holds(t, f, access, whole, first, files{"a.yaml": "1"})
	holds(t, f, access, whole, "1.x", files{"dir/a.yaml": "2"})
	holds(t, f, access, &message.Source{Chart: "app", Path: "."}, packaged, chart("1"))
	is(t, failure(t, f, access, whole, "other"), ErrNotFound)
	is(t, failure(t, f, access, whole, "sha256:"+digestOf("other")), ErrNotFound)
}

func TestALayerIsCheckedAndItsStorageGetsNoToken(t *testing.T) {
	registry, f := sourcetest.NewRegistry(t, sourcetest.WithPassword("user", password)), newFetcher(t)
	registry.Push("app", "latest", files{"a": "1"})

	layer := sourcetest.Archive(t, files{"a": "1"})
	layer[4]++ // the time in gzip's header, which nothing but the digest covers

	storage := serve(t, func(w http.ResponseWriter, r *http.Request) {
		same(t, r.Header.Get("Authorization"), "")
		_, _ = w.Write(layer)
	})
	relay := relayTo(t, "http://"+registry.Host)
	access := signedIn(strings.Replace(serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/blobs/") && r.Header.Get("Authorization") != "" {
			http.Redirect(w, r, storage, http.StatusTemporaryRedirect)
		} else {
			relay(w, r)
		}
	}), "http", "oci", 1) + "/app")
	access.Repository.InsecureOCIForceHTTP = true

	says(t, failure(t, f, access, whole, ""), "mismatched digest")
}

func TestALargeIndexIsReadInPieces(t *testing.T) {
	for _, listIndent := range []string{"  ", "    "} {
		text, want := bytes.NewBufferString("apiVersion: v1\nentries:\n"), index{}

		for _, name := range []string{"a", "b", "c"} {
			fmt.Fprintf(text, "  %s:\n", name)

			for i := range 400 {
				version := fmt.Sprint("1.", i)
				want[name] = append(want[name], release{version, "d", []string{name + version}})
				lines := fmt.Sprintf("- notes: |\n    - version: 0\n\n    %s\n  digest: d\n  urls:\n  - %s\n  version: %s",
					strings.Repeat("x", 8000), name+version, version)
				text.WriteString(listIndent + strings.ReplaceAll(lines, "\n", "\n"+listIndent) + "\n")
			}
		}

		if text.WriteString("generated: now\n"); text.Len() <= maxIndexPiece {
			t.Fatal("the index would fit in one piece")
		}

		got, err := readIndex(text)
		check(t, err)
		same(t, got, want)
	}
}

func TestAPageThatIsNoIndexIsNotQuoted(t *testing.T) {
	for _, page := range []string{"", "<html>private</html>", `{"private": 1}`, "entries: private", "private: 1"} {
		_, err := readIndex(strings.NewReader(page))
		is(t, err, errNoIndex)
	}
}

func FuzzReadIndex(f *testing.F) {
	f.Add("apiVersion: v1\nentries:\n  a:\n  - version: 1.0.0\n    urls: [a]\n")
	f.Add("entries:\n  a: [&r {version: 1}, *r]\n")

	f.Fuzz(func(t *testing.T, text string) {
		var file indexFile

		got, err := readIndex(strings.NewReader(text))
		if err != nil || text[0] == '{' || strings.Contains(text, "\r") || yaml.Unmarshal([]byte(text), &file) != nil {
			return
		}

		for name, releases := range file.Entries {
			same(t, len(got[name]), len(releases))
		}
	})
}
