// Package legacy converts between the objects of the *.openshift.io groups and the form that they had under
// /oapi/v1, before there were groups. Only the modern form is stored.
//
// The legacy form has plain "v1" as its apiVersion, a selfLink, and a few fields that have since been dropped. It
// keeps every modern field too, so that a client which reads, changes and writes an object loses nothing.
package legacy

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	// Version is the apiVersion of every object.
	Version = "v1"
	// Prefix begins every path.
	Prefix = "/oapi/" + Version
)

// The annotations in which a stored object keeps what its own type has no field for.
const (
	percentAnnotation = "decklog/update-percent"
	// RulesAnnotation holds those of a role's rules that RBAC has no form for, as they were written.
	RulesAnnotation = "decklog/openshift-rules"
)

var keptBeside = map[string]string{
	"deploymentconfigs.apps.openshift.io": percentAnnotation, rbac.Roles: RulesAnnotation, rbac.ClusterRoles: RulesAnnotation,
}

// Form implements [kinds.LegacyForm].
type Form struct{}

// Show returns an object in the legacy form, without a selfLink.
func (Form) Show(kind *kinds.Kind, object *kinds.Object) (*kinds.Object, error) {
	modern, err := object.JSON()
	if err != nil {
		return nil, err
	}

	shown, err := kind.Decode(&kinds.Record{JSON: JSON(modern)})
	if err != nil {
		return nil, err
	}

	shown.APIVersion = APIVersion(kind)

	return shown, nil
}

// Preserve has a replace by a client that knows nothing of those annotations keep them.
func (Form) Preserve(kind *kinds.Kind, object, old *kinds.Object) {
	name, keeps := keptBeside[kind.Resource()]
	if keeps && metav1.HasAnnotation(old.ObjectMeta, name) && !metav1.HasAnnotation(object.ObjectMeta, name) {
		metav1.SetMetaDataAnnotation(&object.ObjectMeta, name, old.Annotations[name])
	}
}

// APIVersion returns what an object of a kind states. A Scale, for one, is not OpenShift's and keeps its own.
func APIVersion(kind *kinds.Kind) string {
	if kind.HasLegacyPath() {
		return Version
	}

	return kind.APIVersion()
}

// RequiresVersion reports whether a replace must name a resourceVersion.
func (Form) RequiresVersion(kind *kinds.Kind) bool {
	return kind.HasLegacyPath() && kind.Kind != "Route" && kind.Kind != "ImageStreamTag"
}

// Status returns a status that names its object without a group.
func Status(status metav1.Status) metav1.Status {
	if status.Details == nil || !strings.HasSuffix(status.Details.Group, kinds.OpenShiftSuffix) {
		return status
	}

	details := *status.Details
	status.Message = strings.Replace(status.Message, details.Kind+"."+details.Group, details.Kind, 1)
	details.Group, status.Details = "", &details

	return status
}
