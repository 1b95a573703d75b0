package rbac

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// Allows reports whether the reader may do something. Nothing is allowed unless a rule grants it and, if the
// reader's token has scopes, one of those covers it too.
func Allows(reader kinds.Reader, access kinds.Access) bool {
	if reader.Subject().System || givesUpOwnToken(reader, access) {
		return true
	}

	for range allowing(reader, access) {
		return scopesOf(reader).cover(access)
	}

	return false
}

// allowing yields the reader's grants that allow an access. It reads a role's rules once, however often it is bound.
func allowing(reader kinds.Reader, access kinds.Access) iter.Seq[grant] {
	return func(yield func(grant) bool) {
		verdicts := map[*kinds.Record]bool{}

		for held := range grantsOf(reader, access.Namespace) {
			allows, known := verdicts[held.role]
			if !known {
				allows = anyAllows(held.rules, access)
				verdicts[held.role] = allows
			}

			if allows && !yield(held) {
				return
			}
		}
	}
}

// givesUpOwnToken is logging out, which takes no rule. A narrowed token can give up only itself.
func givesUpOwnToken(reader kinds.Reader, access kinds.Access) bool {
	if access.Verb != "delete" || access.Resource != "oauthaccesstokens" || access.Group != "oauth.openshift.io" {
		return false
	}

	subject, token := reader.Subject(), reader.Get(events.Key{Resource: AccessTokens, Name: access.Name})

	return token != nil && kinds.Parsed[storedToken](token).UserName == subject.Name &&
		(access.Name == subject.Token || !IsNarrowed(subject))
}

// Authorize returns nil if the reader may do something, and otherwise the 403 that says what it may not.
func Authorize(reader kinds.Reader, access kinds.Access) error {
	if Allows(reader, access) {
		return nil
	}

	subject := reader.Subject()
	reason := fmt.Sprintf("User %q cannot %s path %q", subject.Name, access.Verb, access.Path)

	if access.Path == "" {
		where := "at the cluster scope"
		if access.Namespace != "" {
			where = fmt.Sprintf("in the namespace %q", access.Namespace)
		}

		reason = fmt.Sprintf("User %q cannot %s resource %q in API group %q %s",
			subject.Name, access.Verb, fullResource(access), access.Group, where)
	}

	if !scopesOf(reader).cover(access) {
		reason += fmt.Sprintf(": the token's scopes %v prevent it", subject.Scopes)
	} else {
		reason += howToOpen(subject, access)
	}

	return apierrors.NewForbidden(
		schema.GroupResource{Group: access.Group, Resource: access.Resource}, access.Name, errors.New(reason))
}

// Since returns a position from which the reader has had some access without a break, as far as today's policy
// shows. What stood before it may belong to an earlier project of the same name, or have been replaced before
// the reader was let in.
func Since(reader kinds.Reader, access kinds.Access) events.Position {
	return max(reader.Subject().Since, grantedSince(reader, access))
}

// HistoryFloor returns the earliest position whose state the reader may read, or the 403 for a reader that lacks
// the read or the history verb for it.
func HistoryFloor(reader kinds.Reader, read kinds.Access) (events.Position, error) {
	if err := Authorize(reader, read); err != nil {
		return 0, err
	}

	history := read
	history.Verb = kinds.HistoryVerb

	everywhere := history
	everywhere.Namespace = ""

	if Allows(reader, everywhere) {
		return 0, nil
	}

	// The read may be older than the project, if it is held cluster-wide.
	return max(Since(reader, read), Since(reader, history)), Authorize(reader, history)
}

// SeesOldSecrets reports whether the subject may read a namespace's Secrets as they were at a position. The
// [kinds.Kind.Secrets] of that time take the same right.
func SeesOldSecrets(reader kinds.Reader, namespace string, at events.Position) bool {
	floor, refusal := HistoryFloor(reader, kinds.Access{Verb: "list", Resource: "secrets", Namespace: namespace})

	return refusal == nil && floor <= at
}

func grantedSince(reader kinds.Reader, access kinds.Access) events.Position {
	earliest := events.Position(math.MaxInt64)

	for held := range allowing(reader, access) {
		earliest = min(earliest, held.since)
	}

	return earliest
}

// Rules returns the rules that the reader holds in a namespace, cut down to its scopes.
func Rules(reader kinds.Reader, namespace string) (rules []rbacv1.PolicyRule) {
	for held := range grantsOf(reader, namespace) {
		rules = append(rules, held.rules...)
	}

	return narrowed(reader, namespace, rules)
}

// Names returns the objects to which the reader has an access by a rule that names them.
func Names(reader kinds.Reader, access kinds.Access) sets.Set[string] {
	names, within := sets.New[string](), scopesOf(reader)

	for held := range grantsOf(reader, access.Namespace) {
		for _, rule := range held.rules {
			named := rule.ResourceNames
			if rule.ResourceNames = nil; !ruleAllows(&rule, access) {
				continue
			}

			for _, access.Name = range named {
				if within.cover(access) {
					names.Insert(access.Name)
				}
			}
		}
	}

	return names
}

// WhoCan returns, sorted, the users and groups that bindings allow to do something.
func WhoCan(view kinds.View, access kinds.Access) (users, groups []string) {
	for _, scope := range bindingScopes(access.Namespace) {
		for binding := range view.Scan(kinds.Query{Scope: scope}) {
			if !binding.Deleting && anyAllows(RulesOfRole(view, roleOf(view, binding)), access) {
				named, namedGroups := holders(binding)
				users, groups = append(users, named...), append(groups, namedGroups...)
			}
		}
	}

	slices.Sort(users)
	slices.Sort(groups)

	return slices.Compact(users), slices.Compact(groups)
}

func fullResource(access kinds.Access) string {
	if access.Subresource == "" {
		return access.Resource
	}

	return access.Resource + "/" + access.Subresource
}

func anyAllows(rules []rbacv1.PolicyRule, access kinds.Access) bool {
	for i := range rules {
		if ruleAllows(&rules[i], access) {
			return true
		}
	}

	return false
}

func ruleAllows(rule *rbacv1.PolicyRule, access kinds.Access) bool {
	if !lists(rule.Verbs, access.Verb) {
		return false
	}

	if access.Path != "" {
		return slices.ContainsFunc(rule.NonResourceURLs, func(pattern string) bool {
			prefix, isPrefix := strings.CutSuffix(pattern, "*")

			return pattern == access.Path || isPrefix && strings.HasPrefix(access.Path, prefix)
		})
	}

	return lists(rule.APIGroups, access.Group) &&
		(lists(rule.Resources, fullResource(access)) ||
			access.Subresource != "" && slices.Contains(rule.Resources, "*/"+access.Subresource)) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, access.Name))
}

func lists(values []string, value string) bool {
	return slices.Contains(values, value) || slices.Contains(values, "*")
}
