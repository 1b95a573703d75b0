package build

import (
	"cmp"
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// requestKind returns BuildRequest, as it is posted to the objects of a resource.
func requestKind(resource string, start func(kinds.Transaction, *kinds.Record, *buildv1.BuildRequest) error) *kinds.Kind {
	decide := func(tx kinds.Transaction, kind *kinds.Kind) error {
		input, err := tx.Input(kind)
		if err != nil {
			return err
		}

		request, err := typed.Load[buildv1.BuildRequest](input)
		if err != nil {
			return err
		}

		target := tx.Get(tx.Command().Target)
		if target == nil {
			return apierrors.NewNotFound(tx.Registry().Must(resource).GroupResource(), request.Name)
		}

		return start(tx, target, request)
	}

	return &kinds.Kind{
		GroupVersionKind: buildv1.GroupVersion.WithKind("BuildRequest"),
		Plural:           "buildrequests",
		Namespaced:       true,
		Unstored:         true,
		Reply:            &buildv1.Build{},
		Schema:           typed.New(typed.Rules[buildv1.BuildRequest]{}),
		Actions:          map[events.Action]*kinds.Action{events.Create: {Verb: "create", Decide: decide}},
	}
}

// applyRequest makes the changes that a request asks for in its one build.
func applyRequest(reader kinds.Reader, build *buildv1.Build, request *buildv1.BuildRequest) error {
	spec := &build.Spec
	spec.Revision, spec.TriggeredBy = cmp.Or(request.Revision, spec.Revision), request.TriggeredBy

	// What the server has put there wins.
	build.Labels = labels.Merge(request.Labels, build.Labels)
	build.Annotations = labels.Merge(request.Annotations, build.Annotations)

	env := strategyOf(&spec.CommonSpec).env
	*env = override(*env, request.Env...)

	// oc sends both sets of options with every request, and leaves them empty.
	if options := request.DockerStrategyOptions; options != nil && (options.NoCache != nil || len(options.BuildArgs) > 0) {
		docker := spec.Strategy.DockerStrategy
		if docker == nil {
			return apierrors.NewBadRequest("buildArgs and noCache are only for the Docker strategy")
		}

		docker.BuildArgs = override(docker.BuildArgs, options.BuildArgs...)
		docker.NoCache = *cmp.Or(options.NoCache, &docker.NoCache)
	}

	if options := request.SourceStrategyOptions; options != nil && options.Incremental != nil {
		if spec.Strategy.SourceStrategy == nil {
			return apierrors.NewBadRequest("incremental is only for the Source strategy")
		}

		spec.Strategy.SourceStrategy.Incremental = options.Incremental
	}

	return authorizeRequest(reader, build, request)
}

// override sets variables in a list, each in the place of the one of its name if there is one.
func override(variables []corev1.EnvVar, changes ...corev1.EnvVar) []corev1.EnvVar {
	variables = slices.Clone(variables)
	places := make(map[string]int, len(variables))

	for i, variable := range variables {
		places[variable.Name] = i
	}

	for _, change := range changes {
		if i, has := places[change.Name]; has {
			variables[i] = change
		} else {
			places[change.Name], variables = len(variables), append(variables, change)
		}
	}

	return variables
}
