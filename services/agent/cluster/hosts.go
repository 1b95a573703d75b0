package cluster

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/decklog/decklog/services/agent/manifest"
)

// HostsOf returns those that an object has rules for, if it is an Ingress.
func HostsOf(object *manifest.Object) (hosts []string) {
	if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}) {
		return nil
	}

	for _, rule := range listAt(object.Object, "spec", "rules") {
		hosts = append(hosts, textAt(rule, "host"))
	}

	return hosts
}

// IngressFor finds one outside a namespace that has a rule for exactly this host.
func (c *Cluster) IngressFor(host, outside string) (ingress manifest.Key, found bool) {
	c.cache.mutex.RLock()
	defer c.cache.mutex.RUnlock()

	for key := range c.cache.byHost[host] {
		if key.Namespace != outside {
			return key, true
		}
	}

	return manifest.Key{}, false
}
