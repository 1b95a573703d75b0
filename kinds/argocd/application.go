package argocd

var applicationSchema = root("An Application says which manifests belong in which cluster.", fields{
	"spec":      applicationSpec,
	"operation": operation,
	"status":    applicationStatus,
})

var (
	destination = about("The cluster, by server or by name, and the namespace in it.",
		object(fields{"server": text, "name": text, "namespace": text}))

	ignoreDifferences = about("Fields whose drift does not make the application out of sync.", listOf(object(fields{
		"group": text, "kind": text, "namespace": text, "name": text,
		"jsonPointers": texts, "jqPathExpressions": texts, "managedFieldsManagers": texts,
	}, "kind")))

	retry = about("How a failed sync is tried again.", object(fields{
		"limit":   integer,
		"refresh": flag,
		"backoff": object(fields{"duration": text, "factor": integer, "maxDuration": text}),
	}))

	namespaceMetadata = object(fields{"labels": textMap, "annotations": textMap})

	applicationSpec = about("What is wanted.", object(fields{
		"project":              about("The AppProject that the application belongs to.", text),
		"destination":          destination,
		"source":               source,
		"sources":              sources,
		"sourceHydrator":       sourceHydrator,
		"ignoreDifferences":    ignoreDifferences,
		"info":                 about("Notes and links for people.", listOf(nameAndValue)),
		"revisionHistoryLimit": about("How many entries status.history keeps.", integer),
		"syncPolicy": about("When and how to sync.", object(fields{
			"automated": about("Sync without being asked.",
				object(fields{"enabled": flag, "prune": flag, "selfHeal": flag, "allowEmpty": flag})),
			"syncOptions":              texts,
			"retry":                    retry,
			"managedNamespaceMetadata": namespaceMetadata,
		})),
	}, "destination", "project"))
)

var (
	initiatedBy = object(fields{"username": text, "automated": flag})
	forceable   = object(fields{"force": flag})

	operation = about("A sync that has been asked for.", object(fields{
		"info":        listOf(nameAndValue),
		"initiatedBy": initiatedBy,
		"retry":       retry,
		"sync": object(fields{
			"revision": text, "revisions": texts, "source": source, "sources": sources,
			"dryRun": flag, "prune": flag, "manifests": texts, "syncOptions": texts,
			"autoHealAttemptsCount": integer,
			"syncStrategy":          object(fields{"apply": forceable, "hook": forceable}),
			"resources": listOf(object(fields{
				"group": text, "kind": text, "namespace": text, "name": text,
			}, "kind", "name")),
		}),
	}))
)

var (
	health = object(fields{"status": text, "message": text, "lastTransitionTime": timestamp})

	operationState = about("The latest sync, running or finished.", object(fields{
		"operation": operation, "phase": text, "message": text, "retryCount": integer,
		"startedAt": timestamp, "finishedAt": timestamp,
		"syncResult": object(fields{
			"revision": text, "revisions": texts, "source": source, "sources": sources,
			"managedNamespaceMetadata": namespaceMetadata,
			"resources": listOf(object(fields{
				"group": text, "version": text, "kind": text, "namespace": text, "name": text,
				"status": text, "message": text, "images": texts, "hookType": text, "hookPhase": text, "syncPhase": text,
			}, "group", "kind", "name", "namespace", "version")),
		}, "revision"),
	}, "operation", "phase", "startedAt"))

	hydration = object(fields{
		"lastComparedDryRevision": text,
		"lastSuccessfulOperation": object(fields{"drySHA": text, "hydratedSHA": text, "sourceHydrator": sourceHydrator}),
		"currentOperation": object(fields{
			"phase": oneOf("Hydrating", "Failed", "Hydrated"), "message": text,
			"startedAt": timestamp, "finishedAt": timestamp,
			"drySHA": text, "hydratedSHA": text, "sourceHydrator": sourceHydrator,
		}, "message", "phase"),
	})

	applicationStatus = about("What was last seen.", object(fields{
		"health": health,
		"sync": about("Whether the cluster matches the source.", object(fields{
			"status": text, "revision": text, "revisions": texts,
			"comparedTo": object(fields{
				"destination": destination, "source": source, "sources": sources, "ignoreDifferences": ignoreDifferences,
			}, "destination"),
		}, "status")),
		"conditions": listOf(object(fields{
			"type": text, "message": text, "lastTransitionTime": timestamp,
		}, "message", "type")),
		"history": about("Completed syncs, oldest first.", listOf(object(fields{
			"id": integer, "deployStartedAt": timestamp, "deployedAt": timestamp, "initiatedBy": initiatedBy,
			"revision": text, "revisions": texts, "source": source, "sources": sources,
		}, "deployedAt", "id"))),
		"resources": about("The objects that the application manages.", listOf(object(fields{
			"group": text, "version": text, "kind": text, "namespace": text, "name": text,
			"status": text, "health": health, "hook": flag, "syncWave": integer,
			"requiresPruning": flag, "requiresDeletionConfirmation": flag,
		}))),
		"operationState":       operationState,
		"sourceHydrator":       hydration,
		"summary":              object(fields{"externalURLs": texts, "images": texts, "isAppOfApps": flag}),
		"controllerNamespace":  text,
		"observedAt":           timestamp,
		"reconciledAt":         timestamp,
		"resourceHealthSource": text,
		"sourceType":           text,
		"sourceTypes":          texts,
	}))
)
