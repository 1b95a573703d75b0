package build

import (
	"fmt"
	"strconv"
	"strings"

	buildv1 "github.com/openshift/api/build/v1"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/rbac"
)

// buildLog is what a builder uploaded.
var buildLog = &kinds.Log{
	Kind:   "BuildLog",
	Find:   findLogged,
	Ended:  func(build *kinds.Record) bool { return hasEnded(buildv1.BuildPhase(build.Get("status.phase").Str)) },
	Absent: "no builder uploaded one",
}

// findLogged has no use for a version: oc turns that of a BuildConfig into a build's name by itself.
func findLogged(reader kinds.Reader, build *kinds.Record, choice kinds.LogChoice) (*kinds.Record, error) {
	if choice.Previous {
		var err error
		if build, err = previousBuild(reader, build); err != nil {
			return nil, err
		}
	}

	phase := buildv1.BuildPhase(build.Get("status.phase").Str)
	standing := strings.TrimSuffix(
		fmt.Sprintf("build %q is in phase %s: %s", build.Key.Name, phase, build.Get("status.message").Str), ": ")

	switch {
	case phase == buildv1.BuildPhaseNew || phase == buildv1.BuildPhasePending:
		return nil, kinds.NotStartedError(standing)
	case (phase == buildv1.BuildPhaseCancelled || phase == buildv1.BuildPhaseError) && !choice.Partial:
		return nil, apierrors.NewBadRequest("there is no log to show: " + standing)
	default:
		return build, nil
	}
}

// previousBuild returns the build of the same config with the number before, if the reader may see its log too.
func previousBuild(reader kinds.Reader, build *kinds.Record) (*kinds.Record, error) {
	config := build.Get("status.config.name").Str
	number := build.Get("metadata.annotations." + gjson.Escape(buildv1.BuildNumberAnnotation)).Int()

	if config == "" || number < 2 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("build %q has no previous build", build.Key.Name))
	}

	key := build.Key
	key.Name = config + "-" + strconv.FormatInt(number-1, 10)

	err := rbac.Authorize(reader, kinds.Access{
		Verb: "get", Group: buildv1.GroupName, Resource: "builds", Subresource: kinds.LogSubresource,
		Namespace: key.Namespace, Name: key.Name,
	})
	if err != nil {
		return nil, err
	}

	if previous := reader.Get(key); previous != nil {
		return previous, nil
	}

	return nil, apierrors.NewNotFound(buildv1.Resource("builds"), key.Name)
}
