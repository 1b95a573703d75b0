package argocd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/events/log"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd"
	"github.com/decklog/decklog/kinds/argocd/link"
	"github.com/decklog/decklog/kinds/argocd/message"
	"github.com/decklog/decklog/kinds/rbac"
	"github.com/decklog/decklog/services/gateway/argocd/rpc"
	"github.com/decklog/decklog/services/gateway/pipeline"
)

const (
	// maxChangesTold is how many of an object's latest changes its events are made from.
	maxChangesTold = 1000
	// recentEvents is how far back they go without the history verb, which is as long as Argo CD keeps its own.
	recentEvents = time.Hour
)

type eventList = message.JSON[message.List[message.Event]]

// eventReader tells the log's events about one object as Kubernetes Events. None of them is stored.
type eventReader struct{ log *log.Log }

func serveEvents(server *rpc.Server, record *log.Log) {
	reader := eventReader{record}

	rpc.Unary(server, applicationService+"ListResourceEvents", reader.ofApplication, "GET "+applicationPath+"/events")
	rpc.Unary(server, "project.ProjectService/ListEvents", reader.ofProject, "GET /api/v1/projects/{name}/events")
}

func (r eventReader) ofApplication(call *pipeline.Call, query *message.ApplicationEventsQuery) (eventList, error) {
	if query.ResourceName != "" || query.ResourceUID != "" {
		return reading(link.Events, "the events of its resources")(call, query)
	}

	found, err := findApplication(call, "get", query.Application())
	if err != nil {
		return nil, err
	}

	return r.list(call, found, readableSince(call.Reader(), found))
}

func (r eventReader) ofProject(call *pipeline.Call, query *message.ProjectQuery) (eventList, error) {
	kind, key := call.Store.Registry().Must(argocd.Projects), projectKey(call, query.Name)

	if err := argocd.AuthorizeProject(call.Reader(), "get", key); err != nil {
		return nil, err
	}

	found := call.Snapshot.Get(key)
	if found == nil {
		return nil, apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	return r.list(call, found, rbac.Since(call.Reader(), kind.Access("get", key, "")))
}

// list is for an object that the caller has been able to read since a position.
func (r eventReader) list(call *pipeline.Call, object *kinds.Record, since events.Position) (eventList, error) {
	var (
		kind     = call.Store.Registry().Must(object.Key.Resource)
		earliest = time.Now().Add(-recentEvents)

		items []message.JSON[message.Event]
	)

	if floor, refusal := call.HistoryFloor(kind.Access("get", object.Key, "")); refusal == nil {
		since, earliest = floor, time.Time{}
	}

	err := r.walkBack(call.Request().Context(), object.Key, min(object.Position, call.Position()),
		func(previous, event *events.Event) (more bool, err error) {
			if event.Position <= since || event.Time.Before(earliest) || event.UID != object.UID || wasHidden(call, event) {
				return false, nil
			}

			for i, told := range slices.Backward(tell(call.Store.Registry(), previous, event)) {
				item, err := message.Encode(told.asEvent(kind, event, i))
				if err != nil {
					return false, err
				}

				items = append(items, item)
			}

			return true, nil
		})
	if err != nil {
		return nil, err
	}

	slices.Reverse(items)

	return message.ListOf(metav1.ListMeta{ResourceVersion: call.Position().String()}, items)
}

// wasHidden reports whether an event left an application in a project where the caller may not see it.
func wasHidden(call *pipeline.Call, event *events.Event) bool {
	return event.Resource == argocd.Applications &&
		argocd.Authorize(call.Reader(), "get", event.Key, gjson.GetBytes(event.Body, "spec.project").Str) != nil
}

// walkBack visits the latest events of a key, each with the one before it, back to the creation of its object.
func (r eventReader) walkBack(
	ctx context.Context, key events.Key, from events.Position, visit func(previous, event *events.Event) (bool, error),
) error {
	trail := log.Trail{Name: key.Name}
	trail.Resource, trail.Namespace, trail.Through = key.Resource, key.Namespace, from

	var later *events.Event

	for told := 0; ; trail.Through = later.Previous {
		page, err := r.log.Latest(ctx, trail)
		if err != nil || len(page) == 0 {
			return err
		}

		for i := range page {
			if later != nil {
				if more, err := visit(&page[i], later); !more || told == maxChangesTold {
					return err
				}
			}

			if later, told = &page[i], told+1; later.Previous == 0 {
				_, err := visit(nil, later)

				return err
			}
		}
	}
}

// asEvent returns the nth thing that is told of an event in the log.
func (t telling) asEvent(kind *kinds.Kind, event *events.Event, n int) *message.Event {
	when, annotations := metav1.NewTime(event.Time), map[string]string{"user": event.Actor.Name}
	destination := gjson.GetBytes(event.Body, "spec.destination")

	for name, value := range map[string]string{
		"dest-server": destination.Get("server").Str, "dest-namespace": destination.Get("namespace").Str,
		"impersonator": event.Actor.Impersonator, "reason": event.Reason,
	} {
		if value != "" {
			annotations[name] = value
		}
	}

	told := &message.Event{
		Metadata: metav1.ObjectMeta{
			Name: fmt.Sprintf("%s.%d.%d", event.Name, event.Position, n), Namespace: event.Namespace,
			ResourceVersion: event.Position.String(), CreationTimestamp: when, Annotations: annotations,
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: kind.APIVersion(), Kind: kind.Kind, Namespace: event.Namespace, Name: event.Name,
			UID: types.UID(event.UID), ResourceVersion: event.Position.String(),
		},
		Reason: t.reason, Message: t.text, Type: corev1.EventTypeNormal, Source: corev1.EventSource{Component: "argocd-server"},
		FirstTimestamp: when, LastTimestamp: when, Count: 1,
	}

	if t.warns {
		told.Type = corev1.EventTypeWarning
	}

	return told
}
