package argocd

import (
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

var (
	clusterKinds    = listOf(object(fields{"group": text, "kind": text, "name": text}, "group", "kind"))
	namespacedKinds = listOf(object(fields{"group": text, "kind": text}, "group", "kind"))
	issuedTokens    = listOf(object(fields{"id": text, "iat": integer, "exp": integer}, "iat"))

	sourceIntegrity = object(fields{
		"git": object(fields{
			"policies": listOf(object(fields{
				"repos": listOf(object(fields{"url": text}, "url")),
				"gpg":   object(fields{"mode": text, "keys": texts}, "keys", "mode"),
			}, "gpg", "repos")),
		}, "policies"),
	}, "git")

	syncWindow = object(fields{
		"kind": text, "schedule": text, "duration": text, "timeZone": text, "description": text,
		"applications": texts, "clusters": texts, "namespaces": texts,
		"andOperator": flag, "manualSync": flag, "syncOverrun": flag,
	})

	projectSchema = root("An AppProject groups applications, and states what they may deploy, from where and to where.", fields{
		"spec": object(fields{
			"description":      {Type: "string", MaxLength: new(int64(255))},
			"sourceRepos":      about("Globs of the repositories that applications may use.", texts),
			"sourceNamespaces": about("The other namespaces in which its applications may live.", texts),
			"destinations":     about("Globs of the places that applications may deploy to.", listOf(destination)),
			"destinationServiceAccounts": listOf(object(fields{
				"server": text, "namespace": text, "defaultServiceAccount": text,
			}, "defaultServiceAccount", "server")),
			"clusterResourceWhitelist":   clusterKinds,
			"clusterResourceBlacklist":   clusterKinds,
			"namespaceResourceWhitelist": namespacedKinds,
			"namespaceResourceBlacklist": namespacedKinds,
			"orphanedResources": object(fields{
				"warn":   flag,
				"ignore": listOf(object(fields{"group": text, "kind": text, "name": text})),
			}),
			"permitOnlyProjectScopedClusters": flag,
			"roles": listOf(object(fields{
				"name": text, "description": text, "groups": texts, "policies": texts, "jwtTokens": issuedTokens,
			}, "name")),
			"signatureKeys":   listOf(object(fields{"keyID": text}, "keyID")),
			"sourceIntegrity": sourceIntegrity,
			"syncWindows":     about("Times at which syncing is allowed or denied.", listOf(syncWindow)),
		}),
		"status": object(fields{"jwtTokensByRole": mapOf(object(fields{"items": issuedTokens}))}),
	})
)

// defaultProject allows everything, as Argo CD's does.
func defaultProject(kind *kinds.Kind) *kinds.Object {
	project := kind.NewObject(Namespace, DefaultProject)
	project.Content["spec"] = document.Tree{
		"sourceRepos":              []document.Value{"*"},
		"destinations":             []document.Value{document.Tree{"server": "*", "namespace": "*"}},
		"clusterResourceWhitelist": []document.Value{document.Tree{"group": "*", "kind": "*"}},
	}

	return project
}
