package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"

	"github.com/decklog/decklog/services/agent/dial"
)

const (
	// maxReply bounds a manifest, a configuration and a page of tags. It is what registries accept of a manifest.
	maxReply     = 4 << 20
	maxHeaders   = 64 << 10
	maxRedirects = 5
)

// guarded carries every request, those for tokens and those that follow a redirect too.
type guarded struct {
	inner    *http.Transport
	guard    dial.Guard
	fence    Fence
	insecure bool
	// outward keeps away from loopback, where the builder's machine has what it shows to nobody else.
	outward bool
}

func newGuarded(config Config, fence Fence, insecure bool) *guarded {
	g := &guarded{guard: *config.Guard, fence: fence, insecure: insecure}
	g.inner = &http.Transport{
		Proxy: g.proxy, DialContext: g.dial, ForceAttemptHTTP2: true, MaxResponseHeaderBytes: maxHeaders,
		MaxIdleConnsPerHost: parallelReads,
		TLSClientConfig: &tls.Config{
			RootCAs:            config.Authorities,
			InsecureSkipVerify: insecure, //nolint:gosec // the operator or the tag's policy has asked for it
		},
	}

	return g
}

// RoundTrip refuses plain HTTP unless it was asked for. The library would fall back on it for any private address.
func (g *guarded) RoundTrip(request *http.Request) (*http.Response, error) {
	switch {
	case request.URL.Scheme != "https" && !g.insecure:
		return nil, errPlain
	case redirects(request) > maxRedirects:
		return nil, errRedirects
	case !g.fence.admits(request.URL), g.fence.isLuredWrite(request):
		return nil, errFenced
	}

	response, err := g.inner.RoundTrip(request)
	if err != nil {
		return nil, err
	}

	if request.Context().Value(bulk{}) == nil || response.StatusCode != http.StatusOK {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReply)
	}

	return response, nil
}

func redirects(request *http.Request) (count int) {
	for ; request.Response != nil; request = request.Response.Request {
		count++
	}

	return count
}

func (g *guarded) dial(ctx context.Context, network, address string) (net.Conn, error) {
	guard := g.guard
	guard.Connect = func(ctx context.Context, network, resolved string) (net.Conn, error) {
		if g.fence.isAlias(ctx, g.guard, address, resolved) {
			return nil, errAlias
		}

		if target, _ := netip.ParseAddrPort(resolved); g.outward && target.Addr().IsLoopback() && !isProxy(address) {
			return nil, errLoopback
		}

		return g.guard.Connect(ctx, network, resolved)
	}

	return guard.DialContext(ctx, network, address)
}

// proxy returns the operator's proxy, which dials in our place: so the host is checked here. A name that only the
// proxy can resolve passes.
func (g *guarded) proxy(request *http.Request) (*url.URL, error) {
	proxy, err := http.ProxyFromEnvironment(request)
	if proxy == nil {
		return nil, err
	}

	found, err := g.guard.Addresses(request.Context(), request.URL.Hostname())
	if errors.Is(err, dial.ErrForbiddenAddress) {
		return nil, err
	}

	if g.outward && slices.ContainsFunc(found, netip.Addr.IsLoopback) {
		return nil, errLoopback
	}

	for _, ip := range found {
		resolved := net.JoinHostPort(ip.String(), portOf(request.URL))
		if g.fence.isAlias(request.Context(), g.guard, addressOf(request.URL), resolved) {
			return nil, errAlias
		}
	}

	return proxy, nil
}

// isProxy reports whether an address is that of one of the operator's proxies.
func isProxy(address string) bool {
	return slices.ContainsFunc([]string{"http", "https"}, func(scheme string) bool {
		proxy, _ := http.ProxyFromEnvironment(&http.Request{URL: &url.URL{Scheme: scheme, Host: "any.invalid"}})

		return proxy != nil && addressOf(proxy) == address
	})
}

func addressOf(target *url.URL) string { return net.JoinHostPort(target.Hostname(), portOf(target)) }

func portOf(target *url.URL) string {
	switch {
	case target.Port() != "":
		return target.Port()
	case target.Scheme == "http":
		return "80"
	default:
		return "443"
	}
}
