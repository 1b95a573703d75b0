package argocd

import (
	"cmp"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/argocd/message"
)

// Argo CD's commands for a project. Those of the Kubernetes API make none of their checks, as on a cluster.
const (
	// CreateProject changes nothing when it is repeated. With [events.Options.Force] it overwrites a different spec.
	CreateProject events.Action = "create-project"
	// UpdateProject replaces one, unless applications would lose a source or a destination.
	UpdateProject events.Action = "update-project"
	// DeleteProject deletes one that no application is in.
	DeleteProject events.Action = "delete-project"
)

func projectActions() map[events.Action]*kinds.Action {
	return map[events.Action]*kinds.Action{
		CreateProject: {Verb: "create", Decide: createProject},
		UpdateProject: {Verb: "update", Decide: updateProject},
		DeleteProject: {Verb: "delete", Decide: deleteProject},
	}
}

func createProject(tx kinds.Transaction, kind *kinds.Kind) error {
	wanted, project, err := sentProject(tx, kind)
	if err != nil {
		return err
	}

	record := tx.Get(kind.Key(wanted.Namespace, wanted.Name))
	if record == nil {
		return tx.Create(kind, wanted)
	}

	existing, err := kind.Decode(record)
	if err != nil {
		return err
	}

	updated := existing.Clone()

	if tx.Command().Options.Force {
		updated.Content["spec"] = wanted.Content["spec"]
		err = AuthorizeProject(tx, "update", record.Key)
	} else if err = AuthorizeProject(tx, "get", record.Key); err == nil {
		err = sameOrRefused("project", kinds.Parsed[message.Project](record).Spec, project.Spec)
	}

	if err != nil {
		return err
	}

	return replaceProject(tx, kind, updated, existing, Upserted)
}

func updateProject(tx kinds.Transaction, kind *kinds.Kind) error {
	wanted, _, err := sentProject(tx, kind)
	if err != nil {
		return err
	}

	record := tx.Get(tx.Command().Target)
	if record == nil {
		return apierrors.NewNotFound(kind.GroupResource(), wanted.Name)
	}

	existing, err := kind.Decode(record)
	if err != nil {
		return err
	}

	wanted.Labels = keeping(isKeptBeside, existing.Labels, wanted.Labels)
	wanted.Annotations = keeping(isKeptBeside, existing.Annotations, wanted.Annotations)

	return replaceProject(tx, kind, wanted, existing, events.Replaced)
}

// sentProject returns the payload, both as an object and as a message, if its spec is sound.
func sentProject(tx kinds.Transaction, kind *kinds.Kind) (*kinds.Object, *message.Project, error) {
	if len(tx.Command().Payload) == 0 {
		return nil, nil, badRequestf("missing payload 'project' in request")
	}

	object, err := tx.Input(kind)
	if err != nil {
		return nil, nil, err
	}

	project, err := projectIn(object)
	if err != nil {
		return nil, nil, err
	}

	return object, project, cmp.Or(checkProject(&project.Spec), checkRoles(project))
}

func projectIn(object *kinds.Object) (*message.Project, error) {
	project := new(message.Project)
	if _, err := kinds.Unmarshal(kinds.Content{"spec": object.Content["spec"]}, project); err != nil {
		return nil, badRequestf("cannot read the project: %v", err)
	}

	project.Metadata = object.ObjectMeta

	return project, nil
}

// replaceProject writes first, so that a stale version is reported as that. A refusal undoes the write.
func replaceProject(tx kinds.Transaction, kind *kinds.Kind, updated, existing *kinds.Object, intent events.Type) error {
	key := kind.Key(existing.Namespace, existing.Name)
	before := inForce(tx, kinds.Parsed[message.Project](tx.Get(key)))

	if err := tx.Update(kind, updated, existing, intent); err != nil {
		return err
	}

	after, err := projectIn(updated)
	if err != nil {
		return err
	}

	if after = inForce(tx, after); equality.Semantic.DeepEqual(limitsOf(before), limitsOf(after)) {
		return nil
	}

	return checkApplications(tx, before, after)
}

func deleteProject(tx kinds.Transaction, kind *kinds.Kind) error {
	key := tx.Command().Target
	if key.Name == DefaultProject {
		return badRequestf("name '%s' is reserved and cannot be deleted", key.Name)
	}

	record := tx.Get(key)
	if record == nil {
		return apierrors.NewNotFound(kind.GroupResource(), key.Name)
	}

	if inUse := count(applicationsOf(tx, kinds.Parsed[message.Project](record))); inUse > 0 {
		return badRequestf("project is referenced by %d applications", inUse)
	}

	return tx.Delete(key)
}
