// Package deploy declares apps.openshift.io: DeploymentConfig, the triggers that give it new versions, and the
// ReplicationController that records each version.
//
// A version is begun in trigger.go or on request, given its controller in rollout.go and reported on in status.go. In
// an attached project deployer.go takes it through the stages of its strategy, and rest.go says where the pods go
// afterwards. In any other, unattached.go makes it a record.
package deploy

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/openshift/attachment"
	"github.com/decklog/decklog/kinds/openshift/image"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

// Configs is the resource of DeploymentConfigs.
const Configs = "deploymentconfigs.apps.openshift.io"

// What the log calls the changes to a config and to its ReplicationControllers.
const (
	// ConfigTriggered, ImageTriggered and RolloutRequested each begin a version.
	ConfigTriggered  events.Type = "ConfigTriggered"
	ImageTriggered   events.Type = "ImageTriggered"
	RolloutRequested events.Type = "RolloutRequested"
	// ImageResolved is a trigger taking a new image that calls for no new version, or for none yet.
	ImageResolved events.Type = "ImageResolved"

	RolloutStarted   events.Type = "RolloutStarted"
	RolloutCompleted events.Type = "RolloutCompleted"
	RolloutCancelled events.Type = "RolloutCancelled"
	RolloutFailed    events.Type = "RolloutFailed"

	// RolloutProgressed is any step on a cluster between the start and the end that has no name of its own.
	RolloutProgressed events.Type = "RolloutProgressed"
	// PodRequested is a rollout asking for the pod of a hook or of a custom deployer.
	PodRequested  events.Type = "PodRequested"
	HookSucceeded events.Type = "HookSucceeded"
	HookFailed    events.Type = "HookFailed"

	// VersionRecovered is latestVersion catching up with the ReplicationControllers that a config has.
	VersionRecovered events.Type = "VersionRecovered"
)

var configName = appsv1.GroupVersion.WithKind("DeploymentConfig")

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind {
	return []*kinds.Kind{configKind(), generateKind(), legacyOnly(rollbackKind(rollBackToController))}
}

func configKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: configName,
		Plural:           "deploymentconfigs",
		ShortNames:       []string{"dc"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema: typed.New(typed.Rules[appsv1.DeploymentConfig]{
			Default: defaultConfig, Prepare: prepareConfig, Validate: validateConfig, Warn: advise,
		}),
		Generational:   startsGeneration,
		HasStatus:      true,
		StatusMetadata: kinds.Bookkeeping,
		RestoredStatus: kinds.LastStatus,
		StatusOnEdit:   raiseVersion,
		Scale:          workload.Scale(workload.PlainSelector),
		Requests:       map[string]*kinds.Kind{"instantiate": instantiateKind(), "rollback": rollbackKind(rollBackToRevision)},
		Log:            rolloutLog,
		Accompany:      recordOvertaken,
		Guard:          guardTriggers,
		Index:          followedStreams,
		Reconciler: &kinds.Reconciler{
			Actor: "system:deployment-controller",
			Step:  reconcile,
			Wakes: map[string]func(kinds.View, *kinds.Record) []events.Key{
				image.Streams: image.FollowersAmong(Configs), controllers: configNamedBy,
				attachment.Attachments: newlyAttachedOrDetached,
			},
		},
		Columns: []kinds.Column{
			kinds.NameColumn(),
			workload.CountColumn("Revision", "The latest version.", "status.latestVersion"),
			workload.CountColumn("Desired", "The pods that are wanted.", "spec.replicas"),
			workload.CountColumn("Current", "The pods of the latest version.", "status.updatedReplicas"),
			kinds.StringColumn("Triggered By", "What starts a rollout.", triggersCell),
		},
	}
}

// triggersCell reads "config,image(web:latest)". It leaves out image triggers that do not fire by themselves.
func triggersCell(record *kinds.Record) string {
	var triggers []string

	for _, trigger := range record.Get("spec.triggers").Array() {
		switch params := trigger.Get("imageChangeParams"); {
		case trigger.Get("type").Str == string(appsv1.DeploymentTriggerOnConfigChange):
			triggers = append(triggers, "config")
		case params.Get("automatic").Bool():
			triggers = append(triggers, fmt.Sprintf("image(%s)", params.Get("from.name").Str))
		}
	}

	slices.Sort(triggers)

	return strings.Join(slices.Compact(triggers), ",")
}
