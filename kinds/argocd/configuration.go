package argocd

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/yaml"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
)

// configuration is what the ConfigMap argocd-cm of a control namespace says about projects and clusters.
type configuration struct {
	inClusterDisabled bool
	globalProjects    []globalProject
}

// globalProject lends its rules to the projects that a selector picks.
type globalProject struct {
	name     string
	selector labels.Selector
}

func configurationOf(view kinds.View, controlNamespace string) *configuration {
	record := view.Get(events.Key{Resource: "configmaps", Namespace: controlNamespace, Name: "argocd-cm"})
	if record == nil {
		return &configuration{}
	}

	return kinds.Derived(record, readConfiguration)
}

// readConfiguration passes over what it cannot read, as Argo CD does.
func readConfiguration(record *kinds.Record) *configuration {
	read := &configuration{inClusterDisabled: record.Get(`data.cluster\.inClusterEnabled`).Str == "false"}

	var entries []struct {
		ProjectName   string               `json:"projectName"`
		LabelSelector metav1.LabelSelector `json:"labelSelector"`
	}

	if yaml.Unmarshal([]byte(record.Get("data.globalProjects").Str), &entries) != nil {
		return read
	}

	for _, entry := range entries {
		if selector, err := metav1.LabelSelectorAsSelector(&entry.LabelSelector); err == nil {
			read.globalProjects = append(read.globalProjects, globalProject{entry.ProjectName, selector})
		}
	}

	return read
}
