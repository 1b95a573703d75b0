package demo

import (
	"net/http"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/rbac"
)

const (
	applications = argo + "/applications"
	// shown is where Argo CD's API has them.
	shown = "/api/v1/applications/"

	storefront = "demo-storefront"
	invoices   = "demo-invoices"
	search     = "demo-search"
)

// deploy makes no application sync by itself, and their project admits only the demo's repository and namespaces.
func (p *play) deploy() {
	p.as(platform, "let the demo deploy to its own projects only").postf(argo+"/appprojects", `
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: demo}
spec:
  description: Made by decklog demo
  sourceRepos: [%q]
  destinations: [{name: in-cluster, namespace: %s}, {name: in-cluster, namespace: %s}]`, p.repositoryURL, Shop, Billing)

	for _, project := range []string{Shop, Billing} {
		p.as(platform, "open the project to decklog's own agent").
			postf("/apis/rbac.authorization.k8s.io/v1/namespaces/"+project+"/rolebindings", `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: %[1]s}
roleRef: {kind: ClusterRole, name: %[2]q}
subjects: [{kind: ServiceAccount, namespace: kube-system, name: %[1]s}]`, rbac.DestinationAccount, rbac.DestinationRole)
	}

	p.as(shopTeam, "expose the shop by hand, until it is in git").postf(namespaces+"/"+Shop+"/services", `
apiVersion: v1
kind: Service
metadata: {name: %s}
spec: {selector: {app: web}, ports: [{name: http, port: 80, targetPort: 8080}]}`, storefront)

	const application = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, labels: {team: %s}}
spec:
  project: demo
  source: {repoURL: %q, path: %s, targetRevision: %q}
  destination: {name: in-cluster, namespace: %s}`

	url, first := p.repositoryURL, p.repository.first
	p.as(shopTeam, "deploy the shop from git").
		postf(applications, application, storefront, "shop", url, "storefront", first, Shop)
	p.as(shopTeam, "add product search").postf(applications, application, search, "shop", url, "search", first, Shop)
	p.as(platform, "deploy invoicing").postf(applications, application, invoices, "billing", url, "invoices", first, Billing)

	obstacle := p.obstacle()
	if obstacle == "" {
		p.sync("first release", storefront, search, invoices)
	}
	p.as(releaseBot, "release gift cards").
		patchf(applications+"/"+storefront, `spec: {source: {targetRevision: %q}}`, p.repository.second)
	if obstacle != "" {
		p.tellf("Made three applications, and synced none: %s.", obstacle)
		return
	}
	p.sync("release gift cards", storefront)
	p.tellf("Made three applications. The agent synced them from git, and then a second release of %s.", storefront)
}

// obstacle says why the applications should not be synced, if there is a reason.
func (p *play) obstacle() string {
	status := p.await("the agent to compare "+storefront, shown+storefront, func(application gjson.Result) bool {
		return application.Get("status.conditions.0").Exists() || application.Get("status.resources.0").Exists()
	}).Get("status")

	switch {
	case status.Get(`conditions.#(type=="` + argocd.NoAgentCondition + `")`).Exists():
		return "no agent serves argocd"
	case status.Get("conditions.0").Exists():
		return "the agent says " + status.Get("conditions.0.message").Raw
	// The Service has just been made here, so an agent that does not see it would deploy to some real cluster.
	case status.Get(`resources.#(kind=="Service").health.status`).String() != "Healthy":
		return "the agent's in-cluster is not decklog itself"
	default:
		return ""
	}
}

func (p *play) sync(reason string, names ...string) {
	for _, name := range names {
		p.as(releaseBot, reason).postf(shown+name+"/sync", `{}`)
	}
	for _, name := range names {
		ended := p.await("the sync of "+name, applications+"/"+name, func(application gjson.Result) bool {
			return application.Get("status.operationState.finishedAt").Exists()
		}).Get("status.operationState")

		if ended.Get("phase").String() != "Succeeded" {
			p.failf("the sync of %s failed: %s", name, ended.Get("message").Raw)
		}
		p.await(name+" to be in sync", applications+"/"+name, has("status.sync.status", "Synced"))
	}
}

// deleteApplication returns the position before the deletion.
func (p *play) deleteApplication() string {
	const path = applications + "/" + search

	before := p.as(cleanupBot, "no release in this quarter").patchf(path, `metadata: {labels: {unused: "true"}}`)
	p.as(cleanupBot, "remove applications that are labelled unused").write(http.MethodDelete, path, "", nil)
	p.tellf("%s deleted the application %s, which is still needed.", cleanupBot, search)
	return before.Get("metadata.resourceVersion").String()
}
