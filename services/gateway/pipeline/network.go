package pipeline

import "net/netip"

// NetworkOf says who a rate limit takes a remote address for. It groups IPv6 addresses by /64, which is what one
// subscriber has.
func NetworkOf(remote string) netip.Prefix {
	peer, _ := netip.ParseAddrPort(remote) // peers without an address share the zero prefix
	address := peer.Addr().Unmap()
	network, _ := address.Prefix(min(address.BitLen(), 64))

	return network
}
