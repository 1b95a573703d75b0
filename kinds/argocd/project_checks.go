package argocd

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/refuse"
)

const (
	// maxRules bounds each list of a project, since every write of an application goes through them.
	maxRules             = 1000
	maxWindowDescription = 255
)

// checkProject returns the first thing that is wrong with a spec, in Argo CD's words. Roles have [checkRoles].
func checkProject(spec *message.ProjectSpec) error {
	return cmp.Or(
		checkRules("destination", spec.Destinations, checkDestinationRule),
		checkRules("source namespace", spec.SourceNamespaces, func(rule string) (string, error) {
			return rule, checkPattern("source namespace", namespacePattern(rule))
		}),
		checkRules("source repository", spec.SourceRepos, func(rule string) (string, error) {
			return rule, checkDeniable("source repository", rule)
		}),
		checkWindows(spec.SyncWindows),
		checkRules("destinationServiceAccount", spec.DestinationServiceAccounts, checkAccountRule),
	)
}

// checkRules checks each rule of a list, and that no two have the same identity.
func checkRules[T any](noun string, rules []T, check func(T) (identity string, err error)) error {
	if len(rules) > maxRules {
		return badRequestf("a project may have at most %d %s entries", maxRules, noun)
	}

	seen := sets.New[string]()

	for _, rule := range rules {
		identity, err := check(rule)
		if err != nil {
			return err
		}

		if seen.Has(identity) {
			return badRequestf("%s '%s' already added", noun, identity)
		}

		seen.Insert(identity)
	}

	return nil
}

func checkDestinationRule(rule message.Destination) (string, error) {
	return cmp.Or(rule.Server, rule.Name) + "/" + rule.Namespace, cmp.Or(
		checkDeniable("name", rule.Name), checkDeniable("server", rule.Server), checkDeniable("namespace", rule.Namespace))
}

func checkAccountRule(rule message.DestinationAccount) (string, error) {
	switch account := rule.DefaultServiceAccount; {
	case strings.Contains(rule.Server, denyPrefix):
		return "", invalidFormat("server", rule.Server)
	case strings.Contains(rule.Namespace, denyPrefix):
		return "", invalidFormat("namespace", rule.Namespace)
	case strings.TrimSpace(account) == "" || strings.ContainsAny(account, `!*[]{}\/`):
		return "", invalidFormat("defaultServiceAccount", account)
	default:
		return rule.Server + "/" + rule.Namespace,
			cmp.Or(checkDeniable("server", rule.Server), checkDeniable("namespace", rule.Namespace))
	}
}

func checkDeniable(noun, glob string) error {
	if glob == denyPrefix+"*" {
		return invalidFormat(noun, glob)
	}

	return checkPattern(noun, pattern{plainGlob, strings.TrimPrefix(glob, denyPrefix)})
}

// checkPattern refuses what would silently match nothing, and so in a denial deny nothing.
func checkPattern(noun string, p pattern) error {
	if _, err := p.compile(); err != nil {
		return badRequestf("%s has an invalid format, '%.200s': %v", noun, p.text, err)
	}

	return nil
}

func invalidFormat(noun, value string) error {
	return badRequestf("%s has an invalid format, '%s'", noun, value)
}

func checkWindows(windows []message.SyncWindow) error {
	if len(windows) > maxRules {
		return badRequestf("a project may have at most %d sync windows", maxRules)
	}

	seen := sets.New[string]()

	for _, w := range windows {
		if err := checkWindow(&w); err != nil {
			return err
		}

		identity := fmt.Sprintf("%q %t", [][]string{
			{w.Kind, w.Schedule, w.Duration, cmp.Or(w.TimeZone, "UTC")}, w.Applications, w.Namespaces, w.Clusters,
		}, w.AndOperator)

		if seen.Has(identity) {
			return refuse.With(http.StatusConflict, metav1.StatusReasonAlreadyExists,
				fmt.Sprintf("sync window with kind '%s', schedule '%s', and duration '%s' already exists",
					w.Kind, w.Schedule, w.Duration))
		}

		seen.Insert(identity)
	}

	return nil
}

func checkWindow(w *message.SyncWindow) error {
	switch times, err := timesOf(w); {
	case w.Kind != allowWindow && w.Kind != denyWindow:
		return badRequestf("kind '%s' mismatch: can only be allow or deny", w.Kind)
	case err != nil:
		return badRequestf("%v", err)
	case times.duration <= 0:
		return badRequestf("duration '%s' must be positive", w.Duration)
	case zoneNamed(w.TimeZone) == nil:
		return badRequestf("unknown time zone '%s'", w.TimeZone)
	case len(w.Description) > maxWindowDescription:
		return badRequestf("description must not exceed %d characters", maxWindowDescription)
	case len(w.Applications)+len(w.Namespaces)+len(w.Clusters) == 0:
		return badRequestf("window '%s':'%s':'%s' requires one of application, cluster or namespace",
			w.Kind, w.Schedule, w.Duration)
	default:
		return nil
	}
}
