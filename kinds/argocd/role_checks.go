package argocd

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/typed"
)

// A project's policies and groups are gone through for each request that RBAC alone does not allow.
const (
	maxRoleLines = 2000
	// maxRoleTokens lets one command revoke them all.
	maxRoleTokens = 500
)

var (
	roleName  = regexp.MustCompile(`^[a-zA-Z0-9]([-\w]{0,251}[a-zA-Z0-9])?$`)
	rolesPath = field.NewPath("spec", "roles")
)

// validateRoles words the detail of each problem as Argo CD does.
func validateRoles(project string, roles []message.ProjectRole) (problems field.ErrorList) {
	lines, tokens := len(roles), 0
	for _, role := range roles {
		lines, tokens = lines+len(role.Policies)+len(role.Groups), tokens+len(role.JWTTokens)
	}

	switch {
	case lines > maxRoleLines:
		return field.ErrorList{field.Forbidden(rolesPath,
			fmt.Sprintf("a project may have at most %d roles, policies and groups in all", maxRoleLines))}
	case tokens > maxRoleTokens:
		return field.ErrorList{field.Forbidden(rolesPath, fmt.Sprintf("a project may list at most %d tokens", maxRoleTokens))}
	}

	names := sets.New[string]()

	return typed.Each(rolesPath, roles, func(path *field.Path, role *message.ProjectRole) field.ErrorList {
		if !roleName.MatchString(role.Name) {
			return invalidAt(path.Child("name"), "invalid role name '%s'. Must consist of alphanumeric characters, '-' or '_', "+
				"and must start and end with an alphanumeric character", role.Name)
		}

		return append(once(names, path.Child("name"), role.Name, "role '"+role.Name+"' already exists"),
			validateRole(path, project, role)...)
	})
}

// withoutStrays leaves out each line that allows something to a role of another project. Published manifests have them,
// copied from Argo CD's manual, and they grant nothing. A stray denial stays an error, since someone is counting on it.
func withoutStrays(project string, roles []message.ProjectRole) []message.ProjectRole {
	roles = slices.Clone(roles)

	for i, role := range roles {
		roles[i].Policies = slices.DeleteFunc(slices.Clone(role.Policies), func(line string) bool {
			_, subject, _ := strings.Cut(line, "proj:")
			other, _, _ := strings.Cut(subject, ":")
			stray, err := parsePolicy(other, role.Name, line)

			return err == nil && stray.allows && other != project
		})
	}

	return roles
}

// checkRoles returns the first problem with a project's roles, as Argo CD's own API refuses it.
func checkRoles(project *message.Project) error {
	problems := validateRoles(project.Metadata.Name, project.Spec.Roles)
	if len(problems) == 0 {
		return nil
	}

	refusal := apierrors.NewBadRequest(problems[0].Detail)
	if problems[0].Type == field.ErrorTypeDuplicate {
		refusal.ErrStatus.Code, refusal.ErrStatus.Reason = http.StatusConflict, metav1.StatusReasonAlreadyExists
	}

	return refusal
}

func validateRole(path *field.Path, project string, role *message.ProjectRole) field.ErrorList {
	policies, groups := sets.New[string](), sets.New[string]()
	repeated := func(what, text string) string {
		return fmt.Sprintf("%s '%s' already exists for role '%s'", what, text, role.Name)
	}

	problems := typed.Each(path.Child("policies"), role.Policies, func(path *field.Path, line *string) field.ErrorList {
		if _, err := parsePolicy(project, role.Name, *line); err != nil {
			return invalidAt(path, "invalid policy rule '%s': %v", *line, err)
		}

		return once(policies, path, *line, repeated("policy", *line))
	})

	checkGroup := func(path *field.Path, group *string) field.ErrorList {
		if problem := groupProblem(*group); problem != "" {
			return invalidAt(path, "group '%s' %s", *group, problem)
		}

		return once(groups, path, *group, repeated("group", *group))
	}

	return append(problems, typed.Each(path.Child("groups"), role.Groups, checkGroup)...)
}

func groupProblem(group string) string {
	name := group

	isQuoted := len(group) > 1 && group[0] == '"' && group[len(group)-1] == '"'
	if isQuoted {
		name = group[1 : len(group)-1]
	}

	switch {
	case strings.TrimSpace(name) == "":
		return "is empty"
	case strings.TrimLeft(group, " ") != group:
		return "contains a leading space"
	case strings.TrimRight(group, " ") != group:
		return "contains a trailing space"
	case !isQuoted && strings.Contains(name, ","):
		return "must be quoted"
	case strings.ContainsAny(name, "\"\n\r\t"):
		return "contains invalid characters"
	default:
		return ""
	}
}

func invalidAt(path *field.Path, format string, values ...any) field.ErrorList {
	return field.ErrorList{field.Invalid(path, field.OmitValueType{}, fmt.Sprintf(format, values...))}
}

// once refuses a text that has been seen before.
func once(seen sets.Set[string], path *field.Path, text, detail string) field.ErrorList {
	if !seen.Has(text) {
		seen.Insert(text)

		return nil
	}

	problem := field.Duplicate(path, field.OmitValueType{})
	problem.Detail = detail

	return field.ErrorList{problem}
}
