package console

import (
	"cmp"
	"net/http"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
)

const unknown = "Unknown"

var applicationColumns = []kinds.Column{
	kinds.TextColumn("Sync", "", "status.sync.status", unknown),
	kinds.TextColumn("Health", "", "status.health.status", unknown),
	kinds.StringColumn("Target", "", func(application *kinds.Record) string {
		return targetOf(sourcesOf(application)[0])
	}),
	kinds.StringColumn("Destination", "", destinationOf),
	kinds.AgeColumn(),
}

type applicationPage struct {
	Heading    heading
	Facts      []fact
	Conditions []string
	// Unserved means that nothing keeps the status up to date.
	Unserved bool
	// Sync and Manifests are addresses, of what the user may do.
	Sync, Manifests string
	Tree            tree
	Syncs           []pastSync
	// AllSyncs leads to the log's.
	AllSyncs string
}

// fact is one line of a summary.
type fact struct {
	Name, Text string
	// State is shown as a badge, before the text.
	State string
	Href  string
}

func destinationOf(application *kinds.Record) string {
	to := application.Get("spec.destination")
	cluster := cmp.Or(to.Get("name").Str, argocd.WithoutPassword(to.Get("server").Str))

	return strings.TrimSuffix(cluster+" / "+to.Get("namespace").Str, " / ")
}

// routed returns the object of a built-in kind that the page's path names, as of its moment, or nil.
func (v *visit) routed(resource string) (events.Key, *kinds.Record, error) {
	key := v.routedKey(resource)
	record, err := v.find(v.Store.Registry().Must(resource), key)

	return key, record, err
}

func (v *visit) application() error {
	key, application, err := v.routed(argocd.Applications)
	if err != nil {
		return err
	} else if application == nil {
		return v.showObject(key)
	}

	body := applicationPage{Heading: v.head(key, application), Facts: factsOfApplication(application)}

	if !v.Travels() {
		v.frame.Live, body.Unserved = "always", !v.isServed(key)

		if argocd.Authorize(v.Reader(), argocd.VerbOf[argocd.Sync], key, argocd.ProjectNameOf(application)) == nil {
			body.Sync = homeOf(key) + "/sync"
		}
	}

	for _, condition := range application.Get("status.conditions").Array() {
		body.Conditions = append(body.Conditions, shorten(condition.Get("type").Str+": "+condition.Get("message").Str, fullBytes))
	}

	if len(argocd.ManifestDigests(application.JSON)) > 0 {
		body.Manifests = v.link(homeOf(key) + "/manifests")
	}

	body.Tree = v.treeOf(application)

	if err := v.listSyncs(&body, application); err != nil {
		return err
	}

	return render(v, http.StatusOK, "application", v.frame, body)
}

func (v *visit) isServed(application events.Key) bool {
	return v.Serves(argocd.ControlNamespace(v.Snapshot, application.Namespace))
}

func factsOfApplication(application *kinds.Record) []fact {
	status, operation := application.Get("status"), application.Get("status.operationState")

	facts := []fact{
		{Name: "Sync state", State: cmp.Or(status.Get("sync.status").Str, unknown), Text: revisionOf(status.Get("sync"))},
		{Name: "Health", State: cmp.Or(status.Get("health.status").Str, unknown), Text: status.Get("health.message").Str},
	}

	if operation.Exists() {
		facts = append(facts, fact{Name: "Last sync", State: operation.Get("phase").Str, Text: operation.Get("message").Str})
	} else if requested := application.Get("operation"); requested.Exists() {
		facts = append(facts, fact{Name: "Last sync", State: "Pending", Text: "asked for by " + initiatorOf(requested)})
	}

	for _, source := range sourcesOf(application) {
		facts = append(facts, fact{Name: "Source", Text: argocd.WithoutPassword(source.Get("repoURL").Str) + " · " +
			cmp.Or(source.Get("chart").Str, source.Get("path").Str, ".") + " @ " + targetOf(source)})
	}

	policy := "Manual"
	if auto := application.Get("spec.syncPolicy.automated"); auto.Exists() && auto.Get("enabled").Type != gjson.False {
		policy = "Automated"
	}

	return append(facts, fact{Name: "Destination", Text: destinationOf(application)},
		fact{Name: "AppProject", Text: argocd.ProjectNameOf(application)}, fact{Name: "Sync policy", Text: policy})
}

// sourcesOf returns at least one, which may be empty.
func sourcesOf(application *kinds.Record) []gjson.Result {
	if sources := application.Get("spec.sources").Array(); len(sources) > 0 {
		return sources
	}

	return []gjson.Result{application.Get("spec.source")}
}

var commits = regexp.MustCompile(`\b([\da-f]{8})[\da-f]{32}\b`)

// abbreviate shortens the commits in a text.
func abbreviate(text string) string { return commits.ReplaceAllString(text, "$1") }

func targetOf(source gjson.Result) string {
	return abbreviate(cmp.Or(source.Get("targetRevision").Str, "HEAD"))
}

// revisionOf is for anything that has a revision, or several.
func revisionOf(holder gjson.Result) string {
	return abbreviate(cmp.Or(strings.Join(kinds.Strings(holder.Get("revisions")), ", "), holder.Get("revision").Str))
}

func initiatorOf(operation gjson.Result) string {
	if operation.Get("initiatedBy.automated").Bool() {
		return "automation"
	}

	return operation.Get("initiatedBy.username").Str
}
