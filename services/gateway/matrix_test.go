package gateway_test

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/services/servicetest"
)

// rank orders callers so that each may do whatever those below it may.
type rank int

const (
	anonymous rank = iota
	outsider
	viewer
	editor
	projectAdmin
	clusterAdmin
)

type rights struct{ read, write rank }

// inOwnProject says who may do what, to a resource and its subresources unless they are listed. It is written
// apart from the roles that it checks. Whatever it leaves out is the cluster administrator's alone, so a kind
// that is added later, and that a role opens to others, fails until it is entered here. Argo CD's repositories and
// clusters are no kinds, and that dialect's own tests try them as every caller.
var inOwnProject = map[string]rights{
	"configmaps":                      {viewer, editor},
	"events":                          {viewer, editor},
	"persistentvolumeclaims":          {viewer, editor},
	"replicationcontrollers":          {viewer, editor},
	"serviceaccounts":                 {viewer, editor},
	"services":                        {viewer, editor},
	"deployments.apps":                {viewer, editor},
	"leases.coordination.k8s.io":      {viewer, editor},
	"applications.argoproj.io":        {viewer, editor},
	"appprojects.argoproj.io":         {viewer, projectAdmin},
	"secrets":                         {editor, editor},
	"pods":                            {viewer, clusterAdmin},
	"endpoints":                       {viewer, clusterAdmin},
	"limitranges":                     {viewer, clusterAdmin},
	"resourcequotas":                  {viewer, clusterAdmin},
	"replicasets.apps":                {viewer, clusterAdmin},
	"endpointslices.discovery.k8s.io": {viewer, clusterAdmin},

	"deploymentconfigs.apps.openshift.io": {viewer, editor},

	"buildconfigs.build.openshift.io": {viewer, editor},
	"builds.build.openshift.io":       {viewer, editor},

	"routes.route.openshift.io":                {viewer, editor},
	"templates.template.openshift.io":          {viewer, editor},
	"processedtemplates.template.openshift.io": {write: editor},

	"imagestreams.image.openshift.io":        {viewer, editor},
	"imagestreamimages.image.openshift.io":   {viewer, editor},
	"imagestreamimports.image.openshift.io":  {write: editor},
	"imagestreammappings.image.openshift.io": {viewer, editor},
	"imagestreamtags.image.openshift.io":     {viewer, editor},
	"imagetags.image.openshift.io":           {viewer, editor},

	"organizations.harness.decklog.io":   {viewer, projectAdmin},
	"projects.harness.decklog.io":        {viewer, projectAdmin},
	"projectmappings.harness.decklog.io": {viewer, projectAdmin},
	"agents.harness.decklog.io":          {viewer, editor},
	"clusters.harness.decklog.io":        {viewer, editor},
	"repositories.harness.decklog.io":    {viewer, editor},

	"namespaces":                    {viewer, clusterAdmin},
	"projects.project.openshift.io": {viewer, projectAdmin},

	"roles.rbac.authorization.k8s.io":           {projectAdmin, projectAdmin},
	"rolebindings.rbac.authorization.k8s.io":    {projectAdmin, projectAdmin},
	"roles.authorization.openshift.io":          {projectAdmin, projectAdmin},
	"rolebindings.authorization.openshift.io":   {projectAdmin, projectAdmin},
	"policies.authorization.openshift.io":       {projectAdmin, clusterAdmin},
	"policybindings.authorization.openshift.io": {projectAdmin, clusterAdmin},

	"localsubjectaccessreviews.authorization.k8s.io":        {write: projectAdmin},
	"localsubjectaccessreviews.authorization.openshift.io":  {write: projectAdmin},
	"localresourceaccessreviews.authorization.openshift.io": {write: projectAdmin},
	"subjectrulesreviews.authorization.openshift.io":        {write: projectAdmin},
}

// forEveryone lists the verbs that any user has, whatever the project.
var forEveryone = map[string]string{
	"projects.project.openshift.io":                      "list watch",
	"projectrequests.project.openshift.io":               "list create",
	"clusterroles.rbac.authorization.k8s.io":             "get list watch",
	"clusterroles.authorization.openshift.io":            "get list",
	"useroauthaccesstokens.oauth.openshift.io":           "get list watch delete",
	"selfsubjectreviews.authentication.k8s.io":           "create",
	"selfsubjectaccessreviews.authorization.k8s.io":      "create",
	"selfsubjectrulesreviews.authorization.k8s.io":       "create",
	"selfsubjectrulesreviews.authorization.openshift.io": "create",
}

// attempt is one verb on one resource. It is a dry run, on an object that does not exist unless it is a namespace.
type attempt struct {
	kind                       *kinds.Kind
	verb, subresource, project string
}

func (a attempt) isNamed() bool {
	return a.subresource != "" || slices.Contains([]string{"get", "update", "patch", "delete"}, a.verb)
}

func (a attempt) isOffered() bool {
	if endpoint := a.kind.AllEndpoints()[a.subresource]; endpoint != nil {
		return slices.Contains(endpoint.Verbs, a.verb)
	}

	return a.kind.Offers(a.verb, a.subresource)
}

func (a attempt) needs() rank {
	needed, listed := inOwnProject[a.kind.Resource()]

	switch isRead := a.verb == "get" || a.verb == "list" || a.verb == "watch"; {
	case a.subresource == "" && slices.Contains(strings.Fields(forEveryone[a.kind.Resource()]), a.verb):
		return outsider
	case !listed || a.project != "own" || !a.kind.Namespaced && !a.isNamed():
		return clusterAdmin
	case isRead && a.subresource != kinds.ArtifactsSubresource:
		return needed.read
	case a.subresource == kinds.StatusSubresource:
		return clusterAdmin
	default:
		return needed.write
	}
}

func (a attempt) line() string {
	path := "/apis/" + a.kind.APIVersion()
	if a.kind.Group == "" {
		path = "/api/v1"
	}

	if a.kind.Namespaced && a.project != "" {
		path += "/namespaces/" + a.project
	}

	path += "/" + a.kind.Plural

	if a.isNamed() && a.kind.IsNamespace {
		path += "/" + a.project
	} else if a.isNamed() {
		path += "/absent"
	}

	if path = strings.TrimSuffix(path+"/"+a.subresource, "/"); a.subresource == kinds.ArtifactsSubresource {
		path += "/" + kinds.LogArtifact
	}

	method := map[string]string{"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE", "deletecollection": "DELETE"}
	query := map[string]string{"watch": "?watch=true", "get": "?", "list": "?"}

	return cmp.Or(method[a.verb], "GET") + " " + path + cmp.Or(query[a.verb], "?dryRun=All")
}

// attemptsOn tries every verb, offered or not, in the caller's project, in another, and across all.
func attemptsOn(kind *kinds.Kind) (all []attempt) {
	subresources := slices.DeleteFunc([]string{kinds.StatusSubresource, kinds.ScaleSubresource}, func(name string) bool {
		return !kind.Serves(name)
	})

	// No role has a say in who calls a webhook.
	endpoints := slices.DeleteFunc(slices.Collect(maps.Keys(kind.AllEndpoints())), func(name string) bool { return name == "webhooks" })

	for _, project := range []string{"own", "other", ""} {
		for _, verb := range []string{"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"} {
			if next := (attempt{kind, verb, "", project}); project != "" || verb == "list" || verb == "watch" {
				all = append(all, next)
			}
		}

		for _, subresource := range slices.Concat(slices.Collect(maps.Keys(kind.Requests)), subresources, endpoints) {
			for _, verb := range []string{"get", "create", "update", "patch"} {
				if project != "" {
					all = append(all, attempt{kind, verb, subresource, project})
				}
			}
		}
	}

	return all
}

func TestEveryKindAndVerbAsEveryCaller(t *testing.T) {
	t.Parallel()

	s := serve(t)
	s.defineWidgets(t)

	callers := map[rank]*server{anonymous: s.holding(""), clusterAdmin: s}
	for who, name := range map[rank]string{outsider: "outsider", viewer: "viewer", editor: "editor", projectAdmin: "owner"} {
		callers[who] = s.newUser(t, name)
	}

	callers[projectAdmin].create(t, requestsPath, servicetest.Named("own"))
	callers[projectAdmin].grant(t, "own", "view", "viewer")
	callers[projectAdmin].grant(t, "own", "edit", "editor")
	s.create(t, projectsPath, servicetest.Named("other"))

	served, err := s.Store.Registry().All(s.Latest(t))
	servicetest.Check(t, err)

	defer s.forbidWrites(t)()

	tried := 0

	for _, kind := range served {
		for _, try := range attemptsOn(kind) {
			for who, caller := range callers {
				if got := caller.statusOf(t, try); !try.isRightFor(who, got) {
					t.Errorf("rank %d, where %d is needed: %s gave %d", who, try.needs(), try.line(), got)
				}

				tried++
			}
		}
	}

	t.Logf("made %d requests on %d kinds", tried, len(served))
}

func (a attempt) isRightFor(who rank, code int) bool {
	switch {
	case who == anonymous:
		return code == http.StatusUnauthorized
	case !a.isOffered():
		return code == http.StatusMethodNotAllowed
	case who < a.needs():
		return code == http.StatusForbidden
	default:
		return code < http.StatusInternalServerError &&
			!slices.Contains([]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed}, code)
	}
}

// statusOf reads no further than the status, since a watch has no end.
func (s *server) statusOf(t *testing.T, try attempt) int {
	t.Helper()

	var body string
	if try.verb == "create" || try.verb == "update" || try.verb == "patch" {
		// Naming a user makes a review one of someone else.
		body = `{"user":"someone","verb":"get","resource":"pods"}`
	}

	response, err := s.Transport.RoundTrip(s.Request(t, try.line(), body))
	servicetest.Check(t, err)
	servicetest.Check(t, response.Body.Close())

	return response.StatusCode
}

func TestHiddenKindsAreNotServed(t *testing.T) {
	t.Parallel()

	s, hidden := serve(t), 0

	for _, kind := range s.Store.Registry().BuiltIn() {
		if !kind.Hidden {
			continue
		}

		hidden++

		for _, try := range attemptsOn(kind) {
			if got := s.statusOf(t, try); got != http.StatusNotFound {
				t.Errorf("%s gave %d", try.line(), got)
			}
		}
	}

	if history := s.get(t, "/history/v1/events").Body; hidden == 0 || strings.Contains(history, "argon2") {
		t.Errorf("%d kinds are hidden, and the log shows:\n%s", hidden, history)
	}
}
