package openapi

import (
	"slices"

	"k8s.io/kube-openapi/pkg/validation/spec"
)

// The descriptions are short because every operation of every kind repeats them.
var (
	namespaceParameter = parameter("path", "namespace", "string", "The object's namespace.")
	nameParameter      = parameter("path", "name", "string", "The object's name.")

	dryRunParameter = query("dryRun", "string", "All: decide the request, but store nothing.")

	selectorParameters = []spec.Parameter{
		query("labelSelector", "string", "Only objects whose labels match."),
		query("fieldSelector", "string", "Only objects whose fields match."),
	}
	listParameters = slices.Concat(selectorParameters, []spec.Parameter{
		query("limit", "integer", "The most objects to return in one page."),
		query("continue", "string", "The token with which the previous page ended."),
		query("resourceVersion", "string", "The version to list at, or to watch from."),
		query("resourceVersionMatch", "string", "Exact or NotOlderThan: how to take resourceVersion."),
		query("watch", "boolean", "Stream changes rather than list."),
		query("allowWatchBookmarks", "boolean", "Report a watch's progress in BOOKMARK events."),
		query("sendInitialEvents", "boolean", "Begin a watch with every current object, then a bookmark."),
		query("timeoutSeconds", "integer", "End a watch after this long."),
	})
	writeParameters = []spec.Parameter{
		dryRunParameter,
		query("fieldManager", "string", "Who comes to own the fields that are set. An apply must say."),
		// kubectl leaves validation to the server only if it finds this on a kind's PATCH.
		query("fieldValidation", "string", "Ignore, Warn or Strict: what to do about unknown and duplicate fields."),
	}
	patchParameters = slices.Concat(writeParameters, []spec.Parameter{
		query("force", "boolean", "Let an apply take fields that other managers own."),
	})
	deleteParameters = []spec.Parameter{
		dryRunParameter,
		query("propagationPolicy", "string", "Background, Foreground or Orphan: what becomes of dependents."),
	}
)

func query(name, valueType, description string) spec.Parameter {
	return parameter("query", name, valueType, description)
}

func parameter(in, name, valueType, description string) spec.Parameter {
	return spec.Parameter{
		ParamProps:   spec.ParamProps{Name: name, In: in, Description: description, Required: in == "path"},
		SimpleSchema: spec.SimpleSchema{Type: valueType},
	}
}
