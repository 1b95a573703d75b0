package deploy

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "github.com/openshift/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/typed"
)

// maxPruned is how many old versions one step deletes. The next step goes on.
const maxPruned = 50

const superseded = "superseded by a newer version"

// reconcile takes one step. It either gives the config a new version, or brings the ReplicationControllers and the
// status in line with the version that it has. A rollout is at least three: the version, its controller, and the outcome.
func reconcile(tx kinds.Transaction, record *kinds.Record) error {
	config := typed.Read[appsv1.DeploymentConfig](record)
	versions := historyOf(tx, config)

	// A restore can bring back versions that the config has no count of.
	if count := len(versions); count > 0 && versions[count-1].number > config.Status.LatestVersion {
		config.Status.LatestVersion = versions[count-1].number

		return amend(tx, record, config, VersionRecovered)
	}

	if intent, stream := fireTriggers(tx, config, versions); intent != "" {
		// The step may have been woken by an agent's report that came after what it answers.
		if stream != nil && stream.Position > record.Position {
			tx.Continue(stream)
		} else {
			tx.Continue(record)
		}

		return amend(tx, record, config, intent)
	}

	_, attached := attachment.Of(tx, config.Namespace)
	if attached {
		deploy(tx, config, versions)
	} else {
		if wasAttached(record) {
			leaveCluster(secondsOf(tx.Now()), versions)
		}

		recordRollouts(config, versions)
	}

	if err := saveVersions(tx, versions); err != nil {
		return err
	}

	if err := prune(tx, config, versions); err != nil {
		return err
	}

	state, err := startLatest(tx, record, config, versions)
	if err != nil {
		return err
	}

	return amend(tx, record, config, report(tx.Now(), config, versions, state, attached))
}

// amend stores a changed config. What triggers set stays owned by whoever applied the manifest, who can therefore
// apply it again without a conflict.
func amend(tx kinds.Transaction, record *kinds.Record, config *appsv1.DeploymentConfig, intent events.Type) error {
	if intent == "" {
		return nil
	}

	kind := tx.Registry().Must(Configs)

	old, err := kind.Decode(record)
	if err != nil {
		return err
	}

	return tx.Amend(kind, typed.Object(config), old, intent)
}

// saveVersions writes the newest first, so that the log shows a version go up before the one it replaces goes down.
func saveVersions(tx kinds.Transaction, versions history) error {
	for _, v := range slices.Backward(versions) {
		if v.intent == "" {
			continue
		}

		if err := v.save(tx); err != nil {
			return err
		}
	}

	return nil
}

// prune deletes the oldest versions beyond revisionHistoryLimit, which does not count the latest or the active one.
func prune(tx kinds.Transaction, config *appsv1.DeploymentConfig, versions history) error {
	limit, active := config.Spec.RevisionHistoryLimit, versions.active()
	if limit == nil || versions.isRollingOut() {
		return nil
	}

	old := slices.DeleteFunc(slices.Clone(versions), func(v *version) bool {
		return v == active || v.number == config.Status.LatestVersion || v.record.Deleting
	})

	for _, v := range old[:min(max(len(old)-int(*limit), 0), maxPruned)] {
		if v.intent != "" || v.replicas > 0 || v.pods().reported && !v.isGone() {
			break // this step has written it, or it has pods yet
		}

		if err := tx.Delete(v.record.Key); err != nil {
			return err
		}
	}

	return nil
}

// startLatest creates the ReplicationController of the latest version if that is due, and says how things stand.
func startLatest(
	tx kinds.Transaction, record *kinds.Record, config *appsv1.DeploymentConfig, versions history,
) (progress, error) {
	number := config.Status.LatestVersion
	name, latest, trigger := controllerName(config.Name, number), versions.find(number), awaited(config)

	switch {
	case config.Spec.Paused:
		return paused, nil
	case trigger != nil:
		return waitingForImage(config, trigger), nil
	case number == 0:
		return waitingForRequest, nil
	case latest != nil:
		return progressOf(latest), nil
	case versions.isRollingOut():
		return waitingForEarlier, nil
	case tx.Get(events.Key{Resource: controllers, Namespace: config.Namespace, Name: name}) != nil:
		return cannotCreate(name, "one of that name exists and belongs to something else; delete it or roll out again"), nil
	}

	return createController(tx, record, config)
}

func createController(tx kinds.Transaction, record *kinds.Record, config *appsv1.DeploymentConfig) (progress, error) {
	controller, err := newController(config)
	if err != nil {
		return progress{}, err
	}

	name := controller.Name

	if _, attached := attachment.Of(tx, config.Namespace); attached {
		const room = apivalidation.TotalAnnotationSizeLimitB - courseBytes

		if len(controller.Annotations[appsv1.DeploymentEncodedConfigAnnotation]) > room {
			return cannotCreate(name, fmt.Sprintf("the config is over %d KiB", room>>10)), nil
		}

		tx.Continue(record)
		(&course{Origin: record.Position}).storeIn(controller)
	}

	err = tx.Create(tx.Registry().Must(controllers), typed.Object(controller))

	if refusal, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsInvalid(err) {
		return cannotCreate(name, firstCause(refusal)), nil
	}

	return started(name), err
}

// firstCause picks the same cause each time, or the status would never settle: labels are checked in no order.
func firstCause(refusal *apierrors.StatusError) string {
	causes := make([]string, len(refusal.ErrStatus.Details.Causes))
	for i, cause := range refusal.ErrStatus.Details.Causes {
		causes[i] = fmt.Sprintf("%s: %.400s", cause.Field, cause.Message)
	}

	return slices.Min(causes)
}
