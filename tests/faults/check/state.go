package check

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/decklog/decklog/tests/faults/traffic"
)

// view is what one gateway holds of one resource, in all namespaces.
type view struct {
	gateway  int
	resource string
	version  int64
	objects  map[traffic.Key]traffic.Object
}

func readViews(ctx context.Context, client *traffic.Client) (views []view, err error) {
	for gateway := range client.Gateways {
		for _, resource := range []string{traffic.ConfigMaps, traffic.Secrets, traffic.Namespaces, traffic.Tokens} {
			body, err := client.Read(ctx, gateway, traffic.Key{Resource: resource}.Path())
			if err != nil {
				return nil, err
			}
			list := gjson.ParseBytes(body)
			shown := view{gateway, resource, list.Get("metadata.resourceVersion").Int(), map[traffic.Key]traffic.Object{}}
			for _, item := range list.Get("items").Array() {
				object := traffic.ParseObject(resource, item)
				shown.objects[traffic.Key{Resource: resource, Namespace: object.Namespace, Name: object.Name}] = object
			}
			views = append(views, shown)
		}
	}
	return views, nil
}

func gateways(e *Evidence, r *Result) {
	for _, shown := range e.views {
		r.expectf(shown.version >= e.rest, "gateway %d is at %d, and the log was at %d", shown.gateway, shown.version, e.rest)
		live := e.log.fold(shown.version)
		for key, event := range live {
			if key.Resource != shown.resource {
				continue
			}
			object, held := shown.objects[key], event.object
			if event.sealed && event.call == nil {
				held.Content = object.Content // Only this run's own sealed bodies are known.
			}
			r.expectf(object == held, "gateway %d has %s for %s, where the log has %s", shown.gateway, object, key, held)
		}
		for key, object := range shown.objects {
			r.expectf(live[key] != nil, "gateway %d has %s for %s, where the log has nothing", shown.gateway, object, key)
		}
	}
}

// projection is the active generation of the read model.
type projection struct {
	checkpoint int64
	positions  map[traffic.Key]int64
}

const selectProjection = `
	select checkpoint, resource, namespace, name, position
	from state_generations join state_objects using (generation) where active`

func readProjection(ctx context.Context, database *pgx.Conn) (projection, error) {
	var (
		found    = projection{positions: map[traffic.Key]int64{}}
		key      traffic.Key
		position int64
	)
	rows, _ := database.Query(ctx, selectProjection)
	_, err := pgx.ForEachRow(rows, []any{&found.checkpoint, &key.Resource, &key.Namespace, &key.Name, &position}, func() error {
		found.positions[key] = position
		return nil
	})
	if err != nil {
		return found, fmt.Errorf("read the read model: %w", err)
	}
	return found, nil
}

func readModel(e *Evidence, r *Result) {
	checkpoint := e.projection.checkpoint
	r.expectf(e.rest <= checkpoint && checkpoint <= e.log.head(), "it stays at %d, and the log is at %d", checkpoint, e.rest)
	live := e.log.fold(checkpoint)
	for key, event := range live {
		position := e.projection.positions[key]
		r.expectf(position == event.position, "it has position %d for %s, where the log has %s", position, key, event)
	}
	for key, position := range e.projection.positions {
		r.expectf(live[key] != nil, "it has position %d for %s, where the log has nothing", position, key)
	}
}

// uncollected returns the objects that a controller still had to deal with at a position.
func (e *Evidence) uncollected(position int64) (waiting []traffic.Object) {
	objects, live := e.log.list(e.history.Owned, "", position), map[string]bool{"": true}
	for _, object := range objects {
		live[object.UID] = true
	}
	for _, object := range objects {
		if object.Deleting || !live[object.Owner] {
			waiting = append(waiting, object)
		}
	}
	return waiting
}

func collected(e *Evidence, r *Result) {
	for _, object := range e.uncollected(e.rest) {
		r.expectf(false, "%s is still there", object)
	}
	doomed := map[string]bool{}
	for _, event := range e.log.byCollection[e.history.Owned] {
		object := event.object
		if event.call == nil {
			r.expectf(doomed[object.UID] || doomed[object.Owner], "no client's deletion called for %s", event)
		} else if event.call.Verb == traffic.Delete {
			doomed[object.UID] = true
		}
	}
}
