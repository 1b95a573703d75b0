package dial

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func TestMetadataAddressesAreForbiddenInEverySpelling(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: `169.254.169.254 169.254.170.2 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 ::169.254.169.254 64:ff9b::a9fe:a9fe
			2002:a9fe:a9fe:: fd00:ec2::254 fd00:ec2::254%eth0 100.100.100.200 168.63.129.16 192.0.0.192 0.0.0.0 :: 224.0.0.1`,
		false: `127.0.0.1 ::1 10.0.0.1 192.168.0.1 100.64.0.1 fd12::1 192.0.2.1 2001:db8::1 64:ff9b::c000:201 ::ffff:10.0.0.1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if forbidden(netip.MustParseAddr(address)) != want {
				t.Errorf("forbidden(%s) is not %t", address, want)
			}
		}
	}
}

func TestTheAddressThatIsCheckedIsTheOneDialled(t *testing.T) {
	answers, dialled := []string{"192.0.2.1", "169.254.169.254"}, []string(nil)
	n := Guard{
		Lookup: func(context.Context, string, string) ([]netip.Addr, error) {
			defer func() { answers = answers[1:] }()

			return []netip.Addr{netip.MustParseAddr(answers[0])}, nil
		},
		Connect: func(_ context.Context, _, address string) (net.Conn, error) {
			dialled = append(dialled, address)

			return nil, errors.New("not dialled")
		},
	}

	_, _ = n.DialContext(t.Context(), "tcp", "changing.test:80")
	_, err := n.DialContext(t.Context(), "tcp", "changing.test:80")

	if !errors.Is(err, ErrForbiddenAddress) || !slices.Equal(dialled, []string{"192.0.2.1:80"}) {
		t.Errorf("dialled %v, and then got %v", dialled, err)
	}
}
