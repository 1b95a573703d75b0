package cluster

import (
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/agent/health"
	"github.com/decklog/decklog/services/agent/manifest"
)

// Node is what is remembered of every object. Its slices and its health are shared, and must not be changed.
type Node struct {
	Key             manifest.Key
	Version         string
	UID             types.UID
	ResourceVersion string
	Parents         []Parent
	Health          *message.Health
	// Images are those of a pod.
	Images []string
	// URLs are where an Ingress or a Route leads, and the links in annotations.
	URLs    []string
	Created time.Time
}

// Parent is an owner reference.
type Parent struct {
	Key     manifest.Key
	Version string
	UID     types.UID
}

// Tree returns the objects at some keys and their descendants, in the order of their keys.
func (c *Cluster) Tree(roots []manifest.Key) []Node {
	c.cache.mutex.RLock()
	defer c.cache.mutex.RUnlock()

	return c.cache.tree(slices.Clone(roots))
}

// Orphans returns the objects in a namespace that no application has or wants, and that have no owner. What Kubernetes
// puts there itself is left out.
func (c *Cluster) Orphans(namespace string) (orphans []Node) {
	c.cache.mutex.RLock()
	defer c.cache.mutex.RUnlock()

	for key := range c.cache.byNamespace[namespace] {
		e := c.cache.entries[key]
		if namespace != "" && e.owner == "" && len(e.Parents) == 0 && len(c.cache.wishers[key]) == 0 &&
			!isFurniture(key) && !covers(noisy, key.GroupKind) {
			orphans = append(orphans, e.Node)
		}
	}

	slices.SortFunc(orphans, byKey)

	return orphans
}

// IsShared reports whether a namespace holds objects of an application other than the instance, in any installation.
func (c *Cluster) IsShared(namespace, instance string) bool {
	c.cache.mutex.RLock()
	defer c.cache.mutex.RUnlock()

	for key := range c.cache.byNamespace[namespace] {
		if e := c.cache.entries[key]; e.claimed && e.owner != instance {
			return true
		}
	}

	return false
}

func byKey(a, b Node) int { return a.Key.Compare(b.Key) }

func isFurniture(key manifest.Key) bool {
	return key.Group == "" && (key.Kind == "ServiceAccount" && key.Name == "default" ||
		key.Kind == "ConfigMap" && key.Name == "kube-root-ca.crt" ||
		key.Kind == "Service" && key.Namespace == "default" && key.Name == "kubernetes")
}

func (c *cache) tree(pending []manifest.Key) []Node {
	found := map[manifest.Key]Node{}

	for ; len(pending) > 0; pending = pending[1:] {
		e := c.entries[pending[0]]
		if _, visited := found[pending[0]]; visited || e == nil {
			continue
		}

		node := e.Node
		node.Parents = slices.Clone(node.Parents)

		for i, reference := range node.Parents {
			if parent := c.parentOf(reference); parent != nil {
				node.Parents[i].Key = parent.Key
			}
		}

		found[e.Key] = node

		// An owner reference cannot lead into another namespace.
		for child := range c.byParent[e.UID] {
			if e.Key.Namespace == "" || e.Key.Namespace == child.Namespace {
				pending = append(pending, child)
			}
		}
	}

	return slices.SortedFunc(maps.Values(found), byKey)
}

// parentOf looks in the child's namespace and then outside any, since a reference does not say which.
func (c *cache) parentOf(reference Parent) *entry {
	key := reference.Key

	for _, key.Namespace = range []string{key.Namespace, ""} {
		if e := c.entries[key]; e != nil && e.UID == reference.UID {
			return e
		}
	}

	return nil
}

func nodeOf(object *manifest.Object) Node {
	node := Node{
		Key: manifest.KeyOf(object), Version: object.GroupVersionKind().Version, UID: object.GetUID(),
		ResourceVersion: object.GetResourceVersion(), Health: health.Of(object), URLs: urlsOf(object),
		Created: object.GetCreationTimestamp().Time,
	}

	for _, owner := range object.GetOwnerReferences() {
		kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind)
		key := manifest.Key{GroupKind: kind.GroupKind(), Namespace: node.Key.Namespace, Name: owner.Name}
		node.Parents = append(node.Parents, Parent{Key: key, Version: kind.Version, UID: owner.UID})
	}

	if node.Key.GroupKind == (schema.GroupKind{Kind: "Pod"}) {
		for _, list := range []string{"initContainers", "containers"} {
			for _, container := range listAt(object.Object, "spec", list) {
				node.Images = append(node.Images, textAt(container, "image"))
			}
		}
	}

	return node
}

func urlsOf(object *manifest.Object) (urls []string) {
	for name, link := range object.GetAnnotations() {
		// A page may show these as links, so no other scheme will do.
		if strings.HasPrefix(name, "link.argocd.argoproj.io/") &&
			(strings.HasPrefix(link, "https://") || strings.HasPrefix(link, "http://")) {
			urls = append(urls, link)
		}
	}

	add := func(secure bool, host, path string) {
		scheme := "http://"
		if secure {
			scheme = "https://"
		}

		if host != "" && manifest.Annotation(object, "argocd.argoproj.io/ignore-default-links") != "true" {
			urls = append(urls, scheme+host+strings.TrimSuffix(path, "*"))
		}
	}

	switch spec := valueAt(object.Object, "spec"); object.GroupVersionKind().GroupKind().String() {
	case "Route.route.openshift.io":
		add(valueAt(spec, "tls") != nil, textAt(spec, "host"), textAt(spec, "path"))
	case "Ingress.networking.k8s.io":
		for _, rule := range listAt(spec, "rules") {
			for _, path := range listAt(rule, "http", "paths") {
				add(hasCertificate(spec, textAt(rule, "host")), textAt(rule, "host"), textAt(path, "path"))
			}
		}
	}

	slices.Sort(urls)

	return slices.Compact(urls)
}

func hasCertificate(ingressSpec any, host string) bool {
	_, domain, _ := strings.Cut(host, ".")

	return slices.ContainsFunc(listAt(ingressSpec, "tls"), func(tls any) bool {
		hosts := listAt(tls, "hosts")

		return len(hosts) == 0 || slices.Contains(hosts, any(host)) || slices.Contains(hosts, any("*."+domain))
	})
}

func valueAt(value any, path ...string) any {
	members, _ := value.(map[string]any)
	value, _, _ = unstructured.NestedFieldNoCopy(members, path...)

	return value
}

func textAt(value any, path ...string) string {
	text, _ := valueAt(value, path...).(string)

	return text
}

func listAt(value any, path ...string) []any {
	list, _ := valueAt(value, path...).([]any)

	return list
}
