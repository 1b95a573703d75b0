package registry

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/decklog/decklog/services/agent/dial"
)

// Fence keeps an import out of other projects' repositories in the installation's own registry, which may ask for no
// credentials. The server has checked the pull specs that name it. This stops the other ways there: a redirect, and
// another name for the same address.
type Fence struct {
	// Hosts are the names of that registry, as host[:port].
	Hosts []string
	// Open are the repositories there that may be read, as project/stream, or as a project for all of its own.
	Open []string
}

var repositoryPath = regexp.MustCompile(`^/v2/(.+)/(manifests|blobs|tags|referrers)/[^/]+/?$`)

// addresses returns the registry's names with their ports.
func (f Fence) addresses() (addresses []*url.URL) {
	for _, host := range f.Hosts {
		addresses = append(addresses, &url.URL{Scheme: "https", Host: host}, &url.URL{Scheme: "http", Host: host})
	}

	return addresses
}

func (f Fence) names(address string) bool {
	return slices.ContainsFunc(f.addresses(), func(own *url.URL) bool { return strings.EqualFold(addressOf(own), address) })
}

// admits reports whether a request may be sent. A path that names no repository may, since tokens come from such,
// but for the list of all repositories.
func (f Fence) admits(target *url.URL) bool {
	if !f.names(addressOf(target)) || target.Path == "/v2/" {
		return true
	}

	if clean := path.Clean(target.Path); clean != strings.TrimSuffix(target.Path, "/") || clean == "/v2/_catalog" {
		return false
	}

	parts := repositoryPath.FindStringSubmatch(target.Path)

	return parts == nil ||
		slices.ContainsFunc(f.Open, func(open string) bool { return strings.HasPrefix(parts[1]+"/", open+"/") })
}

// isLuredWrite reports whether another server has redirected a write to the registry. What is open may be so only to pulls.
func (f Fence) isLuredWrite(request *http.Request) bool {
	isRead := request.Method == http.MethodGet || request.Method == http.MethodHead

	return !isRead && request.Response != nil && f.names(addressOf(request.URL)) &&
		!f.names(addressOf(request.Response.Request.URL))
}

// isAlias reports whether an address that is none of the registry's names has resolved to where the registry is.
func (f Fence) isAlias(ctx context.Context, guard dial.Guard, address, resolved string) bool {
	if len(f.Hosts) == 0 || f.names(address) {
		return false
	}

	target, err := netip.ParseAddrPort(resolved)

	return err != nil || slices.ContainsFunc(f.addresses(), func(own *url.URL) bool {
		if portOf(own) != strconv.Itoa(int(target.Port())) {
			return false
		}

		found, _ := guard.Addresses(ctx, own.Hostname()) // a name that does not resolve here has no alias here

		return slices.ContainsFunc(found, func(ip netip.Addr) bool {
			return ip.Unmap() == target.Addr().Unmap().WithZone("") || ip.IsLoopback() && target.Addr().IsLoopback()
		})
	})
}
