package argocd

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/decklog/decklog/events"
	"github.com/decklog/decklog/kinds"
	"github.com/decklog/decklog/kinds/document"
)

func (c *applicationCommand) upsert() error {
	wanted, err := c.Input(c.kind)
	if err != nil {
		return err
	}

	delete(wanted.Content, "operation")

	project := normalise(wanted)
	if err := c.mayCreate(wanted, project); err != nil {
		return err
	}

	if err := c.checkSpec(wanted); err != nil {
		return err
	}

	// With a resourceVersion it is a copy of some application as it once was, which the engine refuses.
	key := c.kind.Key(wanted.Namespace, wanted.Name)
	if c.Get(key) == nil || wanted.ResourceVersion != "" {
		return c.create(wanted, project)
	}

	// Even a repeat shows the stored application, and says whether it is the same.
	verb := "get"
	if c.Overwrite {
		verb = "update"
	}

	if err := c.open(verb, key); err != nil {
		return err
	}

	if !c.Overwrite && !sameIntent(wanted, c.live) {
		return apierrors.NewBadRequest("existing application spec is different, use upsert flag to force update")
	}

	wanted.Labels, wanted.Annotations = overlay(c.live.Labels, wanted.Labels), overlay(c.live.Annotations, wanted.Annotations)

	return c.store(wanted, Upserted)
}

func (c *applicationCommand) mayCreate(application *kinds.Object, project string) error {
	return MayCreate(c, c.kind.Key(application.Namespace, cmp.Or(application.Name, application.GenerateName)), project)
}

// MayCreate returns nil if the reader may make an application in a project, or move one there.
func MayCreate(reader kinds.Reader, application events.Key, project string) error {
	return explained(Authorize(reader, "create", application, project))
}

func (c *applicationCommand) create(wanted *kinds.Object, project string) error {
	named := wanted.Name != ""

	err := c.Create(c.kind, wanted)

	switch {
	case apierrors.IsInvalid(err) || apierrors.IsBadRequest(err):
		return apierrors.NewBadRequest("error creating application: " + err.Error())
	case err != nil || named:
		return err
	default:
		return c.mayCreate(wanted, project) // a role may turn on the name, which is known only now
	}
}

func (c *applicationCommand) update() error {
	wanted, err := c.Input(c.kind)
	if err != nil {
		return err
	}

	return c.edit(wanted, events.Replaced)
}

func (c *applicationCommand) updateSpec() error {
	wanted, err := c.Input(c.kind)
	if err != nil {
		return err
	}

	from := c.live
	if c.Base != nil {
		if from, err = c.kind.Decode(&kinds.Record{JSON: c.Base.Bytes()}); err != nil {
			return err
		}
	}

	wanted.Labels, wanted.Annotations, wanted.Finalizers = from.Labels, from.Annotations, from.Finalizers

	return c.edit(wanted, events.Replaced)
}

func (c *applicationCommand) amend() error {
	wanted, err := c.Patched(c.kind, c.live)
	if err != nil {
		return err
	}

	return c.edit(wanted, events.Patched)
}

// edit is what an update of any sort comes to. Status and operation stay as they are.
func (c *applicationCommand) edit(wanted *kinds.Object, intent events.Type) error {
	normalise(wanted)

	if wanted.ResourceVersion != "" && wanted.ResourceVersion != c.live.ResourceVersion {
		if err := c.rebase(wanted); err != nil {
			return err
		}
	}

	if project := normalise(wanted); project != ProjectNameOf(c.record) {
		if err := c.mayCreate(wanted, project); err != nil {
			return err
		}
	}

	if err := c.checkSpec(wanted); err != nil {
		return err
	}

	return c.store(wanted, intent)
}

// store gives the live application the spec, labels, annotations and finalizers of another.
func (c *applicationCommand) store(wanted *kinds.Object, intent events.Type) error {
	updated := c.live.Clone()
	updated.Labels, updated.Annotations, updated.Finalizers = wanted.Labels, wanted.Annotations, wanted.Finalizers
	keepBeside(updated, c.live)

	if !sameSpec(wanted, c.live) {
		updated.Content["spec"] = wanted.Content["spec"]
	}

	return c.Update(c.kind, updated, c.live, intent)
}

// normalise makes the spellings of one intent equal, and returns the project. It changes nothing that the application
// may share with another.
func normalise(application *kinds.Object) (project string) {
	sent, _ := application.Content["spec"].(document.Tree)

	spec := document.Tree{"project": ""}
	maps.Copy(spec, withoutEmpty(sent, "syncPolicy"))

	if spec["project"] == "" {
		spec["project"] = DefaultProject
	}

	changeSources(spec, func(source document.Tree) document.Tree {
		return withoutEmpty(source, "helm", "kustomize", "directory")
	})

	application.Content["spec"] = spec
	project, _ = spec["project"].(string)

	return project
}

// changeSources puts what change returns in the place of each source. It writes to the spec, and to nothing below that.
func changeSources(spec document.Tree, change func(document.Tree) document.Tree) {
	if source, ok := spec["source"].(document.Tree); ok {
		spec["source"] = change(source)
	}

	if sources, ok := spec["sources"].([]document.Value); ok {
		sources = slices.Clone(sources)
		for i := range sources {
			if source, ok := sources[i].(document.Tree); ok {
				sources[i] = change(source)
			}
		}

		spec["sources"] = sources
	}
}

func withoutEmpty(tree document.Tree, names ...string) document.Tree {
	for _, name := range names {
		if value, ok := tree[name].(document.Tree); ok && len(value) == 0 {
			tree = maps.Clone(tree)
			delete(tree, name)
		}
	}

	return tree
}

func sameIntent(wanted, live *kinds.Object) bool {
	return slices.Equal(wanted.Finalizers, live.Finalizers) && maps.Equal(wanted.Labels, live.Labels) &&
		maps.Equal(OwnAnnotations(wanted), OwnAnnotations(live)) && sameSpec(wanted, live)
}

// sameSpec compares by value: what came through the Kubernetes API may spell out a false or an empty list.
func sameSpec(wanted, live *kinds.Object) bool {
	a, errA := SpecOf(wanted)
	b, errB := SpecOf(live)

	return errA == nil && errB == nil && equality.Semantic.DeepEqual(a, b)
}

func overlay(base, over map[string]string) map[string]string {
	if len(base) == 0 {
		return over
	}

	base = maps.Clone(base)
	maps.Copy(base, over)

	return base
}
