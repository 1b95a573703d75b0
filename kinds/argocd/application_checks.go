package argocd

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
)

// maxSources is because each is matched against every rule of the project.
const maxSources = 100

var errTooManySources = badRequestf("an application may have at most %d sources", maxSources)

// SpecOf returns an application's spec, normalised.
func SpecOf(application *kinds.Object) (*message.ApplicationSpec, error) {
	return readSpec(normalSpec(application))
}

// OutlineOf is [SpecOf] for the little that [ApplicationOptions.Check] reads. It leaves out the policies and the options
// of a source's tools, and so does not find a value of the wrong type among those.
func OutlineOf(application *kinds.Object) (*message.ApplicationSpec, error) {
	spec := normalSpec(application)
	for _, name := range []string{"syncPolicy", "ignoreDifferences", "info"} {
		delete(spec, name)
	}

	changeSources(spec, withoutOptions)

	return readSpec(spec)
}

// normalSpec returns a copy, whose own members may be changed.
func normalSpec(application *kinds.Object) document.Tree {
	normal := &kinds.Object{Content: kinds.Content{"spec": application.Content["spec"]}}
	normalise(normal)

	spec, _ := normal.Content["spec"].(document.Tree)

	return spec
}

func withoutOptions(source document.Tree) document.Tree {
	source = maps.Clone(source)

	for _, tool := range []string{"helm", "kustomize", "directory", "plugin"} {
		if _, used := source[tool].(document.Tree); used {
			source[tool] = document.Tree{}
		}
	}

	return source
}

func readSpec(tree document.Tree) (*message.ApplicationSpec, error) {
	var spec message.ApplicationSpec
	if _, err := kinds.Unmarshal(tree, &spec); err != nil {
		return nil, apierrors.NewBadRequest("cannot read the spec: " + err.Error())
	}

	return &spec, nil
}

// ProjectFor returns the project that an application names, or the refusal for one that it may not be in.
func ProjectFor(view kinds.View, namespace, name string) (*message.Project, error) {
	project, open := ProjectOf(view, namespace, name)
	if !open {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("app is not allowed in project %q, or the project does not exist", name))
	}

	return project, nil
}

func (c *applicationCommand) checkSpec(application *kinds.Object) error {
	spec, err := SpecOf(application)
	if err != nil {
		return err
	}

	return c.Check(c, application, spec)
}

// Check makes every check of an application's spec that needs neither git nor a cluster, in Argo CD's order.
func (o ApplicationOptions) Check(view kinds.View, application *kinds.Object, spec *message.ApplicationSpec) error {
	if len(spec.Sources) > maxSources {
		return errTooManySources
	}

	project, err := ProjectFor(view, application.Namespace, spec.Project)
	if err != nil {
		return err
	}

	name := cmp.Or(application.Name, application.GenerateName)
	if err := checkNames(name, spec.Sources); err != nil {
		return err
	}

	control := ControlNamespace(view, application.Namespace)

	server, cluster, err := ResolveDestination(view, control, spec.Project, spec.Destination)
	if err != nil {
		return apierrors.NewBadRequest(fmt.Sprintf("application destination spec for %s is invalid: %v", name, err))
	}

	if !o.SkipValidation {
		if err := checkTools(SourcesOf(spec)); err != nil {
			return err
		}
	}

	problems := incompleteSources(spec)
	if len(problems) == 0 {
		problems = forbiddenSources(spec, project)

		if to := spec.Destination; !PermitsDestination(view, project, server, cluster, to.Namespace) {
			problems = append(problems, fmt.Sprintf("application destination server '%s' and namespace '%s' do not match "+
				"any of the allowed destinations in project '%s'", cmp.Or(to.Name, to.Server), to.Namespace, spec.Project))
		}
	}

	if len(problems) > 0 {
		return apierrors.NewBadRequest(fmt.Sprintf("application spec for %s is invalid: InvalidSpecError: %s",
			name, strings.Join(problems, ";InvalidSpecError: ")))
	}

	return nil
}

// CheckSources is the part of that check which concerns the sources alone, for an application that came by another way.
func CheckSources(spec *message.ApplicationSpec) error {
	if len(spec.Sources) > maxSources {
		return errTooManySources
	}

	if problems := incompleteSources(spec); len(problems) > 0 {
		return apierrors.NewBadRequest(strings.Join(problems, "; "))
	}

	return nil
}

// SourcesOf returns what is synced from, which is at least one source, though it may be empty.
func SourcesOf(spec *message.ApplicationSpec) []message.Source {
	switch hydrator := spec.SourceHydrator; {
	case hydrator != nil:
		from := hydrator.SyncSource

		return []message.Source{{
			RepoURL: cmp.Or(from.RepoURL, hydrator.DrySource.RepoURL), Path: from.Path, TargetRevision: from.TargetBranch,
		}}
	case len(spec.Sources) > 0:
		return spec.Sources
	default:
		return []message.Source{*cmp.Or(spec.Source, &message.Source{})}
	}
}

// HasSources reports whether sources is the field that counts, even if it lists only one.
func HasSources(spec *message.ApplicationSpec) bool {
	return spec.SourceHydrator == nil && len(spec.Sources) > 0
}

func unusableApplication(reason string) error {
	return apierrors.NewBadRequest("error while validating and normalizing app: " + reason)
}

func checkNames(application string, sources []message.Source) error {
	if application == "" {
		return unusableApplication("resource name may not be empty")
	}

	taken := map[string]bool{}

	for _, source := range sources {
		if source.Name != "" && taken[source.Name] {
			return unusableApplication(fmt.Sprintf("application %s has duplicate source name: %s", application, source.Name))
		}

		taken[source.Name] = true
	}

	return nil
}

func checkTools(sources []message.Source) error {
	for _, source := range sources {
		var tools []string

		for i, set := range []bool{source.Kustomize != nil, source.Helm != nil, source.Directory != nil, source.Plugin != nil} {
			if set {
				tools = append(tools, []string{"Kustomize", "Helm", "Directory", "Plugin"}[i])
			}
		}

		if len(tools) > 1 {
			return unusableApplication("error validating the repo: error verifying source type: " +
				"multiple application sources defined: " + strings.Join(tools, ","))
		}
	}

	return nil
}

func incompleteSources(spec *message.ApplicationSpec) (problems []string) {
	if spec.SourceHydrator != nil {
		return incompleteHydrator(spec.SourceHydrator)
	}

	for i, source := range SourcesOf(spec) {
		switch located := source.Path != "" || source.Chart != ""; {
		case HasSources(spec) && (source.RepoURL == "" || !located && source.Ref == ""):
			problems = append(problems, fmt.Sprintf(
				"spec.source.repoURL and either source.path, source.chart, or source.ref are required for source %d", i+1))
		case !HasSources(spec) && (source.RepoURL == "" || !located):
			problems = append(problems, "spec.source.repoURL and either spec.source.path or spec.source.chart are required")
		case source.Chart != "" && source.TargetRevision == "":
			problems = append(problems, "spec.source.targetRevision is required if the manifest source is a helm chart")
		}
	}

	return problems
}

func incompleteHydrator(hydrator *message.SourceHydrator) (problems []string) {
	if hydrator.DrySource.RepoURL == "" {
		problems = append(problems, "spec.sourceHydrator.drySource.repoURL is required")
	}

	if hydrator.SyncSource.TargetBranch == "" {
		problems = append(problems, "spec.sourceHydrator.syncSource.targetBranch is required")
	}

	if hydrator.HydrateTo != nil && hydrator.HydrateTo.TargetBranch == "" {
		problems = append(problems,
			"when spec.sourceHydrator.hydrateTo is set, spec.sourceHydrator.hydrateTo.targetBranch is required")
	}

	return problems
}

func forbiddenSources(spec *message.ApplicationSpec, project *message.Project) (problems []string) {
	check := func(what, url string) {
		if !PermitsSource(project, url) {
			problems = append(problems, fmt.Sprintf("%s repo %s is not permitted in project '%s'", what, url, spec.Project))
		}
	}

	if hydrator := spec.SourceHydrator; hydrator != nil {
		check("application", hydrator.DrySource.RepoURL)

		if url := hydrator.SyncSource.RepoURL; url != "" && url != hydrator.DrySource.RepoURL {
			check("sync source", url)
		}

		return problems
	}

	for _, source := range SourcesOf(spec) {
		check("application", source.RepoURL)
	}

	return problems
}
