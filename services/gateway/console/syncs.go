package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/refuse"
	"github.com/decklog/decklog/projections/history"
)

const shownSyncs = 10

type pastSync struct {
	Time                           time.Time
	Result, What, Event, Manifests string
}

func argoPath(application events.Key) string {
	return "/api/v1/applications/" + url.PathEscape(application.Name)
}

// listSyncs takes the latest from the log, for whoever may read that, and older ones from the application's own status.
func (v *visit) listSyncs(body *applicationPage, application *kinds.Record) error {
	key, query := application.Key, about(application.Key)
	query["type"] = []string{string(argocd.SyncSucceeded), string(argocd.SyncFailed)}

	if inquiry, err := v.inquire(query); err == nil {
		page, err := inquiry.Page(v.ctx(), latest, shownSyncs, nil)
		if err != nil {
			return err
		}

		for _, found := range page.Entries {
			ended, result := v.brief(found, false), strings.TrimPrefix(string(found.Type), "Sync")
			body.Syncs = append(body.Syncs, pastSync{found.Time, result, abbreviate(found.Reason), ended.Href, ended.Manifests})
		}

		body.AllSyncs = v.link(Root, "project", key.Namespace, "kind", key.Resource, "name", key.Name,
			"type", string(argocd.SyncSucceeded+","+argocd.SyncFailed))
	} else if !apierrors.IsForbidden(err) {
		return err
	}

	// The status has whole seconds, by the agent's clock.
	const skew = 2 * time.Second

	older := v.now().Add(skew)
	if logged := len(body.Syncs); logged > 0 {
		older = body.Syncs[logged-1].Time.Add(-skew)
	}

	for _, deployed := range slices.Backward(application.Get("status.history").Array()) {
		if when := deployed.Get("deployedAt").Time(); when.Before(older) && len(body.Syncs) < shownSyncs {
			what := fmt.Sprintf("sync for %s to %s", cmp.Or(initiatorOf(deployed), "someone"), revisionOf(deployed))
			body.Syncs = append(body.Syncs, pastSync{Time: when, Result: "Succeeded", What: what})
		}
	}

	return nil
}

type manifestsPage struct {
	Heading   heading
	Revision  string
	Manifests []manifest
	Cut       int
}

type manifest struct {
	Title string
	Lines []history.Line
}

func (v *visit) manifests() error {
	key, application, err := v.routed(argocd.Applications)
	if application == nil {
		return cmp.Or(err, refuse.NotFoundf("there is no such application at this moment"))
	}

	applied, err := v.call(question{Path: v.atMoment("/apis/argoproj.io/v1alpha1/namespaces/" + url.PathEscape(key.Namespace) +
		"/applications/" + url.PathEscape(key.Name) + "/manifests")})
	if err != nil {
		return err
	}

	body, room := manifestsPage{Heading: v.head(key, application)}, maxLines
	body.Revision = revisionOf(application.Get("status.operationState.syncResult"))

	for _, object := range gjson.GetBytes(applied, "items").Array() {
		lines, cut := bounded(v.linesOfManifest(object), room)
		if room, body.Cut = room-len(lines), body.Cut+cut; len(lines) > 0 {
			body.Manifests = append(body.Manifests, manifest{object.Get("kind").Str + " " + object.Get("metadata.name").Str, lines})
		}
	}

	return render(v, http.StatusOK, "manifests", v.frame, body)
}

// linesOfManifest hides what would be secret if the object were stored here. An agent masks only Secrets.
func (v *visit) linesOfManifest(object gjson.Result) []history.Line {
	record := &kinds.Record{
		Key:  events.Key{Namespace: object.Get("metadata.namespace").Str, Name: object.Get("metadata.name").Str},
		JSON: []byte(object.Raw),
	}

	// By its name alone, since OpenShift's kinds have been in two groups.
	for _, kind := range v.Store.Registry().BuiltIn() {
		if kind.Kind == object.Get("kind").Str && kind.IsStored() && kind.Secrecy() != nil {
			record.Key.Resource = kind.Resource()
		}
	}

	return v.linesOf(record)
}

type syncPage struct {
	Facts    []fact
	Unserved bool
	// Differing are the resources that were out of sync when the agent last looked.
	Differing []*node
	Confirm   confirmation
}

func (v *visit) sync() error {
	key, application, err := v.routed(argocd.Applications)
	if application == nil {
		return cmp.Or(err, refuse.NotFoundf("there is no such application"))
	}

	body := syncPage{Facts: factsOfApplication(application), Unserved: !v.isServed(key), Confirm: confirmation{
		Action: v.frame.Path, Cancel: homeOf(key), Plan: application.Position.String(),
	}}

	code, err := v.confirm(&body.Confirm, "Sync", func(plan string, header http.Header) (string, error) {
		header.Set("Content-Type", document.JSON)

		order, err := document.Encode(message.ApplicationSyncRequest{AppNamespace: key.Namespace, Prune: v.form.Has("prune")})
		if err == nil {
			path := address(argoPath(key)+"/sync", "resourceVersion", plan)
			_, err = v.call(question{Method: http.MethodPost, Path: path, Body: string(order), Header: header})
		}

		return address(homeOf(key), "done", "sync"), err
	})
	if err != nil || v.Response().Committed {
		return err
	}

	body.Differing = slices.DeleteFunc(recordedNodes(application),
		func(resource *node) bool { return resource.Sync != "OutOfSync" })

	return render(v, code, "sync", v.frame.titled("Sync "+key.Name, link{key.Name, homeOf(key)}), body)
}
