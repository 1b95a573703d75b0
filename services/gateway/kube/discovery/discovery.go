// Package discovery tells clients which groups, versions and resources are served. Its documents are small and
// need no schema, so they are made for each request and can never be stale.
package discovery

import (
	"net/http"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

const (
	plainType = runtime.ContentTypeJSON
	// The two versions of the aggregated form differ in nothing but their names.
	aggregatedType     = plainType + ";g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	aggregatedBetaType = plainType + ";g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList"
)

// Serve answers a GET of /api, /api/VERSION, /apis, /apis/GROUP or /apis/GROUP/VERSION. If it returns an error,
// it has written nothing.
func Serve(w http.ResponseWriter, r *http.Request, served []*kinds.Kind) error {
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")

	offered := []string{plainType}
	if len(path) == 1 {
		offered = append(offered, aggregatedType, aggregatedBetaType)
	}

	mediaType, unacceptable := offer.Choose(r, offered...)

	var document runtime.Object

	switch core := path[0] == "api"; {
	case !core && path[0] != "apis":
	case len(path) == 1:
		document = root(served, core, mediaType, r.Host)
	case core && len(path) == 2:
		document = versionDocument(served, "", path[1])
	case core || path[1] == "":
	case len(path) == 2:
		document = groupDocument(served, path[1])
	case len(path) == 3:
		document = versionDocument(served, path[1], path[2])
	}

	if document == nil {
		return offer.NotFound()
	}

	if unacceptable != nil {
		return unacceptable
	}

	return send(w, r, mediaType, document)
}

func send(w http.ResponseWriter, r *http.Request, mediaType string, document runtime.Object) error {
	encoded, err := offer.JSON(mediaType, document)
	if err != nil {
		return err
	}

	encoded.Send(w, r)

	return nil
}

// root lists either the core group or all the others.
func root(served []*kinds.Kind, core bool, mediaType, host string) runtime.Object {
	groups := describeGroups(served, func(group string) bool { return (group == "") == core })

	switch {
	case mediaType == aggregatedType:
		return aggregated("v2", groups)
	case mediaType == aggregatedBetaType:
		return aggregated("v2beta1", groups)
	case core:
		return coreVersions(groups, host)
	default:
		return groupList(groups)
	}
}

func aggregated(version string, groups []apidiscovery.APIGroupDiscovery) runtime.Object {
	return &apidiscovery.APIGroupDiscoveryList{
		TypeMeta: metav1.TypeMeta{APIVersion: apidiscovery.GroupName + "/" + version, Kind: "APIGroupDiscoveryList"},
		Items:    groups,
	}
}

func groupDocument(served []*kinds.Kind, name string) runtime.Object {
	groups := describeGroups(served, func(group string) bool { return group == name })
	if len(groups) == 0 {
		return nil
	}

	group := plainGroup(groups[0])
	group.APIVersion, group.Kind = "v1", "APIGroup"

	return &group
}

func versionDocument(served []*kinds.Kind, groupName, versionName string) runtime.Object {
	for _, group := range describeGroups(served, func(group string) bool { return group == groupName }) {
		for _, version := range group.Versions {
			if version.Version == versionName {
				return resourceList(groupName, version)
			}
		}
	}

	return nil
}
