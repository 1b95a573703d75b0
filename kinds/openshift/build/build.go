// Package build declares BuildConfig and Build. It decides which builds exist and which may start; running one is the
// work of a builder, which is an API client.
package build

import (
	"slices"

	buildv1 "github.com/openshift/api/build/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	settings "github.com/decklog/decklog/kinds/openshift/config"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
)

// The resources that this package stores.
const (
	Configs = "buildconfigs.build.openshift.io"
	Builds  = "builds.build.openshift.io"
)

// The intents of the events that this package writes. A config's event comes first in its command, and then the new
// Build is Created.
const (
	instantiated events.Type = "BuildInstantiated"
	cloned       events.Type = "BuildCloned"
	cancelled    events.Type = "BuildCancelled"
	waiting      events.Type = "BuildWaiting"
	reported     events.Type = "BuildReported"
	abandoned    events.Type = "BuildAbandoned"
)

const controllerName = "system:build-controller"

var (
	specPath   = field.NewPath("spec")
	statusPath = field.NewPath("status")
)

// Kinds returns BuildConfig and Build.
func Kinds() []*kinds.Kind { return []*kinds.Kind{configKind(), buildKind()} }

func configKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: buildv1.GroupVersion.WithKind("BuildConfig"),
		Plural:           "buildconfigs",
		ShortNames:       []string{"bc"},
		Categories:       []string{"all"},
		Namespaced:       true,
		RequiresVersion:  true,
		Schema: typed.New(typed.Rules[buildv1.BuildConfig]{
			Default: defaultConfig, Prepare: prepareConfig, Validate: validateConfig, Warn: warnOfConfig,
		}),
		Secrets: []string{
			"spec.triggers.#.generic.secret", "spec.triggers.#.github.secret",
			"spec.triggers.#.gitlab.secret", "spec.triggers.#.bitbucket.secret",
		},
		RestoredStatus: kinds.LastStatus,
		Generational:   kinds.SpecChanged,
		Guard:          guardConfig,
		Requests: map[string]*kinds.Kind{
			"instantiate": requestKind(Configs, instantiate),
		},
		Endpoints: map[string]*kinds.Endpoint{WebhooksSubresource: webhooksEndpoint, BinarySubresource: binaryEndpoint},
		Actions: map[events.Action]*kinds.Action{
			deliverWebhook: {Decide: deliver}, InstantiateBinary: {Open: true, Decide: instantiateBinary},
		},
		Index:   configTerms,
		Columns: configColumns(),
		Reconciler: &kinds.Reconciler{Actor: controllerName, Step: stepConfig, Wakes: wakers{
			image.Streams: image.FollowersAmong(Configs), Builds: configOf,
		}},
	}
}

func buildKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: buildv1.GroupVersion.WithKind("Build"),
		Plural:           "builds",
		Categories:       []string{"all"},
		Namespaced:       true,
		RequiresVersion:  true,
		Schema: typed.New(typed.Rules[buildv1.Build]{
			Default: defaultBuild, Prepare: prepareBuild, Validate: validateBuild,
		}),
		Guard:   guardBuild,
		Actions: map[events.Action]*kinds.Action{Reported: {Open: true, Decide: takeReport}, Abandoned: {Decide: abandon}},
		Requests: map[string]*kinds.Kind{
			"clone":   requestKind(Builds, clone),
			"details": detailsKind(),
		},
		Fields: map[string]string{"status": "status.phase", "status.reason": "status.reason"},
		Derived: map[string]func(*kinds.Record) string{
			"podName": func(build *kinds.Record) string { return build.Key.Name + "-build" },
		},
		Artifacts: buildArtifacts,
		Log:       buildLog,
		Indexed:   []string{"status.phase", "status.reason"},
		Index:     buildTerms,
		Columns:   buildColumns(),
		Reconciler: &kinds.Reconciler{Actor: controllerName, Step: stepBuild, Wakes: wakers{
			image.Streams: image.FollowersAmong(Builds), Builds: displacedBy, settings.Images: allNew,
		}},
	}
}

type wakers = map[string]func(kinds.View, *kinds.Record) []events.Key

// hasEnded reports whether a phase is one that a build never leaves.
func hasEnded(phase buildv1.BuildPhase) bool { return slices.Contains(endPhases, phase) }

var (
	// livePhases are in the order in which a build passes through them.
	livePhases = []buildv1.BuildPhase{buildv1.BuildPhaseNew, buildv1.BuildPhasePending, buildv1.BuildPhaseRunning}
	endPhases  = []buildv1.BuildPhase{
		buildv1.BuildPhaseComplete, buildv1.BuildPhaseFailed, buildv1.BuildPhaseError, buildv1.BuildPhaseCancelled,
	}
)
