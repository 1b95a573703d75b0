package source

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/decklog/decklog/services/agent/source/sourcetest"
)

// The Fetcher of a test fails it, and opens no socket, if it is asked to dial anything but loopback.
func TestNoWayLeadsToAForbiddenAddress(t *testing.T) {
	f, git := newFetcher(t), sourcetest.NewGit(t)
	server := git.ServeSSH()
	proxy := serve(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the proxy was asked for %s", r.Host) })

	for _, host := range []string{"169.254.169.254", "[fe80::1]", "inside.test", "mixed.test", "2852039166", "0xa9fea9fe", "metadata.google.internal."} {
		redirect := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "http://"+host, http.StatusFound) })
		ssh, proxied, badProxy, app := overSSH(server), at("http://"+host), at("http://example.com"), at(git.URL)
		ssh.Repository.Repo = "git@" + host + ":a"
		proxied.Repository.Proxy, badProxy.Repository.Proxy = proxy, "http://"+host
		app.Repository.GithubAppPrivateKey, app.Repository.GithubAppEnterpriseBaseURL = appKeyPEM(), "http://"+host

		for _, access := range []Access{at("http://" + host), at("oci://" + host + "/a"), at(redirect), ssh, proxied, badProxy, app} {
			is(t, failure(t, f, access, whole, ""), ErrForbiddenAddress)
		}

		is(t, failure(t, f, at(indexWith(t, "http://"+host+"/a.tgz", "")), web, ""), ErrForbiddenAddress)
	}

	disguised := at("https://１６９.２５４.１６９.２５４")
	disguised.Repository.Proxy = proxy
	is(t, f.Check(t.Context(), disguised), ErrForbiddenAddress)

	realm := at(strings.Replace(serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("WWW-Authenticate", `Bearer realm="http://inside.test/token"`)
		w.WriteHeader(http.StatusUnauthorized)
	}), "http", "oci", 1))
	realm.Repository.InsecureOCIForceHTTP = true
	is(t, f.Check(t.Context(), realm), ErrForbiddenAddress)
}

func TestAProxyServesOnlyItsOwnRepository(t *testing.T) {
	var relayed atomic.Int32

	git, f := sourcetest.NewGit(t), newFetcher(t)
	git.Commit(files{"a": "1"})

	relay := relayTo(t, git.URL)
	proxy := serve(t, func(w http.ResponseWriter, r *http.Request) {
		relayed.Add(1)
		relay(w, r)
	})

	access := at("http://known-to-the-proxy.test/repository.git")
	says(t, failure(t, f, access, whole, ""), "no such host")

	access.Repository.Proxy = proxy
	holds(t, f, access, whole, "", files{"a": "1"})
	same(t, relayed.Load(), 2)

	access.Repository.NoProxy = ".test"
	says(t, failure(t, f, access, whole, ""), "no such host")

	access.Repository.Proxy = fmt.Sprintf("http://user:%s@[", password)
	says(t, failure(t, f, access, whole, ""), "the proxy is not a URL")

	ssh := overSSH(git.ServeSSH())
	ssh.Repository.Repo, ssh.Repository.Proxy = "git@example.com:a", proxy
	says(t, failure(t, f, ssh, whole, ""), "must be a socks5")
}

func TestSSHGoesThroughASOCKSProxy(t *testing.T) {
	git := sourcetest.NewGit(t)
	access := overSSH(git.ServeSSH())
	server := strings.TrimSuffix(strings.TrimPrefix(access.Repository.Repo, "ssh://git@"), "/repository.git")

	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })

	const host = "known-to-the-proxy.test"

	go func() {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		defer client.Close()

		for _, exchange := range [][2]string{
			{"\x05\x01\x00", "\x05\x00"},
			{"\x05\x01\x00\x03\x17" + host + "\x00\x16", "\x05\x00\x00\x01\x00\x00\x00\x00\x00\x00"},
		} {
			asked, _ := io.ReadAll(io.LimitReader(client, int64(len(exchange[0]))))
			same(t, string(asked), exchange[0])
			fmt.Fprint(client, exchange[1])
		}

		if onward, err := new(net.Dialer).DialContext(t.Context(), "tcp", server); err == nil {
			defer onward.Close()

			go func() { _, _ = io.Copy(client, onward) }()

			_, _ = io.Copy(onward, client)
		}
	}()

	_, key, _ := strings.Cut(access.KnownHosts, " ")
	access.KnownHosts = host + " " + key
	access.Repository.Repo, access.Repository.Proxy = "git@"+host+":/repository.git", "socks5://"+listener.Addr().String()
	check(t, newFetcher(t).Check(t.Context(), access))
}
