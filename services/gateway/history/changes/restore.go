package changes

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/engine"
	"github.com/decklog/decklog/kinds/refuse"
)

const namespaces = "namespaces"

// restore puts back one object, the objects of one kind in a namespace, or a namespace with all that it held.
func (u *undoing) restore(ctx context.Context) (err error) {
	if !u.query.Has("kind") || !u.query.Has("at") {
		return badRequest("restore needs kind, and at: a position, an RFC 3339 time, a date or an age such as 2h")
	}

	prune, err := u.flag("prune")
	if err != nil {
		return err
	}

	skipErased, err := u.flag("skipErased")
	if err != nil {
		return err
	}

	if err := u.admitRestore(ctx); err != nil {
		return err
	}

	then := u.remains(ctx)

	if u.kind.IsNamespace || u.key.Name == "" {
		err = u.gatherAll(then, prune)
	} else {
		err = u.gatherOne(then, prune)
	}

	// What could not be read looks as if it did not exist, and must not be pruned or reported as such.
	if then.Err() != nil {
		return then.Err()
	}

	if err != nil {
		return err
	}

	if err := u.leaveOutErased(skipErased); err != nil {
		return err
	}

	return u.carryOut(ctx, fmt.Sprintf("restore to position %d", u.restoration.At))
}

func (u *undoing) admitRestore(ctx context.Context) (err error) {
	if err := u.resolve(ctx); err != nil {
		return err
	}

	switch {
	case u.key.Name == "" && u.key.Namespace == "":
		return badRequest("restore needs a name or, for every object of a kind that is in namespaces, a namespace")
	case !u.kind.IsRestorable():
		return engine.NotRestorable(u.key.Resource)
	case u.kind.IsNamespace:
		u.guard, err = newGuard(u.Call, nil, events.Key{Namespace: u.key.Name})
	default:
		u.guard, err = newGuard(u.Call, u.kind, u.key)
	}

	if err != nil {
		return err
	}

	//nolint:contextcheck // ctx is that of the call, which Moment uses
	if u.restoration.At, err = u.Moment(u.query.Get("at")); err != nil {
		return err
	}

	if err := u.reach(ctx, u.restoration.At); err != nil {
		return err
	}

	// Whether an earlier project had an object of some name is part of its past too.
	return u.checkNamespaces(ctx, []engine.Earlier{{Key: u.key}})
}

func (u *undoing) gatherOne(then remains, prune bool) error {
	switch earlier, live := then.Get(u.key), u.Snapshot.Get(u.key); {
	case earlier != nil:
		return u.add(engine.Earlier{Key: u.key, Before: earlier.JSON})
	case then.erased[u.key] != nil:
		return then.erased[u.key]
	case live == nil:
		return u.didNotExist(u.key, "")
	case prune:
		return u.add(engine.Earlier{Key: u.key})
	default:
		return u.didNotExist(u.key, "; --prune removes it")
	}
}

func (u *undoing) didNotExist(key events.Key, advice string) error {
	return refuse.NotFoundf("%s %q did not exist at position %d%s", key.Resource, key.Name, u.restoration.At, advice)
}

// gatherAll takes every kind that the guard holds.
func (u *undoing) gatherAll(then remains, prune bool) error {
	namespace := events.Key{Resource: namespaces, Name: u.guard.key.Namespace}

	if then.uidOf(namespace) == "" {
		return u.didNotExist(namespace, "")
	}

	if u.kind.IsNamespace {
		if err := u.gatherNamespace(then, namespace); err != nil {
			return err
		}
	}

	for _, kind := range u.guard.held {
		if scope := (events.Scope{Resource: kind.Resource(), Namespace: namespace.Name}); !kind.IsRestorable() {
			u.leaveOut(then, scope)
		} else if err := u.gatherScope(then, scope, prune); err != nil {
			return err
		}
	}

	return nil
}

// leaveOut warns of a kind that is never restored, if there are or were any such objects.
func (u *undoing) leaveOut(then kinds.View, scope events.Scope) {
	for _, view := range []kinds.View{u.Snapshot, then} {
		for range view.Scan(kinds.Query{Scope: scope}) {
			u.warnf("left out, since they are never restored: %s", scope.Resource)

			return
		}
	}
}

// gatherNamespace takes the namespace itself, and says which kinds of its contents are left out.
func (u *undoing) gatherNamespace(then remains, key events.Key) error {
	floor, err := u.guard.floorOf(key)
	if err != nil {
		return err
	}

	switch earlier := then.Get(key); {
	case floor > u.restoration.At:
		u.guard.withheld = append(u.guard.withheld, namespaces)
	case earlier == nil:
		u.lost = append(u.lost, then.erased[key])
	case isWorthSending(earlier, u.Snapshot.Get(key)):
		if err := u.add(engine.Earlier{Key: key, Before: earlier.JSON}); err != nil {
			return err
		}
	default:
		u.restoration.Surveys = append(u.restoration.Surveys, engine.NewSurvey(u.Snapshot, key, u.restoration.At))
	}

	u.warnings = append(u.warnings, u.guard.omissions(u.restoration.At)...)

	// Definitions pass no gate, and this does not say whether the namespace held any of their objects.
	served, err := u.Store.Registry().ForThePast().All(then)

	var gone []string

	for _, kind := range served {
		if _, known := u.guard.floors[kind.Resource()]; !known && kind.Namespaced && kind.IsRestorable() {
			gone = append(gone, kind.Resource())
		}
	}

	for _, erased := range then.erasedIn(events.Scope{Resource: definitions}) {
		if u.Snapshot.Get(erased.Key) == nil {
			gone = append(gone, erased.Key.Name)
		}
	}

	if len(gone) > 0 {
		u.warnf("left out, until their definitions are restored: %s", strings.Join(slices.Compact(gone), ", "))
	}

	return err
}

// helmRecord is the type of the Secrets in which Helm keeps its revisions.
const helmRecord = "helm.sh/release.v1"

func (u *undoing) gatherScope(then remains, scope events.Scope, prune bool) error {
	existed := map[string]bool{}
	survey := engine.NewSurvey(u.Snapshot, events.Key{Resource: scope.Resource, Namespace: scope.Namespace}, u.restoration.At)

	for earlier := range then.Scan(kinds.Query{Scope: scope}) {
		existed[earlier.Key.Name] = true

		if live := u.Snapshot.Get(earlier.Key); earlier.Deleting && (live == nil || live.UID == earlier.UID) {
			u.warnf("%s/%s is left out, since it was being deleted then", scope.Resource, earlier.Key.Name)
			survey.LeftOut = append(survey.LeftOut, earlier.Key.Name)
		} else if isWorthSending(earlier, live) {
			if err := u.add(engine.Earlier{Key: earlier.Key, Before: earlier.JSON}); err != nil {
				return err
			}
		}
	}

	for _, erased := range then.erasedIn(scope) {
		existed[erased.Key.Name], u.lost = true, append(u.lost, erased)
		survey.LeftOut = append(survey.LeftOut, erased.Key.Name)
	}

	survey.Prune = prune
	u.restoration.Surveys = append(u.restoration.Surveys, survey)

	if !prune {
		u.warnOfNewer(scope, existed)
	}

	return nil
}

func (u *undoing) warnOfNewer(scope events.Scope, existed map[string]bool) {
	newer := 0

	for live := range u.Snapshot.Scan(kinds.Query{Scope: scope}) {
		if existed[live.Key.Name] || live.Deleting {
			continue
		}

		newer++

		if live.Get("type").Str == helmRecord {
			u.warnf("%s is kept, so Helm will go on taking that later revision for the one deployed", live.Key.Name)
		}
	}

	if newer > 0 {
		u.warnf("newer %s are kept (%d); --prune removes them", scope.Resource, newer)
	}
}

// isWorthSending is true of an unchanged dependent too, since its owner may be about to get a new uid.
func isWorthSending(earlier, live *kinds.Record) bool {
	return live == nil || live.Position != earlier.Position || live.HasOwners()
}

// checkNamespaces keeps what one project held from being handed to the members of a later one of the same name.
func (u *undoing) checkNamespaces(ctx context.Context, objects []engine.Earlier) error {
	then, replaced := u.remains(ctx), map[string]bool{}

	for _, object := range objects {
		name := object.Key.Namespace
		if object.Key.Resource == namespaces {
			name = object.Key.Name
		}

		if _, known := replaced[name]; !known && name != "" {
			key := events.Key{Resource: namespaces, Name: name}
			earlier, live := then.uidOf(key), u.Snapshot.Get(key)
			replaced[name] = earlier != "" && live != nil && earlier != live.UID
		}

		if replaced[name] {
			if err := u.admitToEarlierNamespace(object.Key, name); err != nil {
				return err
			}
		}
	}

	return then.Err()
}

func (u *undoing) admitToEarlierNamespace(key events.Key, namespace string) error {
	floor, err := u.guard.floorOf(key)

	switch {
	case err != nil:
		return err
	case floor != 0:
		return refuse.Forbiddenf("position %d is too early: the namespace %q was created later", u.restoration.At, namespace)
	case u.force:
		return nil
	default:
		return apierrors.NewConflict(u.Store.Registry().Must(namespaces).GroupResource(), namespace, fmt.Errorf(
			"it has been deleted and created again since position %d, and may have other members now; "+
				"--force writes into it all the same", u.restoration.At))
	}
}
