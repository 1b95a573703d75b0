package core

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// The indexed paths. The Services themselves are the only record of what is allocated, so nothing can leak, and
// a command that found a value free is decided again if another takes it first.
const (
	clusterIPPath       = "spec.clusterIP"
	nodePortsPath       = "spec.ports.#.nodePort"
	healthCheckPortPath = "spec.healthCheckNodePort"
)

// pool is a range of numbers, each of which at most one Service may hold.
type pool struct {
	// Numbers from first up to firstDynamic are handed out last, which leaves them for those who ask by number.
	first, firstDynamic, last int32
	paths                     []string
	format                    func(number int32) string
}

var (
	serviceNetwork = netip.MustParsePrefix("10.96.0.0/12")

	// Addresses are numbered by their four bytes. The network's own and its broadcast address are left out.
	clusterIPs = pool{
		first: 0x0a60_0001, firstDynamic: 0x0a60_0101, last: 0x0a6f_fffe,
		paths: []string{clusterIPPath},
		format: func(number int32) string {
			return netip.AddrFrom4([4]byte(binary.BigEndian.AppendUint32(nil, uint32(number)))).String()
		},
	}

	nodePorts = pool{
		first: 30000, firstDynamic: 30086, last: 32767,
		paths:  []string{nodePortsPath, healthCheckPortPath},
		format: func(number int32) string { return strconv.Itoa(int(number)) },
	}
)

func (p *pool) contains(number int32) bool { return p.first <= number && number <= p.last }

// allocator finds free numbers for one Service.
type allocator struct {
	ctx  kinds.Context
	self events.Key
}

func newAllocator(ctx kinds.Context, service *corev1.Service) allocator {
	return allocator{ctx, events.Key{Resource: servicesResource, Namespace: service.Namespace, Name: service.Name}}
}

// taken reports whether another Service holds a number.
func (a allocator) taken(from *pool, number int32) bool {
	for _, path := range from.paths {
		query := kinds.Query{Scope: events.Scope{Resource: servicesResource}, Term: kinds.FieldTerm(path, from.format(number))}
		for holder := range a.ctx.Scan(query) {
			if holder.Key != a.self {
				return true
			}
		}
	}

	return false
}

// pick returns a free number that is not among those to avoid, or zero if there is none. It starts at random, so
// that concurrent commands seldom want the same one.
func (a allocator) pick(from *pool, avoid []int32) int32 {
	for _, band := range [][2]int32{{from.firstDynamic, from.last + 1}, {from.first, from.firstDynamic}} {
		size := band[1] - band[0]
		start := a.ctx.Random().Int32N(size)

		for step := range size {
			if number := band[0] + (start+step)%size; !slices.Contains(avoid, number) && !a.taken(from, number) {
				return number
			}
		}
	}

	return 0
}

func (a allocator) assignClusterIP(spec *corev1.ServiceSpec) field.ErrorList {
	path := field.NewPath("spec", "clusterIPs")

	if !hasClusterIP(spec) {
		return nil
	}

	if spec.ClusterIP == "" && len(spec.ClusterIPs) == 0 {
		number := a.pick(&clusterIPs, nil)
		if number == 0 {
			return field.ErrorList{field.Forbidden(path, "failed to allocate an IP: range is full")}
		}

		spec.ClusterIP = clusterIPs.format(number)

		return nil
	}

	address, err := netip.ParseAddr(spec.ClusterIP)
	if err != nil {
		return nil // it is headless, or validation reports it
	}

	refuse := func(reason string) field.ErrorList {
		return field.ErrorList{
			field.Invalid(path, []string{spec.ClusterIP}, fmt.Sprintf("failed to allocate IP %s: %s", address, reason)),
		}
	}

	number := int32(binary.BigEndian.Uint32(address.AsSlice())) //nolint:gosec // what wraps is outside the pool

	switch {
	case !address.Is4() || !clusterIPs.contains(number):
		return refuse("the provided IP is not in the valid range. The range of valid IPs is " + serviceNetwork.String())
	case a.taken(&clusterIPs, number):
		return refuse("provided IP is already allocated")
	default:
		return nil
	}
}

func (a allocator) assignNodePorts(spec *corev1.ServiceSpec) (problems field.ErrorList) {
	if !mayHaveNodePorts(spec) {
		return nil
	}

	for i := range spec.Ports {
		port := &spec.Ports[i]
		if port.NodePort == 0 && !needsNodePorts(spec) {
			continue
		}

		// One port under two protocols gets one node port.
		for _, twin := range spec.Ports {
			if port.NodePort == 0 && twin.Port == port.Port && twin.Protocol != port.Protocol {
				port.NodePort = twin.NodePort
			}
		}

		path := field.NewPath("spec", "ports").Index(i).Child("nodePort")
		problems = append(problems, a.assignNodePort(path, &port.NodePort, spec)...)
	}

	if needsHealthCheckPort(spec) {
		path := field.NewPath("spec", "healthCheckNodePort")
		problems = append(problems, a.assignNodePort(path, &spec.HealthCheckNodePort, spec)...)

		if slices.Contains(nodePortsOf(spec), spec.HealthCheckNodePort) {
			problems = append(problems, field.Invalid(path, spec.HealthCheckNodePort, portTaken))
		}
	}

	return problems
}

const portTaken = "provided port is already allocated"

// assignNodePort checks the number that a field of spec asks for, or picks one if it asks for none.
func (a allocator) assignNodePort(path *field.Path, number *int32, spec *corev1.ServiceSpec) field.ErrorList {
	switch {
	case *number == 0:
		if *number = a.pick(&nodePorts, append(nodePortsOf(spec), spec.HealthCheckNodePort)); *number == 0 {
			return field.ErrorList{field.Forbidden(path, "failed to allocate a nodePort: range is full")}
		}
	case !nodePorts.contains(*number):
		return field.ErrorList{field.Invalid(path, *number, fmt.Sprintf(
			"provided port is not in the valid range. The range of valid ports is %d-%d", nodePorts.first, nodePorts.last))}
	case a.taken(&nodePorts, *number):
		return field.ErrorList{field.Invalid(path, *number, portTaken)}
	}

	return nil
}
