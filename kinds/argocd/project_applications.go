package argocd

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// limitsOf returns the part of a project that decides which applications it admits.
func limitsOf(project *message.Project) message.ProjectSpec {
	return message.ProjectSpec{
		SourceRepos: project.Spec.SourceRepos, Destinations: project.Spec.Destinations,
		SourceNamespaces:                project.Spec.SourceNamespaces,
		PermitOnlyProjectScopedClusters: project.Spec.PermitOnlyProjectScopedClusters,
	}
}

// checkApplications refuses a change that takes from an application something that it uses and was permitted.
func checkApplications(view kinds.View, before, after *message.Project) error {
	losesSource := remembered(func(url string) bool { return PermitsSource(before, url) && !PermitsSource(after, url) })
	losesNamespace := remembered(func(namespace string) bool { return !isOpenTo(after, namespace) })
	losesDestination := remembered(func(destination message.Destination) bool {
		server, name, err := ResolveDestination(view, before.Metadata.Namespace, before.Metadata.Name, destination)

		return err == nil && PermitsDestination(view, before, server, name, destination.Namespace) &&
			!PermitsDestination(view, after, server, name, destination.Namespace)
	})

	lost := map[string]int{}

	for record := range applicationsOf(view, before) {
		spec := specIn(record)

		for what, isLost := range map[string]bool{
			"source":      slices.ContainsFunc(SourcesOf(spec), func(s message.Source) bool { return losesSource(s.RepoURL) }),
			"destination": losesDestination(spec.Destination),
			"namespace":   losesNamespace(record.Key.Namespace),
		} {
			if isLost {
				lost[what]++
			}
		}
	}

	var parts []string

	for _, what := range []string{"source", "destination", "namespace"} {
		if lost[what] > 0 {
			parts = append(parts, fmt.Sprintf("%d applications %s became invalid", lost[what], what))
		}
	}

	if parts == nil {
		return nil
	}

	return badRequestf("as a result of project update %s", strings.Join(parts, " and "))
}

// remembered returns a predicate that works each answer out once.
func remembered[T comparable](holds func(T) bool) func(T) bool {
	answers := map[T]bool{}

	return func(question T) bool {
		if _, known := answers[question]; !known {
			answers[question] = holds(question)
		}

		return answers[question]
	}
}

// applicationsOf yields the applications that a project binds. Anyone can name a project from a namespace of their own,
// so those of a namespace that it is not open to do not count.
func applicationsOf(view kinds.View, project *message.Project) iter.Seq[*kinds.Record] {
	query := kinds.Query{Scope: events.Scope{Resource: Applications}, Term: ProjectTerm(project.Metadata.Name)}
	if len(project.Spec.SourceNamespaces) == 0 {
		query.Namespace = project.Metadata.Namespace
	}

	binds := remembered(func(namespace string) bool {
		return isOpenTo(project, namespace) && ControlNamespace(view, namespace) == project.Metadata.Namespace
	})

	return func(yield func(*kinds.Record) bool) {
		for application := range view.Scan(query) {
			if binds(application.Key.Namespace) && !yield(application) {
				return
			}
		}
	}
}

// indexApplication lets applications be found by their project and by their cluster.
func indexApplication(application *kinds.Record) []kinds.Term {
	spec := application.Get("spec")
	destination := spec.Get("destination")

	return []kinds.Term{
		ProjectTerm(spec.Get("project").Str),
		destinationTerm(message.Destination{Server: destination.Get("server").Str, Name: destination.Get("name").Str}),
	}
}

// ProjectTerm finds the applications of a project.
func ProjectTerm(name string) kinds.Term {
	return kinds.FieldTerm("spec.project", cmp.Or(name, DefaultProject))
}

func destinationTerm(destination message.Destination) kinds.Term {
	if destination.Server != "" {
		return kinds.FieldTerm("spec.destination.server", normalServer(destination.Server))
	}

	return kinds.FieldTerm("spec.destination.name", destination.Name)
}
