// Package dial connects to hosts that users name, and keeps them away from a cloud's metadata service.
package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/idna"
)

// ErrForbiddenAddress means that a host is at a link-local or cloud metadata address.
var ErrForbiddenAddress = errors.New("link-local and metadata addresses are not allowed")

// Guard looks a name up once and dials the very addresses that it checked, so an answer that changes gains nothing.
type Guard struct {
	Lookup  func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Connect func(ctx context.Context, network, address string) (net.Conn, error)
}

// System returns the guard of this machine's network.
func System() Guard {
	dialer := &net.Dialer{Timeout: 10 * time.Second}

	return Guard{Lookup: net.DefaultResolver.LookupNetIP, Connect: dialer.DialContext}
}

var (
	// metadataRanges are where clouds hand out a machine's credentials, apart from the link-local ranges.
	metadataRanges = []netip.Prefix{
		netip.MustParsePrefix("100.100.100.200/32"),     // Alibaba
		netip.MustParsePrefix("168.63.129.16/32"),       // Azure
		netip.MustParsePrefix("192.0.0.192/32"),         // Oracle
		netip.MustParsePrefix("fd00:c1::a9fe:a9fe/128"), // Oracle
		netip.MustParsePrefix("fd00:ec2::/32"),          // AWS
		netip.MustParsePrefix("fd20:ce::254/128"),       // Google
		netip.MustParsePrefix("fd00:42::42/128"),        // Scaleway
		netip.MustParsePrefix("fd00:a9fe:a9fe::1/128"),  // Akamai
	}

	// carriers are the IPv6 ranges that stand for IPv4 addresses, with the byte at which those begin.
	carriers = map[netip.Prefix]int{
		netip.MustParsePrefix("64:ff9b::/32"): 12, // NAT64
		netip.MustParsePrefix("2002::/16"):    2,  // 6to4
		netip.MustParsePrefix("::/96"):        12,
	}

	// unsafeNames are those that a proxy may resolve although we cannot: a metadata service's, and the old
	// spellings of an address, such as one large number.
	unsafeNames = regexp.MustCompile(`^(metadata(\.google\.internal|\.goog)?|instance-data(\..*)?|(.*\.)?(\d+|0x[\da-f]*))$`)
)

// forbidden reports whether an address is out of bounds. Loopback and private networks are allowed.
func forbidden(address netip.Addr) bool {
	address = address.Unmap().WithZone("")

	for carrier, start := range carriers {
		if carrier.Contains(address) && forbidden(netip.AddrFrom4([4]byte(address.AsSlice()[start:]))) {
			return true
		}
	}

	return !address.IsLoopback() && !address.IsGlobalUnicast() ||
		slices.ContainsFunc(metadataRanges, func(r netip.Prefix) bool { return r.Contains(address) })
}

// Addresses returns those of a host, or none if any of them is forbidden.
func (g Guard) Addresses(ctx context.Context, host string) ([]netip.Addr, error) {
	// net/http does this too, and turns digits of other scripts into an address.
	if plain, err := idna.Lookup.ToASCII(host); err == nil {
		host = plain
	}

	literal, err := netip.ParseAddr(host)
	found := []netip.Addr{literal}

	if err != nil {
		if unsafeNames.MatchString(strings.TrimSuffix(strings.ToLower(host), ".")) {
			return nil, fmt.Errorf("%s: %w", host, ErrForbiddenAddress)
		}

		if found, err = g.Lookup(ctx, "ip", host); err != nil {
			return nil, err
		}
	}

	if slices.ContainsFunc(found, forbidden) {
		return nil, fmt.Errorf("%s: %w", host, ErrForbiddenAddress)
	}

	return found, nil
}

// DialContext connects to a host whose addresses are all allowed.
func (g Guard) DialContext(ctx context.Context, _, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}

	found, err := g.Addresses(ctx, host)
	if err != nil {
		return nil, err
	}

	err = fmt.Errorf("%s has no address", host)

	for _, ip := range found {
		var conn net.Conn
		if conn, err = g.Connect(ctx, "tcp", net.JoinHostPort(ip.Unmap().String(), port)); err == nil {
			return conn, nil
		}
	}

	return nil, err
}

// Dial completes the interface of a SOCKS client's dialer, which prefers DialContext.
func (g Guard) Dial(kind, address string) (net.Conn, error) {
	return g.DialContext(context.Background(), kind, address)
}
