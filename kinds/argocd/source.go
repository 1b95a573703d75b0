package argocd

var (
	nameAndValue = object(fields{"name": text, "value": text}, "name", "value")

	jsonnetVariables = listOf(object(fields{"name": text, "value": text, "code": flag}, "name", "value"))

	directory = about("Options for a folder of plain manifests or Jsonnet.", object(fields{
		"recurse":                about("Read subfolders too.", flag),
		"include":                about("A glob of the files to read.", text),
		"exclude":                about("A glob of the files to skip.", text),
		"disableExtensionFilter": about("Read files whatever their extension.", flag),
		"jsonnet":                object(fields{"extVars": jsonnetVariables, "tlas": jsonnetVariables, "libs": texts}),
	}))

	helm = about("Options for rendering a Helm chart.", object(fields{
		"releaseName": about("The release name. It defaults to the application's.", text),
		"valueFiles":  about("Values files; later ones win.", texts),
		"values":      about("Values, as YAML text.", text),
		"valuesObject": about("Values, as an object. It wins over values.",
			shape{Type: "object", XPreserveUnknownFields: new(true)}),
		"parameters":              listOf(object(fields{"name": text, "value": text, "forceString": flag})),
		"fileParameters":          listOf(object(fields{"name": text, "path": text})),
		"apiVersions":             texts,
		"ignoreMissingValueFiles": flag,
		"kubeVersion":             text,
		"namespace":               text,
		"passCredentials":         flag,
		"skipCrds":                flag,
		"skipSchemaValidation":    flag,
		"skipTests":               flag,
		"version":                 text,
	}))

	kustomizePatch = object(fields{
		"patch":   text,
		"path":    text,
		"options": mapOf(flag),
		"target": object(fields{
			"group": text, "version": text, "kind": text, "namespace": text, "name": text,
			"labelSelector": text, "annotationSelector": text,
		}),
	})

	kustomize = about("Overrides for a Kustomize build.", object(fields{
		"images":  about("Image overrides, each as NAME=IMAGE:TAG.", texts),
		"patches": listOf(kustomizePatch),
		"replicas": listOf(object(fields{
			"name":  text,
			"count": {XIntOrString: true, AnyOf: []shape{{Type: "integer"}, {Type: "string"}}},
		}, "count", "name")),
		"apiVersions":               texts,
		"commonAnnotations":         textMap,
		"commonAnnotationsEnvsubst": flag,
		"commonLabels":              textMap,
		"components":                texts,
		"forceCommonAnnotations":    flag,
		"forceCommonLabels":         flag,
		"ignoreMissingComponents":   flag,
		"kubeVersion":               text,
		"labelIncludeTemplates":     flag,
		"labelWithoutSelector":      flag,
		"namePrefix":                text,
		"nameSuffix":                text,
		"namespace":                 text,
		"version":                   text,
	}))

	plugin = about("Options for a plugin that renders the manifests.", object(fields{
		"name":       text,
		"env":        listOf(nameAndValue),
		"parameters": listOf(object(fields{"name": text, "string": text, "array": texts, "map": textMap})),
	}))

	source = about("Where manifests come from.", object(fields{
		"repoURL":        about("The git, Helm or OCI repository.", text),
		"targetRevision": about("A branch, tag or commit, or a chart's version.", text),
		"path":           about("A folder in a git repository.", text),
		"chart":          about("A chart in a Helm repository.", text),
		"name":           about("Tells this source from the application's others.", text),
		"ref":            about("Lets other sources use this one's files, as $REF/PATH.", text),
		"tagPrefix":      text,
		"directory":      directory,
		"helm":           helm,
		"kustomize":      kustomize,
		"plugin":         plugin,
	}, "repoURL"))

	sources = about("Several sources, rendered together. They win over source.", listOf(source))

	sourceHydrator = about("Renders manifests into a branch, and syncs from there.", object(fields{
		"drySource": object(fields{
			"repoURL": text, "targetRevision": text, "path": text,
			"directory": directory, "helm": helm, "kustomize": kustomize, "plugin": plugin,
		}, "path", "repoURL", "targetRevision"),
		"hydrateTo": object(fields{"targetBranch": text}, "targetBranch"),
		"syncSource": object(fields{
			"repoURL":      text,
			"targetBranch": text,
			"path":         {Type: "string", MinLength: new(int64(1)), Pattern: `^.{2,}|[^./]$`},
		}, "path", "targetBranch"),
	}, "drySource", "syncSource"))
)
