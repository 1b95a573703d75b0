package argocd

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

// historyPage is how many syncs one reply lists.
const historyPage = 100

// The events that can add to status.history: a sync, or a write of an application that was deployed by other means.
var historyTypes = lowerCase(argocd.SyncSucceeded, events.Created, events.Replaced, events.Patched)

func lowerCase(types ...events.Type) (names []string) {
	for _, name := range types {
		names = append(names, strings.ToLower(string(name)))
	}

	return names
}

// Past is what one caller may learn of an application's syncs. Those that have dropped out of status.history are in the
// versions that the log has of it.
type Past struct {
	Log         *log.Log
	Application *kinds.Record
	// Floor and Refusal are the history gate's verdict.
	Floor   events.Position
	Refusal error
	// Visible reports whether the caller may see an earlier version, which may have been in another project.
	Visible func(*kinds.Record) bool
}

func pastOf(call *pipeline.Call, record *log.Log, found *kinds.Record) *Past {
	past := &Past{Log: record, Application: found, Visible: argocd.Visible(call.Reader())}
	past.Floor, past.Refusal = call.HistoryFloor(applications(call).Access("get", found.Key, ""))

	return past
}

// List returns a page of the syncs whose ids are below one, or of the latest.
func (p *Past) List(ctx context.Context, before *int64) (message.JSON[message.History], error) {
	var page message.History

	err := p.walk(ctx, *cmp.Or(before, new(int64(math.MaxInt64))), func(deployment message.Deployment) bool {
		if page.More = len(page.Items) == historyPage; !page.More {
			page.Items = append(page.Items, deployment)
		}

		return !page.More
	})
	if err != nil {
		return nil, err
	}

	return message.Encode(&page)
}

// Recall returns the sync that a rollback names if only the log has it. If neither has, the handler says so.
func (p *Past) Recall(ctx context.Context, id *int64) (found *message.Deployment, err error) {
	oldest := p.Application.Get("status.history.0.id")
	if id == nil || *id < 0 || !oldest.Exists() || *id >= oldest.Int() {
		return nil, nil //nolint:nilnil // there is nothing to look for
	}

	if p.Refusal != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("application %s/%s does not have deployment with id %d any more, and it "+
			"takes the %s verb to find it in the log", p.Application.Key.Namespace, p.Application.Key.Name, *id, kinds.HistoryVerb))
	}

	err = p.walk(ctx, *id+1, func(deployment message.Deployment) bool {
		if deployment.ID == *id {
			found = &deployment
		}

		return false
	})

	return found, err
}

// walk visits syncs with ever lower ids, beginning below one, until visit returns false.
func (p *Past) walk(ctx context.Context, below int64, visit func(message.Deployment) bool) error {
	look := func(version *kinds.Record) (more bool) {
		for _, entry := range slices.Backward(version.Get("status.history").Array()) {
			if entry.Get("id").Int() >= below {
				continue
			}

			if deployment, err := (message.JSON[message.Deployment]{[]byte(entry.Raw)}).Decode(); err == nil {
				if below = deployment.ID; !visit(*deployment) {
					return false
				}
			}
		}

		return below > 0
	}

	if !look(p.Application) || p.Refusal != nil {
		return nil //nolint:nilerr // a refusal of the past only ends the search
	}

	key := p.Application.Key
	trail := log.Trail{Name: key.Name, Types: historyTypes}
	trail.Resource, trail.Namespace, trail.Through = key.Resource, key.Namespace, p.Application.Position

	for trail.Through > 0 {
		page, err := p.Log.Latest(ctx, trail)
		if err != nil || len(page) == 0 {
			return err
		}

		for i := range page {
			event := &page[i]
			version := &kinds.Record{Key: key, JSON: event.Body}

			if event.Position <= p.Floor || event.UID != p.Application.UID || !p.Visible(version) || !look(version) {
				return nil
			}

			trail.Through = event.Previous
		}
	}

	return nil
}

func listHistory(record *log.Log) func(*pipeline.Call, *message.HistoryQuery) (message.JSON[message.History], error) {
	return func(call *pipeline.Call, query *message.HistoryQuery) (message.JSON[message.History], error) {
		found, err := findApplication(call, "get", query.Application())
		if err != nil {
			return nil, err
		}

		return pastOf(call, record, found).List(call.Request().Context(), query.Before)
	}
}
