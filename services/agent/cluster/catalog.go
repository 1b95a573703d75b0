package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/decklog/decklog/services/agent/manifest"
)

// ErrUnknownKind means that a cluster does not serve a kind, or not in the version that was asked for.
var ErrUnknownKind = errors.New("the cluster does not serve this kind")

var apiService = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}

// catalog is what a cluster serves. It never changes.
type catalog struct {
	begun       time.Time
	version     string
	apiVersions []string
	kinds       map[schema.GroupKind]*kind
	// silent are the groups that did not answer, and may have kinds that are not listed.
	silent map[string]bool
}

type kind struct {
	// resource is in the preferred version.
	resource              schema.GroupVersionResource
	versions              []string
	namespaced, watchable bool
}

// in returns the resource in a version, or in the preferred one if that is not served.
func (k *kind) in(version string) schema.GroupVersionResource {
	if slices.Contains(k.versions, version) {
		return k.resource.GroupResource().WithVersion(version)
	}

	return k.resource
}

// Version returns the server's, such as v1.34.1.
func (c *Cluster) Version() string { return c.catalog.Load().version }

// APIVersions returns each GROUP/VERSION and GROUP/VERSION/KIND that is served, as Helm wants them. It must not be changed.
func (c *Cluster) APIVersions() []string { return c.catalog.Load().apiVersions }

// Namespaced returns the scope of a kind, if the cluster knows it.
func (c *Cluster) Namespaced(kind schema.GroupKind) (namespaced, known bool) {
	found := c.catalog.Load().kinds[kind]

	return found != nil && found.namespaced, found != nil
}

// survey makes sure of a catalog that was begun no earlier than notBefore, and of the watches that it calls for.
func (c *Cluster) survey(notBefore time.Time) error {
	c.surveying.Lock()
	defer c.surveying.Unlock()

	old := c.catalog.Load()
	if !old.begun.Before(notBefore) {
		return nil
	}

	next := &catalog{begun: time.Now(), kinds: map[schema.GroupKind]*kind{}, silent: map[string]bool{}}

	version, err := c.discovery.ServerVersion()
	if err != nil {
		return err
	}

	groups, lists, err := c.discovery.ServerGroupsAndResources()

	failed, partial := discovery.GroupDiscoveryFailedErrorGroups(err)
	if err != nil && !partial {
		return err
	}

	for groupVersion := range failed {
		next.silent[groupVersion.Group] = true
	}

	next.version = version.GitVersion
	next.fill(groups, lists, old)

	c.catalog.Store(next)
	c.adjustFeeds()

	if !slices.Equal(old.apiVersions, next.apiVersions) || !maps.Equal(old.silent, next.silent) {
		c.cache.tellWishers(func(key manifest.Key) bool {
			return (old.kinds[key.GroupKind] == nil) != (next.kinds[key.GroupKind] == nil) ||
				old.silent[key.Group] != next.silent[key.Group]
		})
	}

	return nil
}

func (c *catalog) fill(groups []*metav1.APIGroup, lists []*metav1.APIResourceList, old *catalog) {
	preferred := map[string]bool{}
	for _, group := range groups {
		preferred[group.PreferredVersion.GroupVersion] = true
	}

	for _, list := range lists {
		groupVersion, err := schema.ParseGroupVersion(list.GroupVersion)
		if err != nil {
			continue
		}

		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				c.add(groupVersion, &resource, preferred[list.GroupVersion])
			}
		}
	}

	// An API that is down has not gone away.
	for name, known := range old.kinds {
		if c.silent[name.Group] && c.kinds[name] == nil {
			c.kinds[name] = known
		}
	}

	for name, known := range c.kinds {
		for _, version := range known.versions {
			groupVersion := name.WithVersion(version).GroupVersion().String()
			c.apiVersions = append(c.apiVersions, groupVersion, groupVersion+"/"+name.Kind)
		}
	}

	slices.Sort(c.apiVersions)
	c.apiVersions = slices.Clip(slices.Compact(c.apiVersions))
}

func (c *catalog) add(groupVersion schema.GroupVersion, resource *metav1.APIResource, preferred bool) {
	name := groupVersion.WithKind(resource.Kind).GroupKind()

	known := c.kinds[name]
	if known == nil {
		known, preferred = &kind{}, true
		c.kinds[name] = known
	}

	// OpenShift serves Template as processedtemplates too, where nothing is stored.
	if slices.Contains(known.versions, groupVersion.Version) {
		preferred = preferred && slices.Contains(resource.Verbs, "list")
	} else {
		known.versions = append(known.versions, groupVersion.Version)
	}

	if preferred {
		known.resource, known.namespaced = groupVersion.WithResource(resource.Name), resource.Namespaced
		known.watchable = slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "watch")
	}
}

// kindToRead returns nil for a kind that the cluster is known not to serve.
func (c *Cluster) kindToRead(name schema.GroupKind) (*kind, error) {
	if known := c.catalog.Load().kinds[name]; known != nil {
		return known, nil
	}

	if err := c.survey(time.Unix(0, max(c.redefined.Load(), time.Now().Add(-settling).UnixNano()))); err != nil {
		return nil, err
	}

	current := c.catalog.Load()
	if current.kinds[name] == nil && current.silent[name.Group] {
		return nil, fmt.Errorf("the cluster's API for %s does not answer", name.Group)
	}

	return current.kinds[name], nil
}

// kindToWrite waits for a kind whose definition may only just have been applied.
func (c *Cluster) kindToWrite(ctx context.Context, name schema.GroupVersionKind, wait bool) (*kind, error) {
	for surveyed := false; ; surveyed = true {
		if known := c.catalog.Load().kinds[name.GroupKind()]; known != nil && slices.Contains(known.versions, name.Version) {
			return known, nil
		}

		if surveyed && (!wait || !c.isSettling() || !pause(ctx, surveyGap)) {
			return nil, fmt.Errorf("%s in %s: %w; is its CustomResourceDefinition installed?",
				name.Kind, name.GroupVersion(), ErrUnknownKind)
		}

		if err := c.survey(time.Now()); err != nil {
			return nil, err
		}
	}
}

// noteChange has the catalog follow the objects that define it.
func (c *Cluster) noteChange(changed schema.GroupKind) {
	if changed == manifest.Definition || changed == apiService {
		c.redefined.Store(time.Now().UnixNano())
		c.doubt()
	}
}
