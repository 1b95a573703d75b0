package argocd

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gobwas/glob"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// ProjectKey returns the key of an AppProject.
func ProjectKey(controlNamespace, name string) events.Key {
	return events.Key{Resource: Projects, Namespace: controlNamespace, Name: name}
}

// ProjectOf returns the project that binds an application of a namespace, with all that it gains from global projects
// and from the repositories and clusters that are scoped to it. There is none if it is not open to that namespace.
// The result must not be changed.
func ProjectOf(view kinds.View, appNamespace, name string) (*message.Project, bool) {
	record := view.Get(ProjectKey(ControlNamespace(view, appNamespace), cmp.Or(name, DefaultProject)))
	if record == nil {
		return nil, false
	}

	project := kinds.Parsed[message.Project](record)
	if !isOpenTo(project, appNamespace) {
		return nil, false
	}

	return inForce(view, project), true
}

func isOpenTo(project *message.Project, namespace string) bool {
	return namespace == project.Metadata.Namespace || slices.ContainsFunc(project.Spec.SourceNamespaces,
		func(allowed string) bool { return namespacePattern(allowed).matches(namespace) })
}

// inForce returns a project with everything that it gains from elsewhere.
func inForce(view kinds.View, stored *message.Project) *message.Project {
	project := WithGlobalRules(view, stored)
	spec, namespace, name := &project.Spec, stored.Metadata.Namespace, stored.Metadata.Name
	spec.SourceRepos, spec.Destinations = slices.Clip(spec.SourceRepos), slices.Clip(spec.Destinations)

	for secret := range RepositorySecret.with(view, namespace, projectKey, name) {
		spec.SourceRepos = append(spec.SourceRepos, literal(valueOf(secret, urlKey)))
	}

	for secret := range ClusterSecret.with(view, namespace, projectKey, name) {
		server, namespaces := literal(normalServer(valueOf(secret, serverKey))), SplitList(valueOf(secret, "namespaces"))
		if namespaces == nil {
			namespaces = []string{"*"}
		}

		for _, namespace := range namespaces {
			spec.Destinations = append(spec.Destinations, message.Destination{Server: server, Namespace: namespace})
		}
	}

	return project
}

// literal returns the pattern that matches one address alone, so that registering "https://*" opens nothing else.
func literal(address string) string {
	if strings.HasPrefix(address, denyPrefix) {
		return `\` + glob.QuoteMeta(address)
	}

	return glob.QuoteMeta(address)
}

// GlobalProjects returns the projects whose rules a project inherits.
func GlobalProjects(view kinds.View, project *message.Project) (globals []*kinds.Record) {
	for _, global := range configurationOf(view, project.Metadata.Namespace).globalProjects {
		if global.name == project.Metadata.Name || !global.selector.Matches(labels.Set(project.Metadata.Labels)) {
			continue
		}

		if record := view.Get(ProjectKey(project.Metadata.Namespace, global.name)); record != nil {
			globals = append(globals, record)
		}
	}

	return globals
}

// WithGlobalRules returns a shallow copy of a project, with the rules of its global projects after its own.
func WithGlobalRules(view kinds.View, stored *message.Project) *message.Project {
	project := *stored

	for _, record := range GlobalProjects(view, stored) {
		own, global := &project.Spec, &kinds.Parsed[message.Project](record).Spec

		inherit(&own.SourceRepos, global.SourceRepos)
		inherit(&own.Destinations, global.Destinations)
		inherit(&own.DestinationServiceAccounts, global.DestinationServiceAccounts)
		inherit(&own.SyncWindows, global.SyncWindows)
		inherit(&own.ClusterResourceWhitelist, global.ClusterResourceWhitelist)
		inherit(&own.ClusterResourceBlacklist, global.ClusterResourceBlacklist)
		inherit(&own.NamespaceResourceWhitelist, global.NamespaceResourceWhitelist)
		inherit(&own.NamespaceResourceBlacklist, global.NamespaceResourceBlacklist)
	}

	return &project
}

func inherit[T any](own *[]T, global []T) { *own = append(slices.Clip(*own), global...) }

// PermitsSource reports whether a project's applications may take manifests from a repository.
func PermitsSource(project *message.Project, url string) (permitted bool) {
	if len(url) > maxAddress {
		return false
	}

	url = NormalRepository(url)

	for _, rule := range project.Spec.SourceRepos {
		rule, denies := strings.CutPrefix(rule, denyPrefix)
		matched := rule == "*" || pattern{pathGlob, NormalRepository(rule)}.matches(url)

		if denies && matched {
			return false
		}

		// A denial lets in whatever it does not name.
		permitted = permitted || denies || matched
	}

	return permitted
}
