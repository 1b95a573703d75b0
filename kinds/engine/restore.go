package engine

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/fxamacker/cbor/v2"
	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
	"github.com/decklog/decklog/kinds/rbac"
)

// Restoration is the payload of [events.Restore]. A decision cannot read the log, so a gateway brings the past to it.
type Restoration struct {
	// At is the position whose state is put back.
	At events.Position
	// Reverts keeps what has changed since each object's After, where a restore overwrites it.
	Reverts bool `cbor:",omitempty"`
	Objects []Earlier
	// Surveys cover whatever a restore is for that may be missing from Objects.
	Surveys []Survey `cbor:",omitempty"`
	// Plan, if set, is what [PlanOf] made of a dry run. The command is refused unless it comes to the same.
	Plan string `cbor:",omitempty"`
}

// Earlier is one object of a [Restoration].
type Earlier struct {
	Key events.Key
	// Before is its JSON at that position. If there is none, the object is to be removed.
	Before []byte `cbor:",omitempty"`
	// After is its JSON as the reverted command left it, if it left any.
	After []byte `cbor:",omitempty"`
	// LastStatus is the JSON of the status with which it was deleted, if it is gone and its kind asks for that.
	LastStatus []byte `cbor:",omitempty"`
}

// Command returns the command that carries the restoration out.
func (r *Restoration) Command(reason string) (events.Command, error) {
	payload, err := cbor.Marshal(r)
	if err != nil {
		return events.Command{}, fmt.Errorf("encode the restoration: %w", err)
	}

	return events.Command{Action: events.Restore, Reason: reason, Payload: payload}, nil
}

// reinstatement is the write that one object needs.
type reinstatement struct {
	key  events.Key
	kind *kinds.Kind
	// live is the object now, and wanted what it is to become. Either is nil for none.
	live, wanted *kinds.Object
	// uid is that of an object that is created anew. It is never the old one, to which tokens and passwords are tied.
	uid types.UID
}

// restore plans and authorizes every write before it makes any, so that none of them lends or takes away the
// right to another.
func (t *transaction) restore() error {
	var restoration Restoration
	if err := cbor.Unmarshal(t.command.Payload, &restoration); err != nil {
		return fmt.Errorf("decode the restoration: %w", err)
	}

	if err := restoration.resurvey(t); err != nil {
		return err
	}

	plan, err := t.plan(&restoration)
	if err != nil {
		return err
	}

	planned := make(map[events.Key]*reinstatement, len(plan))
	for _, step := range plan {
		planned[step.key] = step
	}

	for _, step := range plan {
		if err := t.prepare(step, planned, restoration.Reverts); err != nil {
			return err
		}
	}

	slices.SortStableFunc(plan, func(a, b *reinstatement) int { return cmp.Compare(a.stage(), b.stage()) })

	for _, step := range plan {
		if err := t.reinstate(step); err != nil {
			return err
		}
	}

	if restoration.Plan != "" && restoration.Plan != PlanOf(t.registry, &t.recorder, restoration.At, t.written) {
		return errOtherPlan
	}

	t.outcome = events.Outcome{Warnings: t.outcome.Warnings}
	for i := range t.written {
		t.outcome.Objects = append(t.outcome.Objects, events.Version{Key: t.written[i].Key})
	}

	return nil
}

func (t *transaction) plan(restoration *Restoration) (plan []*reinstatement, err error) {
	var overlaps []overlap

	for _, earlier := range restoration.Objects {
		step, err := t.recall(earlier, restoration.At)
		if err != nil {
			return nil, err
		}

		if restoration.Reverts {
			found, err := step.undo(earlier.After)
			if err != nil {
				return nil, err
			}

			overlaps = append(overlaps, found...)
		}

		switch withheld := t.admitSecrets(step, restoration.At); {
		case withheld != nil && (restoration.Reverts || len(restoration.Objects) == 1):
			return nil, apierrors.NewForbidden(step.kind.GroupResource(), step.key.Name, withheld)
		case withheld != nil:
			t.Warn(fmt.Sprintf("%s is left out: %v", describe(step.key), withheld))
		case step.live != nil || step.wanted != nil:
			plan = append(plan, step)
		}
	}

	if len(overlaps) > 0 {
		return nil, overlapping(overlaps)
	}

	return plan, nil
}

// recall decodes an object as it was and as it is.
func (t *transaction) recall(earlier Earlier, at events.Position) (*reinstatement, error) {
	kind, err := t.kindOf(earlier)
	if err != nil {
		return nil, err
	}

	// The gateway has asked too, but the project may have been replaced since by another of the same name.
	if err := t.admitToPast(kind, earlier.Key, at); err != nil {
		return nil, err
	}

	if kind.Hidden || earlier.Before != nil && !kind.IsRestorable() {
		return nil, NotRestorable(earlier.Key.Resource)
	}

	t.sealed = t.sealed || kind.Secrecy() != nil
	step := &reinstatement{key: earlier.Key, kind: kind}

	if record := t.Get(earlier.Key); record != nil {
		if step.live, err = kind.Decode(record); err != nil {
			return nil, err
		}
	}

	if earlier.Before == nil {
		return step, nil
	}

	if step.wanted, err = kind.Decode(&kinds.Record{JSON: earlier.Before}); err != nil || earlier.LastStatus == nil {
		return step, err
	}

	last, err := document.ParseJSON(earlier.LastStatus)
	if err == nil {
		step.wanted.Content["status"], err = last.Tree()
	}

	return step, err
}

// NotRestorable is the refusal for a kind that is not [kinds.Kind.IsRestorable].
func NotRestorable(resource string) error {
	return apierrors.NewBadRequest(resource + " cannot be restored: tokens, passwords, OAuth clients, Leases, Events " +
		"and whatever clients cannot both create and replace are never brought back")
}

// kindOf prefers the version in which an object was written.
func (t *transaction) kindOf(earlier Earlier) (*kinds.Kind, error) {
	written := schema.FromAPIVersionAndKind(gjson.GetBytes(earlier.Before, "apiVersion").Str, "")

	for _, version := range []string{written.Version, ""} {
		if kind, err := t.registry.Find(t, earlier.Key.Resource, version); kind != nil || err != nil {
			return kind, err
		}
	}

	return nil, apierrors.NewBadRequest(earlier.Key.Resource + " is no longer served: restore its definition first")
}

func (t *transaction) admitToPast(kind *kinds.Kind, key events.Key, at events.Position) error {
	collection := events.Key{Namespace: key.Namespace}

	for _, read := range []kinds.Access{kind.Access("list", collection, ""), kind.Access("get", key, "")} {
		if floor, err := rbac.HistoryFloor(t, read); err == nil && floor <= at {
			return nil
		}
	}

	return apierrors.NewForbidden(kind.GroupResource(), "",
		fmt.Errorf("user %q cannot read their history at position %d", t.subject.Name, at))
}

// admitSecrets keeps a restore from showing an old secret, by putting it back, to whoever may not see old Secrets.
func (t *transaction) admitSecrets(step *reinstatement, at events.Position) error {
	if step.kind.Secrets == nil || step.wanted == nil || rbac.SeesOldSecrets(t, step.key.Namespace, at) {
		return nil
	}

	wanted, err := step.wanted.JSON()
	if err != nil {
		return err
	}

	unknown := sets.New(step.kind.Secrecy().In(wanted)...)
	if live := t.Get(step.key); live != nil {
		unknown.Delete(step.kind.Secrecy().In(live.JSON)...)
	}

	if unknown.Len() > 0 {
		return errors.New("it held a secret then that it does not hold now, and bringing that back takes history on secrets")
	}

	return nil
}

// prepare authorizes a step, and settles all of it that depends on the state before the command.
func (t *transaction) prepare(step *reinstatement, planned map[events.Key]*reinstatement, reverts bool) error {
	verb, target := "update", step.key

	switch {
	case step.wanted == nil:
		verb = "delete"
	case step.live == nil:
		verb, target.Name = "create", "" // as on a POST, a rule for some names only does not allow it
	}

	if !step.kind.Restores(verb) {
		return apierrors.NewMethodNotSupported(step.kind.GroupResource(), verb)
	}

	if err := rbac.Authorize(t, step.kind.Access(verb, target, "")); err != nil {
		return err
	}

	switch {
	case step.wanted == nil && !t.takesOthersAlong(step, planned):
		return nil
	case step.wanted == nil && reverts:
		return overlapping([]overlap{{key: step.key, what: "has come to hold or own other objects"}})
	case step.wanted == nil:
		return apierrors.NewConflict(step.kind.GroupResource(), step.key.Name,
			errors.New("pruning it would also delete objects that it holds or owns, outside this restore: delete it yourself first"))
	case step.live != nil && step.live.DeletionTimestamp != nil:
		return apierrors.NewConflict(step.kind.GroupResource(), step.key.Name,
			errors.New("it is being deleted, which cannot be called off: try again once it is gone"))
	default:
		return t.repairOwners(step, planned)
	}
}

// stage orders the writes: containers before their contents, roles before the bindings whose guard reads them,
// and removals last.
func (r *reinstatement) stage() int {
	switch {
	case r.wanted == nil:
		return 3
	case r.kind.Container != nil:
		return 0
	case r.key.Resource == rbac.RoleBindings || r.key.Resource == rbac.ClusterRoleBindings:
		return 2
	default:
		return 1
	}
}
