package attachment

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/decklog/decklog/kinds"
)

// The resources of a project that its agent is sent.
const (
	Accounts    = "serviceaccounts"
	ConfigMaps  = "configmaps"
	Secrets     = "secrets"
	Claims      = "persistentvolumeclaims"
	Services    = "services"
	Controllers = "replicationcontrollers"
	Routes      = "routes.route.openshift.io"
)

// Resources lists them, each before those that may need it.
var Resources = []string{Accounts, ConfigMaps, Secrets, Claims, Services, Controllers, Routes}

// IsSent reports whether the agent of a control namespace is sent an object because of an attachment. Once that is being
// deleted, the agent has only it and its project's Namespace, by which it tells a detached project from a deleted one.
func IsSent(view kinds.View, controlNamespace string, record *kinds.Record) bool {
	switch key := record.Key; {
	case key.Resource == Attachments:
		return kinds.Parsed[Attachment](record).Spec.ControlNamespace == controlNamespace
	case key.Resource == namespaces:
		found := view.Get(Key(key.Name))

		return found != nil && IsSent(view, controlNamespace, found) &&
			kinds.Parsed[Attachment](found).Spec.ProjectUID == record.UID
	case !slices.Contains(Resources, key.Resource):
		return false
	default:
		found, attached := Of(view, key.Namespace)

		// A token that lets its holder into decklog has no business in another cluster.
		return attached && found.Spec.ControlNamespace == controlNamespace &&
			(key.Resource != Secrets || record.Get("type").Str != string(corev1.SecretTypeServiceAccountToken))
	}
}
