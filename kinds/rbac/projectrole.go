package rbac

import (
	"strings"

	"github.com/decklog/decklog/events"
)

const projectRolePrefix = "system:proj:"

// ProjectRole is a role of an AppProject, as the holder of tokens. It is in no group and no binding applies to it,
// so it can do only what the project says.
type ProjectRole struct {
	Project events.Key
	Name    string
}

// UserName returns the name under which the role's tokens act.
func (r ProjectRole) UserName() string {
	return projectRolePrefix + r.Project.Namespace + ":" + r.Project.Name + ":" + r.Name
}

// ParseProjectRole returns the role that a user name stands for, if it does for any.
func ParseProjectRole(userName string) (role ProjectRole, ok bool) {
	rest, ok := strings.CutPrefix(userName, projectRolePrefix)
	if !ok {
		return role, false
	}

	role.Project.Resource = AppProjects
	role.Project.Namespace, rest, _ = strings.Cut(rest, ":")
	role.Project.Name, role.Name, _ = strings.Cut(rest, ":")

	return role, true
}

// holderOf returns the object whose uid a token for a user name is tied to.
func holderOf(userName string) events.Key {
	if role, isRole := ParseProjectRole(userName); isRole {
		return role.Project
	}

	return Account(userName)
}
