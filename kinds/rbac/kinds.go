package rbac

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// maxPermissions bounds a role by what its rules multiply out to, since each must be checked when it is granted.
const maxPermissions = 50_000

// Kinds returns Role, ClusterRole, RoleBinding and ClusterRoleBinding.
func Kinds() []*kinds.Kind {
	declare := func(name string, schema kinds.Schema) *kinds.Kind {
		kind := &kinds.Kind{
			GroupVersionKind: rbacv1.SchemeGroupVersion.WithKind(name),
			Plural:           strings.ToLower(name) + "s",
			Namespaced:       !strings.HasPrefix(name, "Cluster"),
			Schema:           schema,
			ValidateName:     kinds.PathSegmentName,
			Guard:            guardRole,
			CreatesOnReplace: true,
		}

		if strings.HasSuffix(name, "Binding") {
			kind.Guard, kind.Index, kind.Columns = guardBinding, indexHolders, bindingColumns()
		}

		return kind
	}

	clusterRole := declare("ClusterRole", typed.New(typed.Rules[rbacv1.ClusterRole]{
		Prepare:  func(_ kinds.Context, role, _ *rbacv1.ClusterRole) field.ErrorList { return prepareRules(&role.Rules) },
		Validate: validateClusterRole,
	}))
	clusterRole.Initial = initialRoles

	clusterBinding := declare("ClusterRoleBinding", typed.New(typed.Rules[rbacv1.ClusterRoleBinding]{
		Default: func(binding *rbacv1.ClusterRoleBinding) { defaultBinding(&binding.RoleRef, binding.Subjects) },
		Validate: func(binding, old *rbacv1.ClusterRoleBinding) field.ErrorList {
			return validateBinding((*rbacv1.RoleBinding)(binding), (*rbacv1.RoleBinding)(old))
		},
	}))
	clusterBinding.Initial = initialBindings

	role := declare("Role", typed.New(typed.Rules[rbacv1.Role]{
		Prepare:  func(_ kinds.Context, role, _ *rbacv1.Role) field.ErrorList { return prepareRules(&role.Rules) },
		Validate: func(role, _ *rbacv1.Role) field.ErrorList { return validateRules(role.Rules, true) },
	}))
	role.Initial = sharedRole

	binding := declare("RoleBinding", typed.New(typed.Rules[rbacv1.RoleBinding]{
		Default:  func(binding *rbacv1.RoleBinding) { defaultBinding(&binding.RoleRef, binding.Subjects) },
		Validate: validateBinding,
	}))
	binding.Initial = sharedBinding

	return []*kinds.Kind{clusterRole, clusterBinding, role, binding}
}

func bindingColumns() []kinds.Column {
	subjects := func(heading, kind string) kinds.Column {
		return kinds.StringColumn(heading, "The subjects of this kind.", func(record *kinds.Record) string {
			ofKind := record.Get(`subjects.#(kind=="` + kind + `")#`).Array()

			names := make([]string, len(ofKind))
			for i, subject := range ofKind {
				names[i] = strings.Join(kinds.Strings(subject.Get("[namespace,name]")), "/")
			}

			return strings.Join(names, ", ")
		}).Wide()
	}

	return []kinds.Column{
		kinds.NameColumn(),
		kinds.StringColumn("Role", "The role that is granted.", func(record *kinds.Record) string {
			return record.Get("roleRef.kind").Str + "/" + record.Get("roleRef.name").Str
		}),
		kinds.AgeColumn(),
		subjects("Users", rbacv1.UserKind),
		subjects("Groups", rbacv1.GroupKind),
		subjects("ServiceAccounts", rbacv1.ServiceAccountKind),
	}
}

// prepareRules spells no rules one way, as kube-apiserver does.
func prepareRules(rules *[]rbacv1.PolicyRule) field.ErrorList {
	if len(*rules) == 0 {
		*rules = nil
	}

	return nil
}

func validateClusterRole(role, _ *rbacv1.ClusterRole) field.ErrorList {
	problems := validateRules(role.Rules, false)

	if aggregation := role.AggregationRule; aggregation != nil {
		path := field.NewPath("aggregationRule", "clusterRoleSelectors")
		problems = append(problems, typed.If(len(aggregation.ClusterRoleSelectors) == 0,
			field.Required(path, "at least one clusterRoleSelector required if aggregationRule is non-nil"))...)

		for i := range aggregation.ClusterRoleSelectors {
			problems = append(problems, metav1validation.ValidateLabelSelector(
				&aggregation.ClusterRoleSelectors[i], metav1validation.LabelSelectorValidationOptions{}, path.Index(i))...)
		}
	}

	return problems
}

func validateRules(rules []rbacv1.PolicyRule, namespaced bool) field.ErrorList {
	permissions := 0

	problems := typed.Each(field.NewPath("rules"), rules, func(path *field.Path, rule *rbacv1.PolicyRule) field.ErrorList {
		targets := len(rule.APIGroups)*len(rule.Resources)*max(len(rule.ResourceNames), 1) + len(rule.NonResourceURLs)
		permissions += len(rule.Verbs) * min(targets, maxPermissions+1)

		forPaths, urls := len(rule.NonResourceURLs) > 0, path.Child("nonResourceURLs")

		return slices.Concat(
			typed.If(len(rule.Verbs) == 0, field.Required(path.Child("verbs"), "verbs must contain at least one value")),
			typed.If(forPaths && namespaced,
				field.Invalid(urls, rule.NonResourceURLs, "namespaced rules cannot apply to non-resource URLs")),
			typed.If(forPaths && len(rule.APIGroups)+len(rule.Resources)+len(rule.ResourceNames) > 0,
				field.Invalid(urls, rule.NonResourceURLs, "rules cannot apply to both regular resources and non-resource URLs")),
			typed.If(!forPaths && len(rule.APIGroups) == 0,
				field.Required(path.Child("apiGroups"), "resource rules must supply at least one api group")),
			typed.If(!forPaths && len(rule.Resources) == 0,
				field.Required(path.Child("resources"), "resource rules must supply at least one resource")),
		)
	})

	return append(problems,
		typed.If(permissions > maxPermissions, field.TooMany(field.NewPath("rules"), permissions, maxPermissions))...)
}

func defaultBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	typed.Fill(&role.APIGroup, rbacv1.GroupName)

	for i, subject := range subjects {
		if subject.Kind != rbacv1.ServiceAccountKind {
			typed.Fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func validateBinding(binding, old *rbacv1.RoleBinding) field.ErrorList {
	path, roleKinds := field.NewPath("roleRef"), []string{"Role", "ClusterRole"}
	if binding.Namespace == "" {
		roleKinds = roleKinds[1:]
	}

	return slices.Concat(
		typed.OneOf(path.Child("apiGroup"), binding.RoleRef.APIGroup, rbacv1.GroupName),
		typed.If(!slices.Contains(roleKinds, binding.RoleRef.Kind),
			field.NotSupported(path.Child("kind"), binding.RoleRef.Kind, roleKinds)),
		typed.Required(path.Child("name"), binding.RoleRef.Name, content.IsPathSegmentName),
		typed.If(old != nil && old.RoleRef != binding.RoleRef, field.Invalid(path, binding.RoleRef, "cannot change roleRef")),
		typed.Each(field.NewPath("subjects"), binding.Subjects, func(path *field.Path, subject *rbacv1.Subject) field.ErrorList {
			return validateSubject(path, subject, binding.Namespace)
		}),
	)
}

func validateSubject(path *field.Path, subject *rbacv1.Subject, namespace string) field.ErrorList {
	switch subject.Kind {
	case rbacv1.UserKind, rbacv1.GroupKind:
		return slices.Concat(
			typed.Required(path.Child("name"), subject.Name),
			typed.OneOf(path.Child("apiGroup"), subject.APIGroup, rbacv1.GroupName),
		)
	case rbacv1.ServiceAccountKind:
		return slices.Concat(
			typed.Required(path.Child("name"), subject.Name,
				func(name string) []string { return apivalidation.ValidateServiceAccountName(name, false) }),
			typed.OneOf(path.Child("apiGroup"), subject.APIGroup, ""),
			typed.If(namespace == "" && subject.Namespace == "", field.Required(path.Child("namespace"), "")),
		)
	default:
		return field.ErrorList{field.NotSupported(path.Child("kind"), subject.Kind,
			[]string{rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind})}
	}
}
