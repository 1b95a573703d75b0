package argocd

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// roleVerbs are the verbs on applications that a project's role can grant. Each is also the name of its action.
var roleVerbs = []string{"get", "create", "update", "delete", SyncVerb, OverrideVerb}

// policy is one line of a role: "p, proj:PROJECT:ROLE, RESOURCE, ACTION, PROJECT/[NAMESPACE/]NAME, allow|deny".
type policy struct {
	resource, action string
	// namespace and name are globs. The namespace is empty if the object names none.
	namespace, name string
	allows          bool
}

var (
	policyResources = []string{"applications", "applicationsets", "repositories", "exec", "logs", "clusters"}
	// Argo CD also has actions on the objects that an application manages, and one for rollback that is off by default.
	otherAction  = regexp.MustCompile(`^(\*|rollback|(action|update|delete)/.*)$`)
	policyObject = regexp.MustCompile(`^([^/]+)(?:/([*\w.-]{1,253}))?/([*\w.-]{1,253})$`)
)

// RoleSubject returns what Argo CD calls a project's role, in its policies and its tokens.
func RoleSubject(project, role string) string { return "proj:" + project + ":" + role }

// parsePolicy words its errors as Argo CD does.
func parsePolicy(project, role, line string) (policy, error) {
	const columns = 6

	parts := strings.SplitN(line, ",", columns+1)
	for i := range parts {
		parts[i] = strings.Trim(parts[i], " ")
	}

	if len(parts) != columns || parts[0] != "p" {
		return policy{}, errors.New("must be of the form: 'p, sub, res, act, obj, eft'")
	}

	subject, resource, action, effect := parts[1], parts[2], parts[3], parts[5]
	object := policyObject.FindStringSubmatch(parts[4])

	switch {
	case subject != RoleSubject(project, role):
		return policy{}, fmt.Errorf("policy subject must be: '%s', not '%s'", RoleSubject(project, role), subject)
	case !slices.Contains(policyResources, resource):
		return policy{}, fmt.Errorf("project resource must be: 'applications', 'applicationsets', 'repositories', 'exec', "+
			"'logs' or 'clusters', not '%s'", resource)
	case !slices.Contains(roleVerbs, action) && !otherAction.MatchString(action):
		return policy{}, fmt.Errorf("invalid action '%s'", action)
	case object == nil || object[1] != project:
		return policy{}, fmt.Errorf("object must be of form '%[1]s/*', '%[1]s[/<NAMESPACE>]/<APPNAME>' or '%[1]s/<APPNAME>', "+
			"not '%[2]s'", project, parts[4])
	case effect != "allow" && effect != "deny":
		return policy{}, errors.New("effect must be: 'allow' or 'deny'")
	default:
		return policy{resource, action, object[2], object[3], effect == "allow"}, nil
	}
}

func (p policy) denies() bool { return !p.allows }

// concerns reports whether the policy is about a verb on applications.
func (p policy) concerns(verb string) bool {
	return p.resource == "applications" && (p.action == verb || p.action == "*")
}

// names reports whether the policy's object matches an application. As in Argo CD, one outside the project's own
// namespace goes by "NAMESPACE/NAME", and a star crosses that slash.
func (p policy) names(namespace, name string, isOwnNamespace bool) bool {
	switch {
	case isOwnNamespace:
		return (p.namespace == "" || p.namespace == namespace) && Matches(p.name, name)
	case p.namespace == "":
		return Matches(p.name, namespace+"/"+name)
	default:
		return Matches(p.namespace, namespace) && Matches(p.name, name)
	}
}
