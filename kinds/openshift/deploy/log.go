package deploy

import (
	"fmt"

	appsv1 "github.com/openshift/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/deploy/task"
	"github.com/decklog/decklog/kinds/typed"
)

// rolloutLog is the steps of one version's rollout, with the output of its pods between them.
var rolloutLog = &kinds.Log{
	Kind:   "DeploymentLog",
	Find:   findRollout,
	Ended:  func(controller *kinds.Record) bool { return !readVersion(controller, 0).isInFlight() },
	Absent: "no deployer ran for this version, so its rollout was only recorded",
	Parts:  logParts,
}

// logParts returns none for a rollout that ran on no cluster: its log is whatever has been uploaded.
func logParts(controller *kinds.Record) (parts []kinds.LogPart) {
	for _, entry := range courseOf(controller).Log {
		if parts = append(parts, kinds.LogPart{Line: entry.Line, Time: entry.At.time()}); entry.Task != "" {
			parts = append(parts, kinds.LogPart{Artifact: task.LogArtifact(entry.Task)})
		}
	}

	return parts
}

func findRollout(reader kinds.Reader, record *kinds.Record, choice kinds.LogChoice) (*kinds.Record, error) {
	config := typed.Read[appsv1.DeploymentConfig](record)
	latest := config.Status.LatestVersion

	number := ptr.Deref(choice.Version, latest)
	if choice.Previous {
		number--
	}

	switch found := historyOf(reader, config).find(number); {
	case latest == 0:
		return nil, apierrors.NewBadRequest(fmt.Sprintf("deploymentconfig %q has not been rolled out yet", config.Name))
	case number < 1 || number > latest:
		return nil, apierrors.NewBadRequest(
			fmt.Sprintf("deploymentconfig %q has no version %d: its versions go from 1 to %d", config.Name, number, latest))
	case found == nil && number < latest:
		return nil, apierrors.NewNotFound(corev1.Resource(controllers), controllerName(config.Name, number))
	case found != nil && found.phase == appsv1.DeploymentStatusPending && found.course().isUnderWay():
		waiting := fmt.Sprintf("the rollout of %s is %s", found.name(), doing[awaitAgent])

		return nil, kinds.NotStartedError(joined(waiting, found.pods().hindrance))
	case found == nil || found.phase == appsv1.DeploymentStatusNew || found.phase == appsv1.DeploymentStatusPending:
		return nil, kinds.NotStartedError(fmt.Sprintf("the rollout of %s has not begun", controllerName(config.Name, number)))
	default:
		return found.record, nil
	}
}
