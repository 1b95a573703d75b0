package legacy

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/kinds"
)

// Every field that has been dropped is a DeploymentConfig's:
//
//	spec.template.spec.host                    is now nodeName
//	spec.template.spec.volumes[].metadata      is now downwardAPI, where an item's name is its path
//	spec.strategy.rollingParams.updatePercent  is now maxSurge if it is positive, and else maxUnavailable
//
// The first two can be told from their successors. The last cannot, so an annotation keeps it.
const deploymentConfig = "DeploymentConfig"

// droppedFields returns the edits that put them back, in order.
func droppedFields(record *kinds.Record) (edits []edit) {
	spec := record.Get("spec")
	pod := spec.Get("template.spec")

	if node := pod.Get("nodeName"); node.Exists() {
		edits = append(edits, addMember(pod, "host", node.Raw))
	}

	pod.Get("volumes").ForEach(func(_, volume gjson.Result) bool {
		if source := volume.Get("downwardAPI"); source.IsObject() {
			edits = append(edits, addMember(volume, "metadata", metadataVolume(source)))
		}

		return true
	})

	annotations := record.Get("metadata.annotations")

	kept := annotations.Get(percentAnnotation)
	if !kept.Exists() {
		return inOrder(edits)
	}

	if len(annotations.Map()) == 1 {
		edits = append(edits, removeMember(record.JSON, "annotations", annotations))
	} else {
		edits = append(edits, removeMember(record.JSON, percentAnnotation, kept))
	}

	// Once its successor has been set to something else, it no longer describes the rollout.
	if percent, err := strconv.ParseInt(kept.Str, 10, 32); err == nil {
		rolling := spec.Get("strategy.rollingParams")

		if name, value := successorOf(percent); rolling.Get(name).Str == value {
			edits = append(edits, addMember(rolling, "updatePercent", strconv.FormatInt(percent, 10)))
		}
	}

	return inOrder(edits)
}

// metadataVolume leaves out the files that the older source could not describe.
func metadataVolume(downwardAPI gjson.Result) string {
	var files []string

	for _, item := range downwardAPI.Get("items").Array() {
		if field := item.Get("fieldRef"); field.Exists() {
			files = append(files, `{"fieldRef":`+field.Raw+`,"name":`+item.Get("path").Raw+"}")
		}
	}

	if files == nil {
		return "{}"
	}

	return `{"items":[` + strings.Join(files, ",") + "]}"
}

// successorOf returns the field of rollingParams that an updatePercent sets, and its value.
func successorOf(percent int64) (name, value string) {
	if percent < 0 {
		return "maxUnavailable", fmt.Sprintf("%d%%", -percent)
	}

	return "maxSurge", fmt.Sprintf("%d%%", percent)
}
