package discovery

import (
	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func coreVersions(core []apidiscovery.APIGroupDiscovery, host string) *metav1.APIVersions {
	versions := &metav1.APIVersions{
		TypeMeta: metav1.TypeMeta{Kind: "APIVersions"},
		Versions: []string{},
		// Generated clients insist on this field. The address by which the client came is one that works for it.
		ServerAddressByClientCIDRs: []metav1.ServerAddressByClientCIDR{{ClientCIDR: "0.0.0.0/0", ServerAddress: host}},
	}

	for _, group := range core {
		for _, version := range group.Versions {
			versions.Versions = append(versions.Versions, version.Version)
		}
	}

	return versions
}

func groupList(groups []apidiscovery.APIGroupDiscovery) *metav1.APIGroupList {
	list := &metav1.APIGroupList{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIGroupList"},
		Groups:   make([]metav1.APIGroup, len(groups)),
	}

	for i, group := range groups {
		list.Groups[i] = plainGroup(group)
	}

	return list
}

func plainGroup(group apidiscovery.APIGroupDiscovery) metav1.APIGroup {
	versions := make([]metav1.GroupVersionForDiscovery, len(group.Versions))
	for i, version := range group.Versions {
		versions[i] = metav1.GroupVersionForDiscovery{
			GroupVersion: group.Name + "/" + version.Version, Version: version.Version,
		}
	}

	return metav1.APIGroup{Name: group.Name, Versions: versions, PreferredVersion: versions[0]}
}

func resourceList(group string, version apidiscovery.APIVersionDiscovery) *metav1.APIResourceList {
	list := &metav1.APIResourceList{
		TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
		GroupVersion: schema.GroupVersion{Group: group, Version: version.Version}.String(),
	}

	for _, resource := range version.Resources {
		namespaced := resource.Scope == apidiscovery.ScopeNamespace
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name:         resource.Resource,
			SingularName: resource.SingularResource,
			Namespaced:   namespaced,
			Kind:         resource.ResponseKind.Kind,
			Verbs:        resource.Verbs,
			ShortNames:   resource.ShortNames,
			Categories:   resource.Categories,
		})

		for _, subresource := range resource.Subresources {
			shows := subresource.ResponseKind
			entry := metav1.APIResource{
				Name:       resource.Resource + "/" + subresource.Subresource,
				Namespaced: namespaced,
				Kind:       shows.Kind,
				Verbs:      subresource.Verbs,
			}

			if shows.Group != group || shows.Version != version.Version {
				entry.Group, entry.Version = shows.Group, shows.Version
			}

			list.APIResources = append(list.APIResources, entry)
		}
	}

	return list
}
