package oapi

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"k8s.io/client-go/util/cert"
)

// resource is a kind that can be created, read and deleted. Its samples are in testdata, under its plural.
type resource struct {
	kind       string
	namespaced bool
	// prepare makes what the samples refer to.
	prepare func(*scene)
	// change is a merge patch of one field, which differs with $word. The kind has no update if it is empty.
	change string
	// members is the list in which a policy has them. Its change is then one more entry.
	members string
	// standing means that there is one object, which exists from the start and which nobody can do without.
	standing bool
}

const (
	newLabel   = `metadata: {labels: {stage: $word}}`
	newRule    = `rules: [{verbs: [get], resources: [routes], resourceNames: [$word]}]`
	newRole    = `{name: $word, role: {metadata: {name: $word}, ` + newRule + `}}`
	newBinding = `{name: $word, roleBinding: {metadata: {name: $word}, userNames: [$word], roleRef: {name: view}}}`
)

var resources = map[string]resource{
	"buildconfigs":              {kind: "BuildConfig", namespaced: true, change: `spec: {source: {contextDir: $word}}`},
	"builds":                    {kind: "Build", namespaced: true, change: newLabel},
	"clusternetworks":           {kind: "ClusterNetwork", change: newLabel},
	"clusterpolicies":           {kind: "ClusterPolicy", standing: true, members: "roles", change: newRole},
	"clusterpolicybindings":     {kind: "ClusterPolicyBinding", standing: true, members: "roleBindings", change: newBinding},
	"clusterrolebindings":       {kind: "ClusterRoleBinding", change: `groupNames: [$word]`},
	"clusterroles":              {kind: "ClusterRole", change: newRule},
	"deploymentconfigs":         {kind: "DeploymentConfig", namespaced: true, change: `spec: {template: {spec: {nodeSelector: {zone: $word}}}}`},
	"groups":                    {kind: "Group", change: `users: [$word]`},
	"hostsubnets":               {kind: "HostSubnet", change: newLabel},
	"identities":                {kind: "Identity", prepare: (*scene).addUser, change: `extra: {name: $word}`},
	"images":                    {kind: "Image"},
	"imagestreams":              {kind: "ImageStream", namespaced: true, change: `spec: {dockerImageRepository: registry.example/shop/$word}`},
	"netnamespaces":             {kind: "NetNamespace", change: newLabel},
	"oauthaccesstokens":         {kind: "OAuthAccessToken", prepare: (*scene).addUserAndClient},
	"oauthauthorizetokens":      {kind: "OAuthAuthorizeToken", prepare: (*scene).addUserAndClient},
	"oauthclientauthorizations": {kind: "OAuthClientAuthorization", prepare: (*scene).addUserAndClient, change: `scopes: ["role:view:$word"]`},
	"oauthclients":              {kind: "OAuthClient", change: `secret: $word`},
	"policies":                  {kind: "Policy", namespaced: true, members: "roles", change: newRole},
	"policybindings":            {kind: "PolicyBinding", namespaced: true, members: "roleBindings", change: newBinding},
	"projects":                  {kind: "Project", change: `metadata: {annotations: {openshift.io/description: $word}}`},
	"rolebindings":              {kind: "RoleBinding", namespaced: true, change: `groupNames: [$word]`},
	"roles":                     {kind: "Role", namespaced: true, change: newRule},
	"routes":                    {kind: "Route", namespaced: true, prepare: (*scene).addCertificate, change: `spec: {path: /$word}`},
	"templates":                 {kind: "Template", namespaced: true, change: `labels: {stage: $word}`},
	"useridentitymappings":      {kind: "UserIdentityMapping", prepare: (*scene).addUserAndIdentity, change: `user: {name: $word}`},
	"users":                     {kind: "User", change: `fullName: $word`},
}

func (r resource) definition() string { return "v1." + r.kind }

// collection returns the path of a resource in the scene's project, if it has a namespace.
func collection(plural string) string {
	if resources[plural].namespaced {
		return "/namespaces/$project/" + plural
	}
	return "/" + plural
}

// samples returns the documents of a resource's file, which between them set every field that a client can.
func (s *scene) samples(plural string) []string {
	s.t.Helper()
	documents, err := os.ReadFile(filepath.Join("testdata", plural+".yaml"))
	must(s.t, err)
	return strings.Split(string(documents), "\n---\n")
}

// sample returns one of those, ready to be created.
func (s *scene) sample(plural string, index int) object {
	s.t.Helper()
	if prepare := resources[plural].prepare; prepare != nil {
		prepare(s)
	}
	return s.parse(s.samples(plural)[index])
}

// create stores a resource's first sample, unless it is standing. It returns the object's path, and the object.
func (s *scene) create(plural string) (string, object) {
	s.t.Helper()
	sent := s.sample(plural, 0)
	path := s.expand(collection(plural)) + "/" + text(sent, "metadata.name")
	if resources[plural].standing {
		return path, s.get(path)
	}
	return path, s.post(collection(plural), sent)
}

// change returns a merge patch that changes an object as no other has.
func (s *scene) change(plural string, current object) object {
	s.t.Helper()
	s.values["word"] = uniqueName()
	if plural == "useridentitymappings" {
		s.post("/users", s.parse(`metadata: {name: $word}`))
	}
	r := resources[plural]
	if r.members == "" {
		return s.parse(r.change)
	}
	return object{r.members: append(current[r.members].([]any), s.parse(r.change))}
}

// expectChange requires an object to show the last change.
func (s *scene) expectChange(plural string, got object) {
	s.t.Helper()
	r := resources[plural]
	if r.members == "" {
		s.holds(r.definition(), got, r.change)
		return
	}
	s.holds(r.definition(), onlyMember(got, r.members, s.values["word"]), r.members+": ["+r.change+"]")
}

// onlyMember leaves a policy with just the named entry.
func onlyMember(policy object, members, name string) object {
	entries := objectsAt(policy, members)
	policy[members] = nil
	for _, entry := range entries {
		if entry["name"] == name {
			policy[members] = []any{entry}
		}
	}
	return policy
}

func (s *scene) addUser() {
	s.t.Helper()
	s.values["uid"] = text(s.post("/users", s.parse(`metadata: {name: $name}`)), "metadata.uid")
}

func (s *scene) addUserAndClient() {
	s.t.Helper()
	s.addUser()
	s.post("/oauthclients", s.parse(s.samples("oauthclients")[0]))
}

func (s *scene) addUserAndIdentity() {
	s.t.Helper()
	s.addUser()
	identity := s.post("/identities", s.parse(`{metadata: {name: "corp:$name"}, providerName: corp, providerUserName: $name}`))
	s.values["identity"] = text(identity, "metadata.uid")
}

var keyPair = sync.OnceValues(func() ([2][]byte, error) {
	chain, key, err := cert.GenerateSelfSignedCertKey("shop.example", nil, nil)
	return [2][]byte{chain, key}, err
})

func (s *scene) addCertificate() {
	s.t.Helper()
	pair, err := keyPair()
	must(s.t, err)
	const end = "-----END CERTIFICATE-----\n"
	leaf, authority, _ := strings.Cut(string(pair[0]), end)
	s.values["certificate"], s.values["authority"] = strconv.Quote(leaf+end), strconv.Quote(authority)
	s.values["key"] = strconv.Quote(string(pair[1]))
}
