package source

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/dial"
)

type files = map[string]string

var whole = &message.Source{}

func check(t *testing.T, err error) {
	t.Helper()

	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()

	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got)\n%s", diff)
	}
}

func says(t *testing.T, err error, want string) {
	t.Helper()

	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one that says %q", err, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()

	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// testHosts is all the DNS that a test has.
var testHosts = map[string][]netip.Addr{
	"example.com":     {netip.MustParseAddr("127.0.0.1")},
	"git.example.com": {netip.MustParseAddr("127.0.0.1")},
	"inside.test":     {netip.MustParseAddr("169.254.169.254")},
	"mixed.test":      {netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("fd00:ec2::254")},
}

// fetcherIn returns a Fetcher that can open no socket but to loopback, whatever the guard lets through.
func fetcherIn(t *testing.T, dir string) *Fetcher {
	t.Helper()

	f, err := NewFetcher(dir)
	check(t, err)
	t.Cleanup(func() { check(t, f.Close()) })

	f.network = network{Guard: dial.Guard{
		Lookup: func(_ context.Context, _, host string) ([]netip.Addr, error) {
			if found := testHosts[host]; found != nil {
				return found, nil
			}

			return nil, errors.New("no such host")
		},
		Connect: func(ctx context.Context, kind, address string) (net.Conn, error) {
			if !strings.HasPrefix(address, "127.0.0.1:") {
				t.Errorf("%s would have been dialled", address)

				return nil, errors.New("not dialled")
			}

			return new(net.Dialer).DialContext(ctx, kind, address)
		},
	}}

	return f
}

func newFetcher(t *testing.T) *Fetcher {
	t.Helper()

	return fetcherIn(t, t.TempDir())
}

func at(address string) Access { return Access{Repository: message.Repository{Repo: address}} }

const password = "a-password-to-keep"

func signedIn(address string) Access {
	return Access{Repository: message.Repository{Repo: address, Username: "user", Password: password}}
}

// fetch returns the files of a revision as it is now. A link is given as "-> TARGET".
func fetch(t *testing.T, f *Fetcher, access Access, src *message.Source, revision string) (files, error) {
	t.Helper()

	resolved, err := f.Resolve(t.Context(), access, src, revision, time.Now())
	if err != nil {
		return nil, err
	}

	opened, err := f.Open(t.Context(), access, src, resolved)
	if err != nil {
		return nil, err
	}
	defer opened.Close()

	found := files{}

	return found, fs.WalkDir(os.DirFS(opened.Dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}

		if target, err := os.Readlink(filepath.Join(opened.Dir, name)); err == nil {
			found[name] = "-> " + target

			return nil
		}

		content, err := os.ReadFile(filepath.Join(opened.Dir, name))
		found[name] = string(content)

		return err
	})
}

func holds(t *testing.T, f *Fetcher, access Access, src *message.Source, revision string, want files) {
	t.Helper()

	got, err := fetch(t, f, access, src, revision)
	check(t, err)
	same(t, got, want)
}

func failure(t *testing.T, f *Fetcher, access Access, src *message.Source, revision string) error {
	t.Helper()

	_, err := fetch(t, f, access, src, revision)

	return err
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()

	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)

	return server.URL
}

// relayTo passes requests on to the server of a URL, with their own paths.
func relayTo(t *testing.T, address string) http.HandlerFunc {
	t.Helper()

	to, err := url.Parse(address)
	check(t, err)

	relay := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: to.Scheme, Host: to.Host})
	relay.Transport = &http.Transport{DisableKeepAlives: true}

	return relay.ServeHTTP
}

func TestLocalPathsAndOtherSchemesAreRefused(t *testing.T) {
	f := newFetcher(t)

	for _, address := range []string{
		"", "/etc", "../repository", "file:///etc", "file://localhost/etc", "ext::sh -c id", "git://example.com/a", "https:///a", "C:/a",
		"https://example.com/team/../other", "https://example.com/team/%2e%2e/other",
	} {
		says(t, failure(t, f, at(address), whole, ""), "URL")
	}

	for _, address := range []string{"", "/etc", "../charts", "file:///etc", "s3://bucket"} {
		says(t, failure(t, f, at(address), &message.Source{Chart: "a"}, ""), "URL")
	}
}

func TestCredentialsThatWouldBeIgnoredAreRefused(t *testing.T) {
	for want, settings := range map[string]message.Repository{
		"gcpServiceAccountKey is not supported":     {GCPServiceAccountKey: "{}"},
		"useAzureWorkloadIdentity is not supported": {UseAzureWorkloadIdentity: true},
		"service principal is not supported":        {AzureServicePrincipalClientID: "a"},
		"needs an SSH URL":                          {SSHPrivateKey: "key"},
		"only for git":                              {Type: "helm", GithubAppPrivateKey: "key"},
	} {
		settings.Repo = "https://unknown.test/a"
		says(t, newFetcher(t).Check(t.Context(), Access{Repository: settings}), want)
	}

	says(t, newFetcher(t).Check(t.Context(), at("git@unknown.test:a/b.git")), "needs a repository with an sshPrivateKey")
}

func TestAServerThatNeverAnswersIsGivenUp(t *testing.T) {
	f := newFetcher(t)
	f.limits.listTime = time.Millisecond

	err := f.Check(t.Context(), at(serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })))
	is(t, err, context.DeadlineExceeded)
	says(t, err, "not finished after 1ms")
}

func FuzzParseAddress(f *testing.F) {
	for _, seed := range []string{"git@example.com:a/b.git", "https://u:p@example.com/a/", "example.com:5000/a", "file:///a", "a@[::1]:b"} {
		f.Add(seed)
	}

	f.Fuzz(func(t *testing.T, text string) {
		for protocol := range schemes {
			if address, err := parseAddress(text, protocol); err == nil && (address.Host == "" || defaultPorts[address.Scheme] == "") {
				t.Errorf("%q is taken as %s", text, address)
			}
		}
	})
}
