// Package catalog lists the kinds that are built into decklog.
package catalog

import (
	"slices"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/apps"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/core"
	"github.com/decklog/decklog/kinds/custom"
	"github.com/decklog/decklog/kinds/erasure"
	"github.com/decklog/decklog/kinds/harness"
	"github.com/decklog/decklog/kinds/initial"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/authorization"
	"github.com/decklog/decklog/kinds/openshift/build"
	"github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/deploy"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/openshift/legacy"
	"github.com/decklog/decklog/kinds/openshift/network"
	"github.com/decklog/decklog/kinds/openshift/oauth"
	"github.com/decklog/decklog/kinds/openshift/project"
	"github.com/decklog/decklog/kinds/openshift/route"
	"github.com/decklog/decklog/kinds/openshift/template"
	"github.com/decklog/decklog/kinds/openshift/user"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/kinds/recovery"
	"github.com/decklog/decklog/kinds/review"
)

// New returns a registry of every built-in kind, Namespace first. Clients resolve a name such as "rolebindings" to
// the first group that has it, so RBAC comes before its OpenShift views, and images before their settings.
func New() *kinds.Registry {
	builtIn := slices.Concat(
		core.Kinds(argocd.IndexSecret), apps.Kinds(), custom.Kinds(), harness.ServeApplications(argocd.Kinds()),
		rbac.Kinds(), review.Kinds(), erasure.Kinds(), recovery.Kinds(), initial.Kinds(),
		user.Kinds(), oauth.Kinds(), project.Kinds(), authorization.Kinds(),
		build.Kinds(), deploy.Kinds(), attachment.Kinds(),
		image.Kinds(), config.Kinds(),
		route.Kinds(), network.Kinds(), harness.Kinds(),
	)

	return kinds.NewRegistry(append(builtIn, template.Kinds(builtIn...)...)...).WithLegacy(legacy.Form{})
}
