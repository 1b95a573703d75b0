package discovery

import (
	"net/http"
	"slices"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/services/gateway/kube/discovery/offer"
)

// ServeLegacy answers a GET of /oapi or /oapi/v1, where the given kinds are served as if they were of one group
// without a name. If it returns an error, it has written nothing.
func ServeLegacy(w http.ResponseWriter, r *http.Request, served []*kinds.Kind) error {
	if _, err := offer.Choose(r, plainType); err != nil {
		return err
	}

	versions := describeVersions(slices.Clone(served))

	if strings.TrimSuffix(r.URL.Path, "/") != legacy.Prefix {
		return send(w, r, plainType, coreVersions([]apidiscovery.APIGroupDiscovery{{Versions: versions}}, r.Host))
	}

	list := resourceList("", versions[0])

	for i := range list.APIResources {
		if resource := &list.APIResources[i]; strings.HasSuffix(resource.Group, kinds.OpenShiftSuffix) {
			resource.Group, resource.Version = "", ""
		}
	}

	return send(w, r, plainType, list)
}
