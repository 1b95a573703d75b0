package authorization

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	authorizationv1 "github.com/openshift/api/authorization/v1"
	"github.com/tidwall/gjson"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/openshift/legacy"
)

// Some rules have no form in RBAC. The stored role has what such a rule grants, which is all that the authorizer and
// the guard against escalation read. The rule itself is in an annotation, and is shown for as long as the role
// has what it grants. So losing or forging the annotation changes nobody's rights.

// maxWritten bounds the searches that showing a role takes.
const maxWritten = 64

type writtenRule struct {
	// At is the number of stored rules that came before.
	At   int                        `json:"at"`
	Rule authorizationv1.PolicyRule `json:"rule"`
}

// selfReview is the right to ask what one may do oneself.
var selfReview = rbacv1.PolicyRule{
	Verbs: []string{"create"}, APIGroups: []string{"authorization.k8s.io"}, Resources: []string{"selfsubjectaccessreviews"},
}

func isRestricted(rule authorizationv1.PolicyRule) bool {
	return len(rule.AttributeRestrictions.Raw) > 0
}

func isKeptAsWritten(rule authorizationv1.PolicyRule) bool {
	return isRestricted(rule) || len(rule.Resources) > 0 && len(rule.NonResourceURLsSlice) > 0
}

// grantedUnderRestriction knows the one restriction that OpenShift ever had, which only a review of the caller meets.
func grantedUnderRestriction(rule authorizationv1.PolicyRule) []rbacv1.PolicyRule {
	if gjson.GetBytes(rule.AttributeRestrictions.Raw, "kind").Str != "IsPersonalSubjectAccessReview" {
		return nil
	}

	rule.AttributeRestrictions = runtime.RawExtension{}
	unrestricted := storedRules(rule)

	for _, reviews := range []string{"subjectaccessreviews", "localsubjectaccessreviews"} {
		if covers, _ := validation.Covers(unrestricted, []rbacv1.PolicyRule{{
			Verbs: []string{"create"}, APIGroups: []string{authorizationv1.GroupName}, Resources: []string{reviews},
		}}); covers {
			return []rbacv1.PolicyRule{selfReview}
		}
	}

	return nil
}

func keepAsWritten(meta *metav1.ObjectMeta, rules []writtenRule) error {
	meta.Annotations = maps.Clone(meta.Annotations)
	delete(meta.Annotations, legacy.RulesAnnotation)

	if len(rules) == 0 {
		return nil
	}

	encoded, err := document.Encode(rules)
	metav1.SetMetaDataAnnotation(meta, legacy.RulesAnnotation, string(encoded))

	return err
}

func showAsWritten(role *rbacv1.ClusterRole) []authorizationv1.PolicyRule {
	var written []writtenRule

	// Whoever may write the role may put anything there.
	if json.Unmarshal([]byte(role.Annotations[legacy.RulesAnnotation]), &written) != nil || len(written) > maxWritten {
		written = nil
	}

	shown, done := []authorizationv1.PolicyRule{}, 0

	for _, kept := range written {
		granted := storedRules(kept.Rule)

		at := find(role.Rules, granted, min(max(kept.At, done), len(role.Rules)))
		if at < 0 {
			at = find(role.Rules, granted, done) // an earlier rule may have been removed
		}

		if at >= 0 {
			shown, done = append(append(shown, showRules(role.Rules[done:at])...), kept.Rule), at+len(granted)
		}
	}

	return append(shown, showRules(role.Rules[done:])...)
}

// find returns the first place, from some place on, where rules has a run of others, or -1.
func find(rules, run []rbacv1.PolicyRule, from int) int {
	same := func(a, b rbacv1.PolicyRule) bool {
		return slices.Equal(a.Resources, b.Resources) && equality.Semantic.DeepEqual(a, b)
	}

	for at := from; at+len(run) <= len(rules); at++ {
		if slices.EqualFunc(rules[at:at+len(run)], run, same) {
			return at
		}
	}

	return -1
}
