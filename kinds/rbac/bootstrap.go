package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// Administrator is the user that the data directory's credentials belong to.
const Administrator = "admin"

// BuilderRole lets `decklog builder` claim builds over its link, and use what those that it holds name. It opens no API.
const BuilderRole = "system:build-runner"

const (
	read  = "get list watch"
	write = "create update patch delete deletecollection"

	openShiftPolicy = "authorization.openshift.io"
	projectGroup    = "project.openshift.io"
	appsGroup       = "apps.openshift.io"
	buildGroup      = "build.openshift.io"
	imageGroup      = "image.openshift.io"
	routeGroup      = "route.openshift.io"
	templateGroup   = "template.openshift.io"
	harnessGroup    = "harness.decklog.io"
)

// rule takes its verbs and its resources as words.
func rule(verbs, group, resources string, names ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		Verbs: strings.Fields(verbs), APIGroups: []string{group}, Resources: strings.Fields(resources), ResourceNames: names,
	}
}

// onContents grants verbs on what the members of a project work with, Secrets aside.
func onContents(verbs string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(verbs, "", "configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale "+
			"serviceaccounts services"),
		rule(verbs, "apps", "deployments deployments/scale"),
		rule(verbs, "argoproj.io", "applications"),
		rule(verbs, "coordination.k8s.io", "leases"),
		rule(verbs, appsGroup, "deploymentconfigs deploymentconfigs/scale"),
		rule(verbs, buildGroup, "buildconfigs builds"),
		rule(verbs, imageGroup, "imagestreamimages imagestreammappings imagestreams imagestreamtags imagetags"),
		rule(verbs, routeGroup, "routes"),
		rule(verbs, templateGroup, "processedtemplates templates"),
	}
}

var (
	selfRules = []rbacv1.PolicyRule{
		rule("get", "user.openshift.io", "users", "~"),
		rule("create", "authentication.k8s.io", "selfsubjectreviews"),
	}
	selfReviewRules = []rbacv1.PolicyRule{
		rule("create", "authorization.k8s.io", "selfsubjectaccessreviews selfsubjectrulesreviews"),
		rule("create", openShiftPolicy, "selfsubjectrulesreviews"),
	}
	projectListRules = []rbacv1.PolicyRule{rule("list watch", projectGroup, "projects")}
	discoveryRules   = []rbacv1.PolicyRule{{
		Verbs: []string{"get"}, NonResourceURLs: []string{"/api", "/api/*", "/apis", "/apis/*", "/oapi", "/oapi/*", "/openapi/*"},
	}}

	basicRules = slices.Concat(selfRules, selfReviewRules, projectListRules, []rbacv1.PolicyRule{
		rule("list", projectGroup, "projectrequests"),
		rule(read, rbacv1.GroupName, "clusterroles"),
		rule("get list", openShiftPolicy, "clusterroles"),
		rule(read+" delete", "oauth.openshift.io", "useroauthaccesstokens"),
	})

	viewRules = append(onContents(read),
		rule(read, "", "endpoints limitranges pods resourcequotas "+
			"persistentvolumeclaims/status replicationcontrollers/status services/status"),
		rule(read, "apps", "replicasets deployments/status"),
		rule(read, "discovery.k8s.io", "endpointslices"),
		rule(read, "argoproj.io", "appprojects"),
		rule("get", "argoproj.io", "clusters repositories"),
		rule(read, harnessGroup, "agents clusters organizations projectmappings projects repositories"),
		rule(read, appsGroup, "deploymentconfigs/log deploymentconfigs/status"),
		rule("get", appsGroup, "generatedeploymentconfigs"),
		rule(read, buildGroup, "builds/log"),
		rule(read, imageGroup, "imagestreams/status"),
		rule(read, routeGroup, "routes/status"),
		rule("get", "", "namespaces namespaces/status"),
		rule("get", projectGroup, "projects"),
	)

	editRules = slices.Concat(viewRules, onContents(write), deployRules, buildRules, []rbacv1.PolicyRule{
		rule(read+" "+write, "", "secrets"),
		rule("sync", "argoproj.io", "applications"),
		rule("create update patch delete", harnessGroup, "agents clusters repositories"),
		rule("get create update delete", "argoproj.io", "clusters repositories writerepositories"),
		rule("create", "", "serviceaccounts/token"),
		rule("impersonate", "", "serviceaccounts"),
		rule("create", imageGroup, "imagestreamimports"),
		rule("create", appsGroup, "deploymentconfigrollbacks deploymentconfigs/instantiate deploymentconfigs/rollback"),
		rule("create", buildGroup, "buildconfigs/instantiate buildconfigs/instantiatebinary builds/clone"),
	})

	localReviewRules = []rbacv1.PolicyRule{
		rule("create", "authorization.k8s.io", "localsubjectaccessreviews"),
		rule("create", openShiftPolicy, "localresourceaccessreviews localsubjectaccessreviews subjectrulesreviews"),
	}

	// The rules for images are those that a new project's service accounts are bound to.
	pullRules = []rbacv1.PolicyRule{rule("get", imageGroup, "imagestreams/layers")}
	pushRules = []rbacv1.PolicyRule{rule("get update", imageGroup, "imagestreams/layers")}

	reportRules = []rbacv1.PolicyRule{rule(read, buildGroup, "builds"), rule("update", buildGroup, "builds/details")}
	deployRules = []rbacv1.PolicyRule{
		rule(read+" update", "", "replicationcontrollers replicationcontrollers/scale"),
		rule("get create", "", "replicationcontrollers/artifacts"),
	}
	buildRules = []rbacv1.PolicyRule{
		rule(read+" update patch", buildGroup, "builds"), rule("get create", buildGroup, "builds/artifacts"),
		rule("update", buildGroup, "builds/details"),
		// A Custom build runs an image of its author's choice with the builder's powers, so it takes a role of its own.
		rule("create", buildGroup, "builds/docker builds/jenkinspipeline builds/source"),
	}

	adminRules = slices.Concat(editRules, onContents(kinds.HistoryVerb), localReviewRules, pushRules, []rbacv1.PolicyRule{
		rule(write+" "+kinds.HistoryVerb, "argoproj.io", "appprojects"),
		rule("override", "argoproj.io", "applications"),
		rule("create update patch delete", harnessGroup, "organizations projectmappings projects"),
		rule(kinds.HistoryVerb, harnessGroup, "agents clusters organizations projectmappings projects repositories"),
		rule(read+" "+write+" "+kinds.HistoryVerb, rbacv1.GroupName, "roles rolebindings"),
		rule(read+" "+write, openShiftPolicy, "roles rolebindings"),
		rule(read, openShiftPolicy, "policies policybindings"),
		rule("update patch delete", projectGroup, "projects"),
	})

	// A reader of the cluster sees no Secret, token or OAuth client.
	clusterReaderRules = slices.Concat(viewRules, localReviewRules, []rbacv1.PolicyRule{
		rule(read, "", "namespaces"),
		rule(read, "apiextensions.k8s.io", "customresourcedefinitions customresourcedefinitions/status"),
		rule(read, "config.openshift.io", "ingresses"),
		rule(read, "network.openshift.io", "clusternetworks hostsubnets netnamespaces"),
		rule(read, rbacv1.GroupName, "*"),
		rule(read, openShiftPolicy, "*"),
		rule(read, imageGroup, "images"),
		rule(read, "user.openshift.io", "users groups identities useridentitymappings"),
		rule("create", "authorization.k8s.io", "subjectaccessreviews"),
		rule("create", openShiftPolicy, "resourceaccessreviews subjectaccessreviews"),
	})
)

func initialRoles() []*kinds.Object {
	return append(slices.Concat(componentRoles(), agentRoles()),
		AdministratorRole(),
		clusterRole("cluster-reader", clusterReaderRules, "view"),
		clusterRole("admin", adminRules, "admin", "edit", "view"),
		clusterRole("edit", editRules, "edit", "view"),
		clusterRole("view", viewRules, "view"),
		clusterRole("basic-user", basicRules),
		clusterRole("self-provisioner", []rbacv1.PolicyRule{rule("create", projectGroup, "projectrequests")}),
		clusterRole("system:discovery", discoveryRules),
		clusterRole("system:image-puller", pullRules),
		clusterRole("system:image-builder", slices.Concat(pushRules, reportRules)),
		clusterRole("system:build-strategy-custom", []rbacv1.PolicyRule{rule("create", buildGroup, "builds/custom")}),
		clusterRole("system:deployer", deployRules),
		clusterRole("system:builder", buildRules),
		clusterRole(BuilderRole, []rbacv1.PolicyRule{rule("serve", buildGroup, "builders")}),
	)
}

func initialBindings() []*kinds.Object {
	return []*kinds.Object{
		AdministratorBinding(),
		Binding("", "cluster-readers", "cluster-reader", group("system:cluster-readers")),
		Binding("", "basic-users", "basic-user", group(Authenticated)),
		Binding("", "self-provisioners", "self-provisioner", group(AuthenticatedPeople)),
		Binding("", "system:discovery", "system:discovery", group(Authenticated)),
	}
}

// sharedViewer names the role and the binding that open the templates and images of one namespace to every user.
var sharedViewer = metav1.ObjectMeta{Namespace: "openshift", Name: "shared-resource-viewer"}

func sharedRole() []*kinds.Object {
	return []*kinds.Object{typed.Object(&rbacv1.Role{ObjectMeta: sharedViewer, Rules: []rbacv1.PolicyRule{
		rule(read, imageGroup, "imagestreamimages imagestreams imagestreamtags imagetags"),
		rule(read, templateGroup, "templates"),
	}})}
}

func sharedBinding() []*kinds.Object {
	return []*kinds.Object{typed.Object(&rbacv1.RoleBinding{
		ObjectMeta: sharedViewer,
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: sharedViewer.Name},
		Subjects:   []rbacv1.Subject{group(Authenticated)},
	})}
}

// AdministratorRole returns the cluster role that allows everything.
func AdministratorRole() *kinds.Object { return clusterRole("cluster-admin", everything) }

// AdministratorBinding returns the binding that gives that role to the [Administrator].
func AdministratorBinding() *kinds.Object {
	return Binding("", "cluster-admins", "cluster-admin",
		group("system:cluster-admins"), rbacv1.Subject{Kind: rbacv1.UserKind, Name: Administrator})
}

// clusterRole returns a role that also takes in those labelled for aggregation to the given ones, as the charts
// that bring definitions expect.
func clusterRole(name string, rules []rbacv1.PolicyRule, aggregates ...string) *kinds.Object {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}, Rules: rules}

	for _, target := range aggregates {
		typed.Fill(&role.AggregationRule, &rbacv1.AggregationRule{})
		role.AggregationRule.ClusterRoleSelectors = append(role.AggregationRule.ClusterRoleSelectors, metav1.LabelSelector{
			MatchLabels: map[string]string{rbacv1.GroupName + "/aggregate-to-" + target: "true"},
		})
	}

	return typed.Object(role)
}

// Binding returns a binding to a cluster role: in a namespace, or cluster-wide if that is empty.
func Binding(namespace, name, clusterRole string, subjects ...rbacv1.Subject) *kinds.Object {
	return typed.Object(&rbacv1.RoleBinding{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: clusterRole},
		Subjects:   subjects,
	})
}

func group(name string) rbacv1.Subject { return rbacv1.Subject{Kind: rbacv1.GroupKind, Name: name} }
