package build

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/typed"
)

// clone runs a build again, with the images and the revision that it had.
func clone(tx kinds.Transaction, record *kinds.Record, request *buildv1.BuildRequest) error {
	original := typed.Read[buildv1.Build](record)

	if err := authorizeStrategy(tx, original.Namespace, original.Spec.Strategy.Type); err != nil {
		return err
	}

	if original.Spec.Source.Binary != nil {
		return apierrors.NewBadRequest("a binary build cannot be cloned: start one from its config, with a new upload")
	}

	build := &buildv1.Build{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: original.Namespace, Labels: original.Labels,
			Annotations: map[string]string{buildv1.BuildCloneAnnotation: original.Name},
		},
		Spec:   original.Spec,
		Status: buildv1.BuildStatus{Config: original.Status.Config},
	}

	if err := applyRequest(build, request); err != nil {
		return err
	}

	stored := tx.Get(entryOf(original).config)
	if stored == nil {
		build.Name, _ = freeName(tx, build.Namespace, clockSuffix.ReplaceAllString(original.Name, ""), tx.Now().Unix())

		return tx.AsSystem(func() error { return tx.Create(tx.Registry().Must(Builds), typed.Object(build)) })
	}

	config := typed.Read[buildv1.BuildConfig](stored)
	if err := checkOpen(config); err != nil {
		return err
	}

	return addNumbered(tx, config, build, cloned)
}

// clockSuffix is what the clone of a build that has no config adds to its name.
var clockSuffix = regexp.MustCompile(`-\d{10}$`)

// applyRequest makes the changes that a request asks for in its one build.
func applyRequest(build *buildv1.Build, request *buildv1.BuildRequest) error {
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
			return apierrors.NewBadRequest("buildArgs and noCache are for the Docker strategy, and this is " + string(spec.Strategy.Type))
		}

		docker.BuildArgs, docker.NoCache = override(docker.BuildArgs, options.BuildArgs...), *cmp.Or(options.NoCache, &docker.NoCache)
	}

	if options := request.SourceStrategyOptions; options != nil && options.Incremental != nil {
		if spec.Strategy.SourceStrategy == nil {
			return apierrors.NewBadRequest("incremental is for the Source strategy, and this is " + string(spec.Strategy.Type))
		}

		spec.Strategy.SourceStrategy.Incremental = options.Incremental
	}

	return nil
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

// addNumbered stores a build as a config's next, and the config with that number taken. The right to ask for a build
// covers both writes.
func addNumbered(tx kinds.Transaction, config *buildv1.BuildConfig, build *buildv1.Build, intent events.Type) error {
	if config.Status.LastVersion >= math.MaxInt32 {
		return conflict(config, errors.New("its lastVersion is too high to count on from"))
	}

	build.Name, config.Status.LastVersion = freeName(tx, config.Namespace, config.Name, config.Status.LastVersion+1)

	// oc cuts the name in the same way to find a config's builds.
	label := strings.TrimRight(config.Name[:min(len(config.Name), content.LabelValueMaxLength)], ".-")

	build.Labels = labels.Merge(build.Labels, labels.Set{
		buildv1.BuildConfigLabel: label, buildv1.BuildConfigLabelDeprecated: label,
		buildv1.BuildRunPolicyLabel: string(config.Spec.RunPolicy),
	})
	build.Annotations = labels.Merge(build.Annotations, labels.Set{
		buildv1.BuildConfigAnnotation: config.Name, buildv1.BuildNumberAnnotation: strconv.FormatInt(config.Status.LastVersion, 10),
	})
	build.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: config.APIVersion, Kind: config.Kind, Name: config.Name, UID: config.UID, Controller: new(true),
	}}
	build.Status.Config = &corev1.ObjectReference{Kind: config.Kind, Namespace: config.Namespace, Name: config.Name}

	return tx.AsSystem(func() error {
		key := events.Key{Resource: Configs, Namespace: config.Namespace, Name: config.Name}
		if err := typed.Put(tx, key, intent, func(stored *buildv1.BuildConfig) { stored.Status = config.Status }); err != nil {
			return err
		}

		return tx.Create(tx.Registry().Must(Builds), typed.Object(build))
	})
}

// freeName returns the first name of the form base-number that no build has, counting up from a number. Builds can
// outlive their config, and be made by hand.
func freeName(view kinds.View, namespace, base string, number int64) (string, int64) {
	for ; ; number++ {
		name := base + "-" + strconv.FormatInt(number, 10)

		// A base that leaves no room is cut, and told from others of that beginning by a checksum.
		if len(name) > content.DNS1123SubdomainMaxLength {
			suffix := fmt.Sprintf("-%08x-%d", crc32.ChecksumIEEE([]byte(base)), number)
			name = strings.TrimRight(base[:content.DNS1123SubdomainMaxLength-len(suffix)], ".-") + suffix
		}

		if view.Get(events.Key{Resource: Builds, Namespace: namespace, Name: name}) == nil {
			return name, number
		}
	}
}
