// Package network declares the kinds of network.openshift.io. They are records for a network plug-in to read and
// write: decklog checks them, and allocates nothing from them.
package network

import (
	"net/netip"
	"slices"

	networkv1 "github.com/openshift/api/network/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// maxNetID is the largest VXLAN identifier.
const maxNetID = 1<<24 - 1

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{clusterNetworkKind(), hostSubnetKind(), netNamespaceKind()}
}

func declare(name, plural string, schema kinds.Schema, columns ...kinds.Column) *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: networkv1.GroupVersion.WithKind(name),
		Plural:           plural,
		Schema:           schema,
		ValidateName:     kinds.PathSegmentName,
		Columns:          append([]kinds.Column{kinds.NameColumn()}, columns...),
	}
}

func hostSubnetKind() *kinds.Kind {
	return declare("HostSubnet", "hostsubnets", typed.New(typed.Rules[networkv1.HostSubnet]{Validate: validateHostSubnet}),
		kinds.TextColumn("Host", "The name of the node.", "host", ""),
		kinds.TextColumn("Host IP", "Where other nodes reach it.", "hostIP", ""),
		kinds.TextColumn("Subnet", "The addresses of its pods.", "subnet", ""),
		kinds.ListColumn("Egress CIDRs", "The ranges from which it may be given egress addresses.", "egressCIDRs"),
		kinds.ListColumn("Egress IPs", "The egress addresses that it has.", "egressIPs"))
}

func validateHostSubnet(host, old *networkv1.HostSubnet) field.ErrorList {
	problems := slices.Concat(
		typed.Required(field.NewPath("hostIP"), host.HostIP, isAddress),
		typed.Required(field.NewPath("subnet"), host.Subnet, isRange),
		each(field.NewPath("egressIPs"), host.EgressIPs, isAddress),
		each(field.NewPath("egressCIDRs"), host.EgressCIDRs, isRange),
	)

	if old != nil {
		problems = append(problems, apivalidation.ValidateImmutableField(host.Subnet, old.Subnet, field.NewPath("subnet"))...)
	}

	return problems
}

func netNamespaceKind() *kinds.Kind {
	rules := typed.Rules[networkv1.NetNamespace]{Prepare: fixNetID, Validate: validateNetNamespace}

	return declare("NetNamespace", "netnamespaces", typed.New(rules),
		kinds.IntegerColumn("NetID", "The virtual network that the namespace is in.", func(record *kinds.Record) int64 {
			return record.Get("netid").Int()
		}),
		kinds.ListColumn("Egress IPs", "The addresses from which its traffic leaves.", "egressIPs"))
}

// fixNetID is for the legacy path, which dates from before the networks of two projects could be joined.
func fixNetID(ctx kinds.Context, namespace, old *networkv1.NetNamespace) field.ErrorList {
	if old == nil || !ctx.Command().Legacy {
		return nil
	}

	return apivalidation.ValidateImmutableField(namespace.NetID, old.NetID, field.NewPath("netid"))
}

func validateNetNamespace(namespace, _ *networkv1.NetNamespace) field.ErrorList {
	return slices.Concat(
		within(field.NewPath("netid"), &namespace.NetID, 0, maxNetID),
		each(field.NewPath("egressIPs"), namespace.EgressIPs, isAddress),
	)
}

func each[T ~string](path *field.Path, items []T, rule func(string) []string) field.ErrorList {
	return typed.Each(path, items, func(path *field.Path, item *T) field.ErrorList {
		return typed.Check(path, string(*item), rule)
	})
}

func within(path *field.Path, value *uint32, least, most int) field.ErrorList {
	if value == nil {
		return nil
	}

	return typed.Check(path, int(*value), func(value int) []string { return validation.IsInRange(value, least, most) })
}

func isAddress(text string) []string {
	if address, err := netip.ParseAddr(text); err != nil || address.Zone() != "" {
		return []string{"must be an IP address, such as 192.0.2.7"}
	}

	return nil
}

func isRange(text string) []string {
	if _, err := netip.ParsePrefix(text); err != nil {
		return []string{"must be a range in CIDR form, such as 10.128.0.0/14"}
	}

	return nil
}
