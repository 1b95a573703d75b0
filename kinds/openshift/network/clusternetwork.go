package network

import (
	"fmt"
	"net/netip"
	"slices"

	networkv1 "github.com/openshift/api/network/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// maxRanges bounds the pairs that are checked for overlap.
const maxRanges = 256

var (
	networkPath = field.NewPath("network")
	rangesPath  = field.NewPath("clusterNetworks")
)

func clusterNetworkKind() *kinds.Kind {
	rules := typed.Rules[networkv1.ClusterNetwork]{Prepare: mirrorFirstRange, Validate: validateClusterNetwork}

	return declare("ClusterNetwork", "clusternetworks", typed.New(rules),
		kinds.TextColumn("Cluster Network", "The first range of addresses for pods.", "network", ""),
		kinds.TextColumn("Service Network", "The range of addresses for services.", "serviceNetwork", ""),
		kinds.TextColumn("Plugin Name", "The network plug-in.", "pluginName", ""))
}

// mirrorFirstRange keeps network and hostsubnetlength, which are all that a client of 2015 knows, the same as the
// first of clusterNetworks. A client changes the spelling that it knows, so the one that has changed counts.
func mirrorFirstRange(_ kinds.Context, network, old *networkv1.ClusterNetwork) field.ErrorList {
	older := networkv1.ClusterNetworkEntry{CIDR: network.Network, HostSubnetLength: network.HostSubnetLength}

	if len(network.ClusterNetworks) == 0 {
		network.ClusterNetworks = []networkv1.ClusterNetworkEntry{older}

		if old != nil {
			network.ClusterNetworks = append(network.ClusterNetworks, old.ClusterNetworks[1:]...)
		}
	}

	switch first := &network.ClusterNetworks[0]; {
	case older.CIDR == "", old != nil && older == old.ClusterNetworks[0]:
		network.Network, network.HostSubnetLength = first.CIDR, first.HostSubnetLength
	case old != nil && *first == old.ClusterNetworks[0]:
		*first = older
	case *first != older:
		return field.ErrorList{field.Invalid(rangesPath.Index(0), *first, "must be the same as network and hostsubnetlength")}
	}

	return nil
}

func validateClusterNetwork(network, old *networkv1.ClusterNetwork) field.ErrorList {
	if count := len(network.ClusterNetworks); count > maxRanges {
		return field.ErrorList{field.TooMany(rangesPath, count, maxRanges)}
	}

	var taken ranges

	problems := taken.claimForPods(networkPath, field.NewPath("hostsubnetlength"), network.ClusterNetworks[0])

	for i := 1; i < len(network.ClusterNetworks); i++ {
		path, entry := rangesPath.Index(i), network.ClusterNetworks[i]
		problems = append(problems, taken.claimForPods(path.Child("CIDR"), path.Child("hostSubnetLength"), entry)...)
	}

	if old != nil {
		problems = append(problems, apivalidation.ValidateImmutableField(network.Network, old.Network, networkPath)...)
	}

	return slices.Concat(
		problems,
		typed.Optional(field.NewPath("serviceNetwork"), network.ServiceNetwork, taken.claim),
		within(field.NewPath("vxlanPort"), network.VXLANPort, 1, 65535),
		within(field.NewPath("mtu"), network.MTU, 576, 65536),
	)
}

// ranges are those that have a use already.
type ranges []netip.Prefix

func (r *ranges) claim(text string) []string {
	claimed, err := netip.ParsePrefix(text)
	if err != nil {
		return isRange(text)
	}

	if i := slices.IndexFunc(*r, claimed.Overlaps); i >= 0 {
		return []string{fmt.Sprintf("overlaps the cluster network %s", (*r)[i])}
	}

	*r = append(*r, claimed)

	return nil
}

func (r *ranges) claimForPods(cidr, length *field.Path, entry networkv1.ClusterNetworkEntry) field.ErrorList {
	if problems := typed.Required(cidr, entry.CIDR, r.claim); problems != nil {
		return problems
	}

	claimed := (*r)[len(*r)-1]
	hostBits := claimed.Addr().BitLen() - claimed.Bits()

	return typed.If(int(entry.HostSubnetLength) >= hostBits, field.Invalid(length, entry.HostSubnetLength,
		fmt.Sprintf("must be less than the %d bits that %s leaves for hosts", hostBits, claimed)))
}
