package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func initialised(t *testing.T) Dir {
	t.Helper()
	dir := Dir(t.TempDir())
	_, err := dir.Initialise(false)
	check(t, err)
	return dir
}

func contents(t *testing.T, dir Dir) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(string(dir))
	check(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		content, err := os.ReadFile(dir.Path(entry.Name()))
		check(t, err)
		files[entry.Name()] = string(content)
	}
	return files
}

func TestOnlyTheAuthorityCertificateIsPublic(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	certificate, err := dir.KeepIssued(nil)
	check(t, err)
	check(t, dir.WriteKubeconfig("https://127.0.0.1:8443", certificate.Trust()))

	modes := map[string]fs.FileMode{}
	for name := range contents(t, dir) {
		info, err := os.Stat(dir.Path(name))
		check(t, err)
		modes[name] = info.Mode()
	}
	want := map[string]fs.FileMode{
		"seal.key": 0o600, "ca.key": 0o600, "ca.crt": 0o644,
		"admin.token":    0o600,
		"admin.password": 0o600, "serving.pem": 0o600, "admin.kubeconfig": 0o600,
	}
	if diff := cmp.Diff(want, modes); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func TestInitialiseOverwritesNothingAndSharesNothing(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	before := contents(t, dir)
	_, err := dir.Initialise(false)
	check(t, err)
	if diff := cmp.Diff(before, contents(t, dir)); diff != "" {
		t.Errorf("a second run changed files (-before +after):\n%s", diff)
	}
	for name, content := range contents(t, initialised(t)) {
		if content == before[name] {
			t.Errorf("two directories have the same %s", name)
		}
	}
}

func TestRacingProcessesAgree(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	fingerprints := make([]string, 8)
	var racers errgroup.Group
	for i := range fingerprints {
		racers.Go(func() error {
			key, err := dir.Initialise(false)
			if err == nil {
				fingerprints[i] = key.Fingerprint()
			}
			return err
		})
	}
	check(t, racers.Wait())

	stored, err := dir.SealKey()
	check(t, err)
	for _, fingerprint := range fingerprints {
		if fingerprint != stored.Fingerprint() {
			t.Errorf("a racer uses key %s, but %s is stored", fingerprint, stored.Fingerprint())
		}
	}
	if _, err := dir.authority(); err != nil {
		t.Errorf("the authority's key and certificate do not match: %v", err)
	}
}

func TestALostKeyIsNotReplaced(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	if _, err := dir.Initialise(true); !errors.Is(err, ErrKeyLost) {
		t.Errorf("got %v, want %v", err, ErrKeyLost)
	}
	if files := contents(t, dir); len(files) != 0 {
		t.Errorf("%d files were written", len(files))
	}
}

func TestDamagedFilesAreNamedAndKept(t *testing.T) {
	t.Parallel()
	for _, name := range []string{sealKeyFile, tokenFile, caFile, caKeyFile} {
		dir := initialised(t)
		check(t, os.WriteFile(dir.Path(name), []byte("\n"), secretMode))

		_, initErr := dir.Initialise(false)
		_, tokenErr := dir.AdminToken()
		_, servingErr := dir.KeepIssued(nil)
		if err := errors.Join(initErr, tokenErr, servingErr); err == nil || !strings.Contains(err.Error(), dir.Path(name)) {
			t.Errorf("with %s emptied: got %v, want an error that names it", name, err)
		}
		if contents(t, dir)[name] != "\n" {
			t.Errorf("%s was overwritten", name)
		}
	}
}

func TestServingCertificateIsReissuedOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	hosts := []string{"decklog.example", "192.0.2.7"}
	for name, test := range map[string]struct {
		hosts        []string
		later        time.Duration
		newAuthority bool
		reissued     bool
	}{
		"same names, reordered": {hosts: []string{"192.0.2.7", "Decklog.example", "localhost"}},
		"a year on":             {hosts: hosts, later: 365 * day},
		"near expiry":           {hosts: hosts, later: servingLifetime - 30*day, reissued: true},
		"a name added":          {hosts: append([]string{"other.example"}, hosts...), reissued: true},
		"an address removed":    {hosts: hosts[:1], reissued: true},
		"a new authority":       {hosts: hosts, newAuthority: true, reissued: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := initialised(t)
			first, err := dir.serving(hosts, &Served{}, time.Now())
			check(t, err)
			if test.newAuthority {
				check(t, errors.Join(os.Remove(dir.Path(caFile)), os.Remove(dir.Path(caKeyFile)), dir.createAuthority()))
			}

			now := time.Now().Add(test.later)
			second, err := dir.serving(test.hosts, &Served{}, now)
			check(t, err)
			if reissued := !second.Certificate.Leaf.Equal(first.Certificate.Leaf); reissued != test.reissued {
				t.Errorf("reissued = %t, want %t", reissued, test.reissued)
			}
			roots, leaf := second.Trust.TLS().RootCAs, second.Certificate.Leaf
			for _, host := range append([]string{"localhost", "127.0.0.1", "::1"}, test.hosts...) {
				if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now}); err != nil {
					t.Errorf("verify for %s: %v", host, err)
				}
			}
		})
	}
}

func TestMalformedHostsAreRefused(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	for _, host := range []string{"", "decklog.example:8443", "https://decklog.example", "two words"} {
		if _, err := dir.KeepIssued([]string{host}); err == nil {
			t.Errorf("%q was accepted", host)
		}
	}
}

func TestKubeconfigAloneReachesTheServerAtItsLatestAddress(t *testing.T) {
	t.Parallel()
	dir := initialised(t)
	certificate, err := dir.KeepIssued(nil)
	check(t, err)
	presented := make(chan string, 1)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		presented <- request.Header.Get("Authorization")
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate.current.Load().Certificate}}
	server.StartTLS()
	defer server.Close()

	check(t, dir.WriteKubeconfig("https://127.0.0.1:8443", certificate.Trust()))
	check(t, dir.WriteKubeconfig(server.URL, certificate.Trust()))
	token, err := dir.AdminToken()
	check(t, err)
	content, err := dir.StoredKubeconfig()
	check(t, errors.Join(err, os.RemoveAll(string(dir))))

	config, err := clientcmd.RESTConfigFromKubeConfig(content)
	check(t, err)
	if config.Host != server.URL {
		t.Fatalf("the kubeconfig points at %s, want %s", config.Host, server.URL)
	}
	client, err := rest.HTTPClientFor(config)
	check(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host, nil)
	check(t, err)
	response, err := client.Do(request)
	check(t, err)
	check(t, response.Body.Close())
	if got := <-presented; got != "Bearer "+token {
		t.Errorf("the client presented %q, not the admin token", got)
	}
}

func TestOneOfTheAdministratorsFilesIsNeverReplacedAlone(t *testing.T) {
	for _, name := range []string{tokenFile, passwordFile} {
		dir := Dir(t.TempDir())
		if _, err := dir.Initialise(false); err != nil {
			t.Fatal(err)
		}
		if err := os.Remove(dir.Path(name)); err != nil {
			t.Fatal(err)
		}
		if _, err := dir.Initialise(true); err == nil || !strings.Contains(err.Error(), "admin reset") {
			t.Errorf("without %s: %v", name, err)
		}
	}
}
