package core_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

func nodePortService(name string, ports int) string {
	entries := make([]string, ports)
	for i := range entries {
		entries[i] = fmt.Sprintf("{name: p%d, port: %d}", i, i+1)
	}

	return fmt.Sprintf("{metadata: {name: %s}, spec: {type: NodePort, ports: [%s]}}", name, strings.Join(entries, ","))
}

func TestAllocationsAreUniqueUntilTheRangeIsFull(t *testing.T) {
	const services, portsEach = 173, 16 // 2,768 node ports in all

	world, namespaces := newWorld(t), []string{"default", "argocd"}

	for i := range services {
		world.Must(world.Create("services", namespaces[i%2], nodePortService(fmt.Sprint("s", i), portsEach)))
	}

	network, addresses, ports := netip.MustParsePrefix("10.96.0.0/12"), map[string]bool{}, map[int64]bool{}

	for record := range world.Scan(kinds.Query{Scope: events.Scope{Resource: "services"}}) {
		if address := record.Get("spec.clusterIP").Str; network.Contains(netip.MustParseAddr(address)) {
			addresses[address] = true
		}

		for _, port := range record.Get("spec.ports.#.nodePort").Array() {
			if 30000 <= port.Int() && port.Int() <= 32767 {
				ports[port.Int()] = true
			}
		}
	}

	if len(addresses) != services || len(ports) != services*portsEach {
		t.Fatalf("%d services have %d distinct addresses and %d distinct ports in range", services, len(addresses), len(ports))
	}

	if err := world.Create("services", "default", nodePortService("late", 3)).Err; !apierrors.IsInvalid(err) ||
		!strings.Contains(err.Error(), "range is full") {
		t.Fatalf("with no port left, a create gave %v", err)
	}

	world.Must(world.Delete(events.Key{Resource: "services", Namespace: "default", Name: "s0"}))
	world.Must(world.Create("services", "default", nodePortService("late", portsEach)))
}

func TestHealthCheckPortIsAllocatedAndKept(t *testing.T) {
	const body = "{metadata: {name: a}, spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}}"

	world, key := newWorld(t), events.Key{Resource: "services", Namespace: "default", Name: "a"}
	world.Must(world.Replace(key, body))

	first := world.Get(key).Get("spec")
	if check := first.Get("healthCheckNodePort").Int(); check < 30000 || check == first.Get("ports.0.nodePort").Int() {
		t.Errorf("the health check has no port of its own: %s", first.Raw)
	}

	world.Must(world.Replace(key, body))

	if second := world.Get(key).Get("spec"); second.Raw != first.Raw {
		t.Errorf("the same replace changed the spec from\n%s to\n%s", first.Raw, second.Raw)
	}
}
