// Package deploy declares apps.openshift.io: DeploymentConfig, the triggers that give it new versions, and the
// ReplicationController that records each version.
package deploy

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "github.com/openshift/api/apps/v1"

	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/typed"
	"github.com/decklog/decklog/kinds/workload"
)

// Configs is the resource of DeploymentConfigs.
const Configs = "deploymentconfigs.apps.openshift.io"

// Kinds returns the kinds of the group.
func Kinds() []*kinds.Kind { return []*kinds.Kind{configKind()} }

func configKind() *kinds.Kind {
	return &kinds.Kind{
		GroupVersionKind: appsv1.GroupVersion.WithKind("DeploymentConfig"),
		Plural:           "deploymentconfigs",
		ShortNames:       []string{"dc"},
		Categories:       []string{"all"},
		Namespaced:       true,
		Schema:           typed.New(typed.Rules[appsv1.DeploymentConfig]{Default: defaultConfig, Validate: validateConfig}),
		Generational: func(object, old *kinds.Object) bool {
			return !document.Equal(object.Content["spec"], old.Content["spec"])
		},
		HasStatus:      true,
		StatusMetadata: kinds.Bookkeeping,
		Scale:          workload.Scale(workload.PlainSelector),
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
